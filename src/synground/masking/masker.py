"""The masks of boxes in a scene."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from synground.arrays import Array
from synground.likeness import check_boxes
from synground.photos.reading import PhotoSource, read_photo
from synground.photos.views import Window
from synground.results.found import Found
from synground.results.masks import Mask, Masks
from synground.runtime.checkpoints import DEFAULT_SAM, SAM, locate, stamp
from synground.runtime.prepared import choose_runtime
from synground.runtime.sam import SAM_RECIPE, SAM_SIDE, Sam, open_sam
from synground.scene import Scene

Frame = tuple[float, ...]  # xyxy shares of the photo
WHOLE = (0.0, 0.0, 1.0, 1.0)
CHUNK = 32  # boxes whose logits are in memory at once
SMALL, TILE_MARGIN = 0.08, 0.04  # of the photo's sides
TILE_PIXELS, TILES = 800, (2, 4)  # along each side: the fewest and the most
TILED_SIDE, KEPT_TILES = 3 * SAM_SIDE, 4
SMOOTHED_CELLS = 20
LIFT = 1.0  # added to the logits, as SAM leaves out the rims of objects at this input size


class Masker:
    """Opens SAM when it is first needed. The arguments are those of `load`.

    A photo's features are kept for as long as its scene lives. Threads may share one.
    """

    def __init__(
        self,
        sam: str | os.PathLike[str] | None = None,
        device: str | None = None,
        precision: str | None = None,
        threads: int | None = None,
        detail: str = "default",
    ) -> None:
        self._source, self._runtime, self._threads = (
            sam or DEFAULT_SAM,
            (device, precision),
            threads,
        )
        self._tiled = detail != "fast"
        self._sam: Sam | None = None
        self._lock = threading.Lock()
        self._features: WeakKeyDictionary[Scene, dict[Frame, object]] = WeakKeyDictionary()

    @cached_property
    def _checkpoint(self) -> Path:
        return locate(self._source, SAM)

    @property
    def identity(self) -> str:
        """A text that changes with the masks that it gives."""
        settings = SAM_RECIPE, SAM_SIDE, LIFT, self._tiled, choose_runtime(*self._runtime)
        return f"{settings}\n{stamp(self._checkpoint)}"

    def open(self) -> Sam:
        """SAM, downloaded and compiled if need be."""
        with self._lock:
            if self._sam is None:
                runtime = choose_runtime(*self._runtime)
                self._sam = open_sam(self._checkpoint, *runtime, self._threads)
            return self._sam

    def added(self, scene: Scene, found: Found) -> Found:
        """A scene's result, with its masks."""
        return replace(found, masks=self.masks(scene, found.boxes))

    def of_boxes(self, photo: PhotoSource | Scene, boxes: ArrayLike) -> Masks:
        """As `Model.masks`, which checks nothing itself."""
        if not isinstance(photo, Scene):
            photo = Scene.of(read_photo(photo, min_side=TILED_SIDE), "")
        is_empty = (
            isinstance(boxes, list | tuple | np.ndarray) and np.iterable(boxes) and not len(boxes)
        )
        return self.masks(photo, np.zeros((0, 4)) if is_empty else check_boxes(photo, boxes))

    def masks(self, scene: Scene, boxes: Array) -> Masks:
        """The masks of xyxy pixels (N, 4). Each lies within its box, and none affects another."""
        size = np.array((scene.width, scene.height) * 2)
        distinct, numbers = np.unique(boxes, axis=0, return_inverse=True)
        frames = defaultdict(list)
        for row, box in enumerate(distinct):
            frames[_frame_for(box / size, size[:2]) if self._tiled else WHOLE].append(row)
        parts: dict[int, Mask] = {}
        for frame, features in self._looks(scene, list(frames)):
            rows, window = frames[frame], size * frame
            shares = _within(distinct[rows], window)
            for row, own, logits in zip(rows, shares, self.logits(features, shares), strict=True):
                box = _pixel_box(distinct[row], size[:2])
                parts[row] = Mask.from_logits(_smoothed(logits, own) + LIFT, window, box)
        return Masks([parts[row] for row in numbers.ravel().tolist()], scene.width, scene.height)

    def look(self, image: Image.Image, frame: Frame = WHOLE) -> object:
        """SAM's features of an image, or of a part."""
        source = tuple(np.multiply(frame, image.size * 2).tolist())
        square = image.resize((SAM_SIDE, SAM_SIDE), Image.Resampling.BICUBIC, source)
        return self.open().look(np.asarray(square))

    def logits(self, features: object, shares: Array) -> Iterator[Array]:
        """SAM's own logits (S, S) over all that it looked at, for each of xyxy shares (N, 4)."""
        for start in range(0, len(shares), CHUNK):
            yield from self.open().logits(
                features, shares[start : start + CHUNK].astype(np.float32)
            )

    def _looks(self, scene: Scene, frames: list[Frame]) -> Iterator[tuple[Frame, object]]:
        """Each frame's features. The whole photo's are kept, and those of the first few tiles."""
        kept, image = self._features.setdefault(scene, {}), cache(scene.image)
        for frame in frames:
            if (features := kept.get(frame)) is None:
                features = self.look(image(SAM_SIDE if frame == WHOLE else TILED_SIDE), frame)
                if frame == WHOLE or len(kept) <= KEPT_TILES:
                    kept[frame] = features
            yield frame, features


def _frame_for(shares: Array, size: Array) -> Frame:
    """What SAM looks at for a box (4,): for a small one, a tile of a fixed grid."""
    if (shares[2:] - shares[:2]).max() > SMALL:
        return WHOLE
    counts = (size // TILE_PIXELS).clip(*TILES)
    cell = ((shares[:2] + shares[2:]) / 2 * counts).astype(int).clip(0, counts - 1)
    tile = np.r_[cell / counts - TILE_MARGIN, (cell + 1) / counts + TILE_MARGIN]
    return tuple(tile.clip(0, 1).tolist())


def _within(boxes: Array, window: Array) -> Array:
    """Boxes (..., 4) as shares of a window (4,)."""
    return (boxes - np.tile(window[:2], 2)) / np.tile(window[2:] - window[:2], 2)


def _pixel_box(box: Array, size: Array) -> Window:
    """The nearest box of whole pixels in the photo; never empty."""
    edges = np.rint(box).astype(int)
    start = edges[:2].clip(0, size - 1)
    return tuple(np.r_[start, edges[2:].clip(start + 1, size)].tolist())


def _smoothed(logits: Array, shares: Array) -> Array:
    """Logits (S, S) without the checks that SAM leaves where it is unsure, if a box is large."""
    if (shares[2:] - shares[:2]).min() * len(logits) < SMOOTHED_CELLS:
        return logits
    for _ in range(2):
        wide = np.pad(logits, ((1, 1), (0, 0)), mode="edge")
        logits = (wide[:-2] + 2 * logits + wide[2:]).T / 4
    return logits
