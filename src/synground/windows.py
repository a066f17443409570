"""What was found in a window of a photo, as part of the photo's own scene."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from synground.arrays import Array
from synground.scene import Candidates, Evidence, Opinion

WHOLE = np.array([0.0, 0, 1, 1])
CUT_MARGIN = 0.02  # a box this near a window's inner edge, as a share of its side, was cut by it


def place(shares: Array, frame: Array, size: tuple[int, int]) -> tuple[Array, Array]:
    """Boxes in a window as shares of the photo (R, 4), and which are whole objects (R,).

    `frame` (4,) is the window as shares of a photo of that size.
    """
    shares = shares.clip(0, 1)
    boxes = (np.tile(frame[:2], 2) + shares * np.tile(frame[2:] - frame[:2], 2)).clip(0, 1)
    cut = ((np.abs(shares - WHOLE) < CUT_MARGIN) & (frame != WHOLE)).any(axis=1)
    sliver = ((boxes[:, 2:] - boxes[:, :2]) * size < 1).any(axis=1)  # as in the padding
    return boxes.astype(np.float32), ~cut & ~sliver


def placed(candidates: Candidates, frame: Array, size: tuple[int, int]) -> tuple[Candidates, Array]:
    """`place` for candidates. Also gives which are whole in each of their `box_sets`, (3, R)."""
    sets, whole = zip(*(place(boxes, frame, size) for boxes in candidates.box_sets()), strict=True)
    return taken(candidates, np.ones(len(candidates.boxes), bool), sets), np.stack(whole)


def taken(
    candidates: Candidates, kept: Array, box_sets: Sequence[Array] | None = None
) -> Candidates:
    """The candidates of a mask (R,), with other boxes in place of their `box_sets` if given."""
    sets = candidates.box_sets() if box_sets is None else box_sets

    def evidence(own: Evidence) -> Evidence:
        return Evidence(own.vectors[kept], own.offsets[kept], own.bank[kept])

    def opinion(own: Opinion | None, boxes: Array) -> Opinion | None:
        return own and Opinion(
            boxes[kept], own.chances[:, kept], own.overlaps[kept[: len(own.overlaps)]]
        )

    return Candidates(
        sets[0][kept],
        evidence(candidates.proposer),
        candidates.namer and evidence(candidates.namer),
        None if candidates.quality is None else candidates.quality[kept],
        opinion(candidates.expert, sets[1]),
        opinion(candidates.taught, sets[2]),
    )


def joined(parts: Sequence[Candidates]) -> Candidates:
    """The candidates of several windows, already `placed`, one after another."""

    def join(values: Sequence[Any], name: str = "") -> Any:
        if values[0] is None:
            return None
        if isinstance(values[0], np.ndarray):
            return np.concatenate(values, axis=int(name == "chances"))
        return type(values[0])(
            **{n: join([vars(v)[n] for v in values], n) for n in vars(values[0])}
        )

    return join(parts)
