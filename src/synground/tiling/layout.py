"""Where a photo's tiles lie. benchmarks/small_objects.py measures the result."""

from math import ceil, log

import numpy as np

from synground.photos.views import Window

TILE_SIDE = 640  # pixels; of the finest tiles, unless there would be too many
OVERLAP = 0.25  # of a tile's side
MAX_TILES = 48
MAX_STEP = 2.5  # from one size of tile to the next, and from the largest to the photo
SLACK = 0.25  # of a stride: tiles grow a little rather than take on another row
MIN_SHORT, MIN_LONG = 32, 192  # a photo with a shorter side has nothing more to show
DECODED_SIDE = 3000  # a short side from which `MAX_TILES` still get `TILE_SIDE` pixels each


def tiles(size: tuple[int, int]) -> list[Window]:
    """At most `MAX_TILES` windows on a photo of that width and height, the largest first.

    Each size of tile covers the whole photo, so that what the finest cut, coarser ones see whole.
    """
    long = max(size)
    if min(size) < MIN_SHORT or long < MIN_LONG:
        return []
    side = min(TILE_SIDE, long / (2 - OVERLAP))
    while True:
        steps = ceil(log(long / side, MAX_STEP))
        sides = np.geomspace(long, side, steps + 1)[1:]
        grids = [(_spans(size[0], own), _spans(size[1], own)) for own in sides]
        if sum(len(columns) * len(rows) for columns, rows in grids) <= MAX_TILES:
            return [
                (left, top, right, bottom)
                for columns, rows in grids
                for top, bottom in rows
                for left, right in columns
            ]
        side *= 1.05


def _spans(length: int, side: float) -> list[tuple[int, int]]:
    """Starts and ends of equal spans, about `side` long, that cover a length and overlap."""
    count = max(1, ceil((length / side - OVERLAP) / (1 - OVERLAP) - SLACK))
    span = ceil(length / (count - (count - 1) * OVERLAP))
    return [(round(start), round(start) + span) for start in np.linspace(0, length - span, count)]
