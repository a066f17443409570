"""A photo as Grounding DINO's input."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F
from transformers.image_transforms import get_size_with_aspect_ratio

STRIDE = 8  # of the finest feature map
MIN_SIDE = 128


@dataclass(frozen=True)
class Framing:
    """How photos are resized and normalised.

    Attributes:
        short: The short side's pixels, unless the long side would then exceed `long`.
        long: The most pixels of a side.
        mean: Of each channel, on a scale from 0 to 1.
        std: Likewise.
        padded: Whether to pad to a square of side `long`, right and below.
    """

    short: int
    long: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    padded: bool = False

    def frame(self, image: Image.Image, queries: int) -> tuple[Tensor, Tensor]:
        """Pixels (3, H, W), and where they are no padding (H, W).

        A sliver is stretched until it has a proposal for each of the network's queries.
        """
        size = get_size_with_aspect_ratio(image.size[::-1], self.short, self.long)
        least = max(4 * STRIDE, math.ceil(queries * STRIDE**2 / max(size)))
        height, width = (min(max(length, least), self.long) for length in size)
        resized = np.array(image.resize((width, height), Image.Resampling.BILINEAR))
        pixels = (torch.from_numpy(resized) / 255 - torch.tensor(self.mean)) / torch.tensor(
            self.std
        )
        margins = (0, self.long - width, 0, self.long - height) if self.padded else (0, 0, 0, 0)
        mask = torch.ones(height, width, dtype=torch.bool)
        return F.pad(pixels.permute(2, 0, 1), margins), F.pad(mask, margins)


def smallest_side(queries: int) -> int:
    """Of a square input that has a proposal for each query."""
    return max(MIN_SIDE, STRIDE * math.ceil(queries**0.5))
