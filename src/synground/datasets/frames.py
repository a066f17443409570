"""The frame that labels were drawn in, against the upright photo that a model sees.

Most tools label the upright photo. Some label the stored pixels of a photo that EXIF turns on its
side, which shows in the width and height that they state.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from synground.arrays import Array
from synground.datasets.dataset import Label, Sample
from synground.errors import DataError
from synground.photos.reading import read_header

SIDEWAYS = (5, 6, 7, 8)


def upright_size(path: Path) -> tuple[int, int]:
    """A photo's width and height as it is shown."""
    (width, height), orientation = read_header(path)
    return (height, width) if orientation in SIDEWAYS else (width, height)


def unstated_size(photo: Path | None, origin: object) -> tuple[int, int]:
    """The size of a photo whose labels, at `origin`, give none. Raises if it was not found."""
    if photo is None:
        raise DataError(f"{origin} has no width and height, and its photo was not found")
    return upright_size(photo)


def photo_path(sample: Sample) -> Path:
    """A sample's file. Raises if it was not found."""
    if sample.path is None:
        raise DataError(f"cannot find the photo {sample.name}: name its folder with --images")
    return sample.path


def label_turn(sample: Sample, header: tuple[tuple[int, int], int] | None = None) -> int:
    """The EXIF orientation that makes a sample's labels upright; 1 if they already are.

    `header` is `read_header`'s result, if the caller has it.
    """
    (width, height), orientation = header or read_header(photo_path(sample))
    upright = (height, width) if orientation in SIDEWAYS else (width, height)
    if (sample.width, sample.height) == upright:
        return 1
    if (sample.width, sample.height) == (width, height):
        return orientation
    raise DataError(
        f"{sample.path} is {upright[0]}x{upright[1]} pixels, but its labels are for "
        f"{sample.width}x{sample.height}: was it resized after labelling?"
    )


def to_upright(boxes: Array, sample: Sample, turn: int) -> Array:
    """Boxes (N, 4) in the labels' frame as boxes on the upright photo."""
    return boxes if turn == 1 else _mirror(boxes[:, [1, 0, 3, 2]], sample, turn)


def from_upright(boxes: Array, sample: Sample, turn: int) -> Array:
    """The inverse of `to_upright`."""
    return boxes if turn == 1 else _mirror(boxes, sample, turn)[:, [1, 0, 3, 2]]


def _mirror(upright: Array, sample: Sample, turn: int) -> Array:
    left, top, right, bottom = upright.T
    if turn in (6, 7):
        left, right = sample.height - right, sample.height - left
    if turn in (7, 8):
        top, bottom = sample.width - bottom, sample.width - top
    return np.column_stack([left, top, right, bottom])


def upright_boxes(photo: Path, size: tuple[int, int], labels: Sequence[Label]) -> Array:
    """Checked boxes (N, 4) on the upright photo, of labels that state its width and height."""
    sample = Sample.from_labels(photo.stem, photo.name, photo, size, labels)
    return to_upright(sample.boxes, sample, label_turn(sample))
