"""The regions of the content loss. Boxes are xyxy shares of the sides."""

import numpy as np
import torch
from torch import Tensor

from synground.arrays import Array
from synground.boxes import box_area
from synground.networks.namer import coverage

MIN_AREA = 8**2  # pixels
FALLBACK = np.array([[0, 0, 0.25, 0.25]], np.float32)
SIDES = range(1, 7)
GRIDS = [(rows, columns) for rows in SIDES for columns in SIDES if 0.5 <= rows / columns <= 2]


def usable_boxes(boxes: Array, size: tuple[int, int], min_share: float) -> Array:
    """Those of the boxes (N, 4) that are large enough in a photo of that size, or else a corner."""
    least = max(MIN_AREA, min_share * size[0] * size[1])
    kept = boxes[box_area(boxes * (size * 2)).round(2) >= least]
    return kept if len(kept) else FALLBACK


def grid_cells(random: np.random.Generator) -> Array:
    """The cells (N, 4) of a grid of random shape."""
    rows, columns = GRIDS[random.integers(len(GRIDS))]
    corners = np.indices((columns, rows)).reshape(2, -1).T
    return (np.hstack([corners, corners + 1]) / ((columns, rows) * 2)).astype(np.float32)


def enlarged(boxes: Array, factor: float) -> Array:
    """Boxes (N, 4) grown about their centres and clipped to the photo."""
    margins = (boxes[:, 2:] - boxes[:, :2]) * (factor - 1) / 2
    return (boxes + np.hstack([-margins, margins])).clip(0, 1)


def pool(tokens: Tensor, boxes: Tensor, pooling: str) -> Tensor:
    """Each box's (R, 4) weighted mean (R, C) of the tokens (rows, columns, C)."""
    weigh = coverage if pooling == "coverage" else _aligned
    rows = weigh(boxes[:, 1], boxes[:, 3], tokens.shape[0])
    columns = weigh(boxes[:, 0], boxes[:, 2], tokens.shape[1])
    return (rows[:, :, None] * columns[:, None, :]).flatten(1) @ tokens.flatten(0, 1)


def _aligned(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """The cells' weights (R, cells) along one axis of an aligned 1x1 RoIAlign.

    It takes a bilinear sample for each cell that the interval is long, rounded up. As a matrix
    product it is deterministic on CUDA, which torchvision's kernel is not.
    """
    steps = torch.arange(cells, device=start.device)
    length = ((end - start) * cells)[:, None]
    count = length.ceil().clamp(1, cells)
    places = start[:, None] * cells - 0.5 + (steps + 0.5) * length / count
    shares = (1 - (places.clamp(0, cells - 1)[..., None] - steps).abs()).clamp(min=0)
    return (shares * (steps < count)[..., None]).sum(1) / count
