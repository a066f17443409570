"""A small mask over a box, as a mask of the whole photo."""

import numpy as np

from synground.arrays import Array, product


def paste_mask(mask: Array, box: Array, size: tuple[int, int]) -> Array:
    """Stretch probabilities (S, S) over an xyxy box, bilinearly, and cut them at a half.

    Returns:
        Bool (height, width), for a photo of that `size`.
    """
    columns, across = _stretch(box[0], box[2], mask.shape[1], size[0])
    rows, down = _stretch(box[1], box[3], mask.shape[0], size[1])
    whole = np.zeros(size[::-1], dtype=bool)
    whole[rows, columns] = product(down, product(mask, across.T)) >= 0.5
    return whole


def _stretch(start: float, end: float, cells: int, pixels: int) -> tuple[slice, Array]:
    """The P pixels of one axis that an interval touches, and each cell's weight in them (P, S)."""
    first, last = np.clip([np.floor(start), np.ceil(end)], 0, pixels).astype(int)
    centres = (np.arange(first, last) + 0.5 - start) / max(end - start, 1e-6) * cells - 0.5
    return slice(first, last), (1 - np.abs(centres[:, None] - np.arange(cells))).clip(0)
