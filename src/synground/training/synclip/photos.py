"""The photos of a run, each with its boxes and the names of its classes."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from synground import data
from synground.arrays import Array
from synground.datasets import Dataset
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
        examples: The photos, with their own labels if they have any.
        links: Further labels of the same photos, such as LVIS's. They add names, not boxes.
        base_only: Leave out every class but OV-COCO's base classes.

    Attributes:
        identity: Changes with any label or photo.
    """

    def __init__(
        self, examples: Examples, links: Sequence[Dataset] = (), *, base_only: bool = False
    ) -> None:
        roles = data.coco_classes()

        def allowed(names: Iterable[str]) -> list[str]:
            return [name for name in names if not base_only or roles.get(name) == "base"]

        self._examples = examples.keep_classes(allowed(examples.names))
        own = {_key(example.path.name) for example in examples} if links else set()
        self._linked: dict[int | str, tuple[str, ...]] = {}
        for link in links:
            names, shared = link.names, 0
            for sample in link.samples:
                if (key := _key(sample.name)) in own:
                    found = allowed(names[number] for number in sample.classes)
                    self._linked[key] = tuple(sorted({*self._linked.get(key, ()), *found}))
                    shared += 1
            if not shared:
                raise DataError(f"{link.source} labels none of the photos that are trained on")
        linked = hashlib.sha256(ascii(self._linked).encode()).hexdigest()
        self.identity = f"{self._examples.identity} {linked}"

    def __len__(self) -> int:
        return len(self._examples)

    def __iter__(self) -> Iterator[LinkedPhoto]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, number: int) -> LinkedPhoto:
        example = self._examples[number]
        names = {self._examples.names[position] for position in example.classes}
        names.update(self._linked.get(_key(example.path.name), ()))
        boxes = example.boxes[example.counted]
        return LinkedPhoto(example.path, example.size, boxes, tuple(sorted(names)))


def _key(file_name: str) -> int | str:
    """What the label files of one photo agree on."""
    return coco_id(file_name) or PureWindowsPath(file_name).name
