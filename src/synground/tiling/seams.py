"""An object that runs over a seam, put together from the pieces that two tiles see."""

from collections.abc import Sequence

import numpy as np

from synground.arrays import Array
from synground.boxes import box_area, box_iou
from synground.windows import CUT_MARGIN, WHOLE

MAX_SHARE = 0.45  # of a side of the photo; what larger tiles cut, the whole photo shows well
MIN_AGREEMENT = 0.7  # the IoU of two pieces where their tiles overlap
PROMISE_WEIGHT = 0.05  # against that, in the choice of a partner
OUTWARDS = np.array([-1, -1, 1, 1])


def mend(
    boxes: Sequence[Array], promise: Sequence[Array], frames: Array
) -> list[tuple[Array, Array]]:
    """Carry each cut box on to where its partner ends, in a neighbouring tile of the same size.

    Args:
        boxes: Each of L looks' boxes, as xyxy shares of the photo, (N, 4).
        promise: Their logits of being anything, (N,).
        frames: The looks' windows, likewise, (L, 4).

    Returns:
        For each look, its boxes (N, 4) and which of them were mended, (N,).
    """
    sides, areas = frames[:, 2:] - frames[:, :2], box_area(frames)
    cut = [
        (np.abs(own - frame) < CUT_MARGIN * np.tile(side, 2)) & (frame != WHOLE)
        for own, frame, side in zip(boxes, frames, sides, strict=True)
    ]
    are_peers = np.isclose(areas[:, None], areas) & (box_iou(frames, frames) > 0)
    are_peers &= (sides.min(axis=1) < MAX_SHARE) & ~np.eye(len(frames), dtype=bool)
    results = []
    for look, peers in enumerate(are_peers):
        mended, best = boxes[look].copy(), np.full(len(boxes[look]), -np.inf)
        pieces = np.flatnonzero(cut[look].any(axis=1))
        own, edges = boxes[look][pieces], cut[look][pieces]
        for peer in (n for n in np.flatnonzero(peers).tolist() if len(boxes[n])):
            others, both = boxes[peer], frames[[look, peer]]
            shared = np.tile(both[:, :2].max(axis=0), 2), np.tile(both[:, 2:].min(axis=0), 2)
            agreement = box_iou(own.clip(*shared), others.clip(*shared))
            # Each must reach beyond every edge at which the other is cut.
            beyond = (others - own[:, None]) * OUTWARDS
            is_open = ((edges[:, None] & (beyond <= 0)) | (cut[peer] & (beyond >= 0))).any(axis=2)
            fits = (agreement > MIN_AGREEMENT) & ~is_open
            merits = np.where(fits, agreement + PROMISE_WEIGHT * promise[peer], -np.inf)
            better = merits.max(axis=1) > best[pieces]
            best[pieces[better]] = merits.max(axis=1)[better]
            mended[pieces[better]] = np.where(edges, others[merits.argmax(axis=1)], own)[better]
        results.append((mended, best > -np.inf))
    return results
