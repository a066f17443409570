"""Drawing on every frame of a video, also on those between the searched ones."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from synground.results.masks import Masks
from synground.video.frames import Frame
from synground.video.tracked import Tracked, TrackedFrame
from synground.video.writing import Writer


class Annotator:
    """Writes searched frames, and the frames between them, which `skipped` gives in order."""

    def __init__(self, writer: Writer, skipped: Iterator[Frame]) -> None:
        self._writer, self._skipped = writer, skipped
        self._last: TrackedFrame | None = None

    def add(self, result: TrackedFrame, gap: int) -> None:
        """Write the next `gap` skipped frames, then this one."""
        for _, frame in zip(range(gap), self._skipped, strict=False):
            if last := self._last:
                share = (frame.time - last.time) / (result.time - last.time)
                self._write(frame, between(last.found, result.found, share))
        self._writer.write(result.draw(), result.time)
        self._last = result

    def finish(self) -> None:
        """Write the frames after the last searched one, with its boxes."""
        if last := self._last:
            for frame in self._skipped:
                self._write(frame, last.found)

    def _write(self, frame: Frame, found: Tracked) -> None:
        self._writer.write(found.draw(frame.image, max_side=max(frame.image.size)), frame.time)


def between(before: Tracked, after: Tracked, share: float) -> Tracked:
    """The nearer frame's objects, at `share` of their way if both frames have them."""
    near, far, weight = (before, after, share) if share < 0.5 else (after, before, 1 - share)
    rows, others = np.nonzero(near.tracks[:, None] == far.tracks)
    scale = np.tile([near.width / far.width, near.height / far.height], 2)
    moves = np.zeros_like(near.boxes)
    moves[rows] = weight * (far.boxes[others] * scale - near.boxes[rows])
    masks = near.masks
    if masks is not None:
        parts = [
            replace(part, window=tuple(np.rint(part.window + move).astype(int).tolist()))
            for part, move in zip(masks.parts, moves, strict=True)
        ]
        masks = Masks(parts, masks.width, masks.height)
    return replace(near, boxes=near.boxes + moves, masks=masks)
