"""The proposer says where: OWL-ViT (arXiv 2205.06230) or OWLv2 (arXiv 2306.09683)."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synground.networks.bank import Bank
from synground.networks.patches import PatchEmbedding, top_left
from synground.networks.transformer import Transformer, linear_from

CLIP_MEAN = (0.48145466, 0.4578275, 0.40821073)
CLIP_STD = (0.26862954, 0.26130258, 0.27577711)


class ProposerImage(nn.Module):
    """One box and one class vector per patch, from a transformers OWL detector."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        tower = getattr(detector, detector.config.model_type).vision_model
        positions = tower.embeddings.position_embedding.weight
        self.patches = PatchEmbedding(
            tower.embeddings.patch_embedding, positions[1:], CLIP_MEAN, CLIP_STD, crop=True
        )
        self.class_token = nn.Parameter((tower.embeddings.class_embedding + positions[0]).detach())
        self.pre_norm = tower.pre_layernorm
        self.blocks = Transformer.from_layers(
            tower.encoder.layers, detector.config.vision_config, causal=False
        )
        self.post_norm = tower.post_layernorm
        self.merge_norm = detector.layer_norm
        self.box_head = detector.box_head
        self.class_projection = detector.class_head.dense0
        self.logit_shift = detector.class_head.logit_shift
        self.logit_scale = detector.class_head.logit_scale
        self.bank = Bank()

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Propose boxes.

        Args:
            pixels: uint8 RGB, (B, H, W, 3), the top left of the square canvas in whole patches.

        Returns:
            Boxes as xyxy shares of the canvas, (B, R, 4), not clipped. Class vectors (B, R, D + 1):
            a box's logit for a unit text vector t is `vector @ [*t, 1]`. Bank logits, (B, R).
            The features that all of these come from, (B, R, C).
        """
        tokens = self.patches(pixels)
        tokens = torch.cat([self.class_token.expand(tokens.shape[0], 1, -1), tokens], dim=1)
        tokens = self.post_norm(self.blocks(self.pre_norm(tokens)))
        features = self.merge_norm(tokens[:, 1:] * tokens[:, :1])

        size = self.patches.patch_size
        prior = box_prior(len(self.patches.positions), pixels.device)
        prior = top_left(prior, pixels.shape[1] // size, pixels.shape[2] // size).flatten(0, 1)
        centres, sides = torch.sigmoid(self.box_head(features) + prior).chunk(2, dim=-1)
        boxes = torch.cat([centres - sides / 2, centres + sides / 2], dim=-1)

        directions = F.normalize(self.class_projection(features), dim=-1)
        shift, scale = self.logit_shift(features), F.elu(self.logit_scale(features)) + 1
        vectors = torch.cat([directions, shift], dim=-1) * scale
        return boxes, vectors, self.bank(directions * scale) + (shift * scale)[..., 0], features


def box_prior(side: int, device: torch.device) -> Tensor:
    """Logits of each patch's default box, cxcywh (side, side, 4).

    It is one patch large and centred on the patch's lower right corner, as in training.
    """
    steps = torch.arange(1, side + 1, device=device) / side
    corners = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)
    boxes = torch.cat([corners, torch.full_like(corners, 1 / side)], dim=-1)
    return torch.log(boxes + 1e-4) - torch.log(1 - boxes + 1e-4)


class ProposerText(nn.Module):
    """The text tower of a transformers OWL detector."""

    def __init__(self, detector: Any) -> None:
        super().__init__()
        model = getattr(detector, detector.config.model_type)
        tower = model.text_model
        self.tokens = tower.embeddings.token_embedding
        self.positions = tower.embeddings.position_embedding.weight
        self.blocks = Transformer.from_layers(
            tower.encoder.layers, detector.config.text_config, causal=True
        )
        self.norm = tower.final_layer_norm
        projection = model.text_projection.weight
        self.head = linear_from(projection, projection.new_zeros(len(projection)))

    def forward(self, token_ids: Tensor) -> Tensor:
        """Map unpadded token ids (B, T) to unit vectors (B, D)."""
        tokens = self.tokens(token_ids) + self.positions[: token_ids.shape[1]]
        return F.normalize(self.head(self.norm(self.blocks(tokens)[:, -1:]))[:, 0], dim=-1)
