"""EVA02-CLIP (arXiv 2303.15389) as a `Tower`, made of timm's blocks and open_clip's text tower."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from synground.errors import ModelError
from synground.extras import papers_extra
from synground.networks.patches import PatchEmbedding
from synground.networks.towers.base import Grid, TextTower, Tower

CONFIG = "open_clip_config.json"
WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")


def import_open_clip() -> Any:
    """The library, which only this tower needs."""
    with papers_extra("EVA02-CLIP"):
        import open_clip
    return open_clip


class EvaTower(Tower):
    """The towers in the folder of an open_clip checkpoint."""

    class_tokens = 1

    def __init__(self, folder: Path) -> None:
        open_clip = import_open_clip()
        with papers_extra("EVA02-CLIP"):
            from timm.layers import RotaryEmbeddingCat

        super().__init__()
        clip = _read(folder)
        trunk, colours = clip.visual.trunk, clip.visual.preprocess_cfg
        positions = trunk.pos_embed[0]
        self.patches = PatchEmbedding(
            trunk.patch_embed.proj, positions[1:], colours["mean"], colours["std"], crop=False
        )
        self.class_token = nn.Parameter(trunk.cls_token + positions[0])
        self.blocks, self.norm, self.head = nn.Sequential(*trunk.blocks), trunk.norm, trunk.head
        self.patch_size, self.image_size = self.patches.patch_size, trunk.patch_embed.img_size[0]
        self.width, self.joint_dim = trunk.embed_dim, trunk.head.out_features
        self.heads = trunk.blocks[0].attn.num_heads
        # The checkpoint's own table holds one grid; this one makes any.
        self.rope = RotaryEmbeddingCat(
            self.width // self.heads, in_pixels=False, ref_feat_shape=trunk.rope.ref_feat_shape
        )
        tokenizer = open_clip.SimpleTokenizer(context_length=clip.context_length)
        self.text = TextTower(tokenizer, clip.text.eval())

    def project(self, tokens: Tensor) -> Tensor:
        return self.head(tokens)

    def _feed_forward(self, block: Any, x: Tensor) -> Tensor:
        return block.mlp(block.norm2(x))

    def _embed(self, pixels: Tensor) -> Tensor:
        return torch.cat([self.class_token.expand(len(pixels), -1, -1), self.patches(pixels)], 1)

    def _run(self, block: Any, x: Tensor, grid: Grid) -> Tensor:
        return block(x, rope=self.rope.get_embed(grid))

    def _qkv(self, block: Any, x: Tensor) -> Sequence[Tensor]:
        x, attention = block.norm1(x), block.attn
        return attention.q_proj(x), attention.k_proj(x), attention.v_proj(x)

    def _rotate(self, heads: Tensor, grid: Grid) -> Tensor:
        from timm.layers import apply_rot_embed_cat

        patches = apply_rot_embed_cat(heads[:, :, 1:], self.rope.get_embed(grid))
        return torch.cat([heads[:, :, :1], patches.type_as(heads)], 2)

    def _merge(self, block: Any, mixed: Tensor) -> Tensor:
        return block.attn.proj(block.attn.norm(mixed))

    def _pool(self, tokens: Tensor) -> Tensor:
        return self.head(tokens[:, 0])


def _read(folder: Path) -> Any:
    if not any((folder / name).is_file() for name in WEIGHTS):
        raise ModelError(f"{folder} has no {' or '.join(WEIGHTS)}")
    try:
        vision = json.loads((folder / CONFIG).read_bytes())["model_cfg"]["vision_cfg"]
        if str(vision.get("timm_model_name")).startswith(("eva02_base", "eva02_large")):
            return import_open_clip().create_model(f"local-dir:{folder}")
    except Exception as error:  # each weight format has its own errors
        raise ModelError(f"cannot read the weights in {folder}: {error}") from error
    raise ModelError(f"{folder} is not an EVA02-CLIP B or L checkpoint")
