"""Pixels to patch tokens, at any grid size."""

from collections.abc import Sequence
from math import isqrt

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synground.networks.transformer import linear_from


class PatchEmbedding(nn.Module):
    """Normalise 8-bit pixels, cut them into patches, project those and add their positions.

    Args:
        projection: The tower's patch convolution.
        positions: Learned positions of a square grid, (side * side, C).
        mean: Channel means on a 0..1 scale.
        std: Channel deviations on the same scale.
        crop: Take a smaller grid's positions from the top left, instead of resizing them.
    """

    def __init__(
        self,
        projection: nn.Conv2d,
        positions: Tensor,
        mean: Sequence[float],
        std: Sequence[float],
        *,
        crop: bool,
    ) -> None:
        super().__init__()
        self.patch_size = projection.kernel_size[0]
        self.crop = crop
        # Normalisation is linear, so it folds into the projection and costs nothing.
        weight = projection.weight.permute(0, 2, 3, 1) / torch.tensor(std)
        bias = (weight * (0.5 - torch.tensor(mean))).sum((1, 2, 3))
        if projection.bias is not None:
            bias = bias + projection.bias
        self.projection = linear_from(weight.flatten(1), bias)
        side = isqrt(len(positions))
        self.positions = nn.Parameter(positions.reshape(side, side, -1).detach())

    def forward(self, pixels: Tensor) -> Tensor:
        """Map uint8 RGB (B, H, W, 3) to tokens (B, rows * columns, C), row by row."""
        size = self.patch_size
        patches = pixels.unflatten(1, (-1, size)).unflatten(3, (-1, size)).transpose(2, 3)
        rows, columns = patches.shape[1:3]
        centred = patches.flatten(3).flatten(1, 2).to(self.positions.dtype) / 255 - 0.5
        if self.crop:
            positions = top_left(self.positions, rows, columns)
        else:
            positions = self._resizer(rows) @ self.positions.flatten(1)
            positions = self._resizer(columns) @ positions.unflatten(1, self.positions.shape[1:])
        return self.projection(centred) + positions.flatten(0, 1)

    def _resizer(self, cells: int) -> Tensor:
        """Bicubic resizing of one axis as a matrix (cells, side), far faster than on C channels."""
        side = len(self.positions)
        identity = torch.eye(side, device=self.positions.device)[None, None]
        return F.interpolate(identity, (cells, side), mode="bicubic")[0, 0].to(self.positions.dtype)


def top_left(grid: Tensor, rows: int, columns: int) -> Tensor:
    """The top left (rows, columns, C) of a grid. Unlike a slice, it exports at any size."""
    kept_rows = grid.index_select(0, torch.arange(rows, device=grid.device))
    return kept_rows.index_select(1, torch.arange(columns, device=grid.device))
