"""The namer says what: SigLIP 2 (arXiv 2502.14786), read densely and pooled per box."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synground.networks.bank import Bank
from synground.networks.patches import PatchEmbedding
from synground.networks.transformer import Transformer, linear_from


class NamerImage(nn.Module):
    """One vector per box, in the text space of a transformers SigLIP model."""

    def __init__(self, siglip: Any) -> None:
        super().__init__()
        tower = siglip.vision_model
        self.patches = PatchEmbedding(
            tower.embeddings.patch_embedding,
            tower.embeddings.position_embedding.weight,
            mean=(0.5, 0.5, 0.5),
            std=(0.5, 0.5, 0.5),
            crop=False,
        )
        self.blocks = Transformer.from_layers(
            tower.encoder.layers, siglip.config.vision_config, causal=False
        )
        self.norm = tower.post_layernorm
        # Box coverage replaces the head's attention, which leaves two linear layers in a row.
        pool = tower.head.attention
        value_weight, value_bias = pool.in_proj_weight.chunk(3)[2], pool.in_proj_bias.chunk(3)[2]
        self.value = linear_from(pool.out_proj.weight @ value_weight, pool.out_proj(value_bias))
        self.head_norm = tower.head.layernorm
        self.head_mlp = tower.head.mlp
        self.scale = float(siglip.logit_scale.exp())
        self.bank = Bank()

    def forward(self, pixels: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """Describe boxes.

        Args:
            pixels: uint8 RGB, (B, H, W, 3), sides in multiples of the patch size.
            boxes: xyxy shares of the photo's sides, (B, R, 4).

        Returns:
            Vectors (B, R, D): a box's logit for a unit text vector t is `vector @ t`.
            Bank logits, (B, R).
        """
        tokens = self.norm(self.blocks(self.patches(pixels)))
        size = self.patches.patch_size
        rows = coverage(boxes[..., 1], boxes[..., 3], pixels.shape[1] // size)
        columns = coverage(boxes[..., 0], boxes[..., 2], pixels.shape[2] // size)
        weights = (rows[..., :, None] * columns[..., None, :]).flatten(2).to(tokens.dtype)
        pooled = self.value(weights @ tokens)
        vectors = F.normalize(pooled + self.head_mlp(self.head_norm(pooled)), dim=-1) * self.scale
        return vectors, self.bank(vectors)


def coverage(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """Share of each interval (B, R) within 0..1 that lies in each of equal cells, (B, R, cells)."""
    edges = torch.arange(cells, device=start.device)
    overlap = (end[..., None] * cells - edges).clamp(0, 1) - (
        start[..., None] * cells - edges
    ).clamp(0, 1)
    return overlap / overlap.sum(-1, keepdim=True).clamp(min=1e-6)


class NamerText(nn.Module):
    """The text tower of a transformers SigLIP model."""

    def __init__(self, siglip: Any) -> None:
        super().__init__()
        tower = siglip.text_model
        self.tokens = tower.embeddings.token_embedding
        self.positions = tower.embeddings.position_embedding.weight
        self.blocks = Transformer.from_layers(
            tower.encoder.layers, siglip.config.text_config, causal=False
        )
        self.norm = tower.final_layer_norm
        self.head = tower.head

    def forward(self, token_ids: Tensor) -> Tensor:
        """Map token ids (B, T), padded to full length as in training, to unit vectors (B, D)."""
        tokens = self.tokens(token_ids) + self.positions
        return F.normalize(self.head(self.norm(self.blocks(tokens)[:, -1:]))[:, 0], dim=-1)
