"""The data layer of every recipe: photos and their labels, read from disk one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from synground.arrays import Array
from synground.datasets import Dataset, list_splits, read_dataset
from synground.datasets.frames import label_turn, photo_path, to_upright


@dataclass(frozen=True)
class Example:
    """One photo and its N objects.

    Attributes:
        path: The photo.
        size: Width and height of the upright photo.
        boxes: xyxy shares of its sides, float32 (N, 4).
        classes: Positions in `Examples.names`, (N,).
        counted: False for crowds and difficult objects, which are neither right nor wrong, (N,).
        masks: Each object's segmentation for `datasets.masks.to_rle`, or b"".
    """

    path: Path
    size: tuple[int, int]
    boxes: Array
    classes: Array
    counted: Array
    masks: tuple[bytes, ...]


class Examples:
    """A labelled set as a sequence of `Example`.

    Attributes:
        names: The classes.
        identity: Changes with any label or photo.
    """

    def __init__(self, dataset: Dataset) -> None:
        self._samples = dataset.samples
        self.names = tuple(dataset.names)
        self.identity = f"{dataset.source} {len(dataset)}"

    def __len__(self) -> int:
        return len(self._samples)

    def __iter__(self) -> Iterator[Example]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> Example:
        sample = self._samples[number]
        turn = label_turn(sample)
        size = (sample.width, sample.height) if turn == 1 else (sample.height, sample.width)
        boxes = (to_upright(sample.boxes, sample, turn) / (size * 2)).clip(0, 1).astype(np.float32)
        masks = sample.masks if turn == 1 else (b"",) * len(boxes)
        return Example(photo_path(sample), size, boxes, sample.classes, sample.counted, masks)


def read_training_set(
    path: Path, *, split: str | None = None, images: Path | None = None, limit: int | None = None
) -> Dataset:
    """Read the only split or else the training split, and check its labels and photos."""
    if split is None and len(list_splits(path)) > 1:
        split = "train"
    return read_dataset(path, split=split, images=images).select(limit=limit)
