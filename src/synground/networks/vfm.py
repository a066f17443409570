"""DINOv2 (arXiv 2304.07193), the vision foundation model that tells SynCLIP which patches match."""

import torch
import transformers
from torch import Tensor, nn

from synground.networks.expert import IMAGENET_MEAN, IMAGENET_STD
from synground.networks.pretrained import load_pretrained
from synground.networks.towers.loading import checkpoint_origin
from synground.runtime.checkpoints import Role, locate

DINOV2 = Role("a DINOv2", ("dinov2", "dinov2_with_registers"), ((),))


class Vfm(nn.Module):
    """A frozen DINOv2, with or without registers, from a folder or a hub id."""

    def __init__(self, name: str) -> None:
        super().__init__()
        folder = locate(name, DINOV2)
        self.model = load_pretrained(transformers.AutoModel, folder).eval().requires_grad_(False)
        self.origin = checkpoint_origin(folder)
        self.patch_size: int = self.model.config.patch_size
        self.width: int = self.model.config.hidden_size

    def forward(self, pixels: Tensor) -> Tensor:
        """Map uint8 RGB (B, H, W, 3) to the last layer's normed patch tokens (B, M, C)."""
        mean, std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], device=pixels.device)
        tokens = self.model(((pixels / 255 - mean) / std).permute(0, 3, 1, 2)).last_hidden_state
        return tokens[:, 1 + getattr(self.model.config, "num_register_tokens", 0) :]
