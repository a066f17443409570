"""SAM 2 (arXiv 2408.00714) for box prompts, at any input size."""

from typing import Any

import torch
from torch import Tensor, nn

from synground.networks.expert import IMAGENET_MEAN, IMAGENET_STD


class SamImage(nn.Module):
    def __init__(self, sam: Any) -> None:
        super().__init__()
        self.sam = sam

    def forward(self, pixels: Tensor) -> list[Tensor]:
        x = (pixels / 255 - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)
        return self.sam.get_image_embeddings(x.permute(0, 3, 1, 2))
