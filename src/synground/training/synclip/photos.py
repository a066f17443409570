"""The photos of a run, each with its boxes and the names of its classes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from synground import data
from synground.arrays import Array
from synground.datasets import Dataset
from synground.datasets.frames import upright_size
from synground.errors import DataError
from synground.provenance import coco_id
from synground.training.examples import Examples


@dataclass(frozen=True)
class LinkedPhoto:
    """A photo, its upright width and height, its xyxy boxes as shares (N, 4), and its classes."""

    path: Path
    size: tuple[int, int]
    boxes: Array
    names: tuple[str, ...]


class LinkedPhotos:
    """A sequence of `LinkedPhoto`.

    Args:
        photos: A labelled set, or photos without labels.
        links: Further labels of the same photos, such as LVIS's. They add names, not boxes.
        base_only: Leave out every class but OV-COCO's base classes.

    Attributes:
        identity: Changes with any label or photo.
    """

    def __init__(
        self,
        photos: Dataset | Sequence[Path],
        links: Sequence[Dataset] = (),
        *,
        base_only: bool = False,
    ) -> None:
        self._base = {n for n, role in data.coco_classes().items() if role == "base"}
        self._base_only = base_only
        self._linked: dict[int | str, set[str]] = defaultdict(set)
        self._items: Examples | list[Path]
        if isinstance(photos, Dataset):
            self._items = Examples(photos)
            self.identity = self._items.identity
        else:
            self._items = list(photos)
            self.identity = str([(str(photo.path), photo.path.stat().st_size) for photo in self])
        own = {_key(photo.path.name) for photo in self} if links else set()
        for link in links:
            shared = [sample for sample in link.samples if _key(sample.name) in own]
            if not shared:
                raise DataError(f"{link.source} labels none of the photos that are trained on")
            names = link.names
            for sample in shared:
                self._linked[_key(sample.name)].update(names[n] for n in sample.classes)
        self.identity += str([(key, sorted(names)) for key, names in self._linked.items()])

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[LinkedPhoto]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> LinkedPhoto:
        if isinstance(self._items, list):
            path, names = self._items[number], []
            size, boxes = upright_size(path), np.zeros((0, 4), np.float32)
        else:
            example = self._items[number]
            names = [self._items.names[n] for n in example.classes]
            kept = example.counted & np.array([self._allows(name) for name in names], bool)
            path, size, boxes = example.path, example.size, example.boxes[kept]
        linked = {*names, *self._linked.get(_key(path.name), ())}
        return LinkedPhoto(path, size, boxes, tuple(sorted(filter(self._allows, linked))))

    def _allows(self, name: str) -> bool:
        return not self._base_only or name in self._base


def _key(file_name: str) -> int | str:
    """What the label files of one photo agree on."""
    return coco_id(file_name) or PureWindowsPath(file_name).name
