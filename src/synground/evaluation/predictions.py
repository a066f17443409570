"""A detector's boxes for a whole set, and COCO's results format."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from faster_coco_eval.core import mask as mask_tools

from synground.arrays import Array
from synground.boxes import to_corners, to_xywh
from synground.datasets import Dataset, masks
from synground.errors import DataError
from synground.files import read_json, write_text
from synground.progress import progress
from synground.results.found import Found

CHUNK = 50_000  # rows that are Python objects at one time


class _Row(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int | str
    score: float
    bbox: tuple[float, ...] = ()
    segmentation: msgspec.Raw = msgspec.Raw()


class _Wrapped(msgspec.Struct):
    annotations: list[msgspec.Raw]


@dataclass(frozen=True, eq=False)
class Predictions:
    """N scored boxes on the photos of one `Dataset`. Index it as you would a NumPy array.

    Attributes:
        photos: Positions in the set's `samples`, (N,).
        classes: Positions in its `categories`, (N,).
        boxes: xyxy in the frame of the labels, float64 (N, 4).
        scores: (N,).
        masks: As `Sample.masks`, an object array (N,); None if there are none.
    """

    photos: Array
    classes: Array
    boxes: Array
    scores: Array
    masks: Array | None = None

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Array | slice) -> "Predictions":
        columns = (self.photos, self.classes, self.boxes, self.scores)
        photos, classes, boxes, scores = (column[rows] for column in columns)
        shapes = None if self.masks is None else self.masks[rows]
        return Predictions(photos, classes, boxes, scores, shapes)

    def ranks(self, *, by_class: bool = False) -> Array:
        """Each box's place (N,) in its photo, or in its photo and class: 0 for the best."""
        groups = self.photos
        if by_class:
            groups = groups * np.int64(self.classes.max(initial=0) + 1) + self.classes
        order = np.lexsort((-self.scores, groups))
        ranks = np.empty(len(self), dtype=int)
        ranks[order] = np.arange(len(self)) - np.searchsorted(groups[order], groups[order])
        return ranks

    def best(self, count: int) -> "Predictions":
        """Each photo's best boxes."""
        return self[self.ranks() < count]

    @classmethod
    def from_found(cls, dataset: Dataset, results: Iterable[Found]) -> "Predictions":
        """From a result for each photo in turn, whose queries were the class names."""
        positions = {name: number for number, name in enumerate(dataset.names)}
        founds = [found for _, found in zip(dataset.samples, results, strict=True)]
        return cls(
            np.repeat(np.arange(len(founds)), list(map(len, founds))),
            np.array([positions[label] for found in founds for label in found.labels], dtype=int),
            np.concatenate([found.boxes for found in founds], dtype=float),
            np.concatenate([found.scores for found in founds], dtype=float),
        )

    @classmethod
    def read(cls, path: str | os.PathLike[str], dataset: Dataset) -> "Predictions":
        """Read a COCO results file. Rows on photos that a selection left out are passed over."""
        file = Path(path).expanduser()
        content = read_json(file, list[msgspec.Raw] | _Wrapped, "a COCO results file")  # type: ignore[arg-type]
        rows = content if isinstance(content, list) else content.annotations
        reader = _RowReader(dataset)
        photos, classes = np.empty((2, len(rows)), dtype=np.int32)
        boxes, scores = np.empty((len(rows), 4)), np.empty(len(rows))
        shapes = np.empty(len(rows), dtype=object)
        for start in progress(range(0, len(rows), CHUNK), "Reading predictions"):
            parsed = []
            for number, raw in enumerate(rows[start : start + CHUNK], start + 1):
                try:
                    parsed.append(reader.read(raw))
                except ValueError as error:
                    raise DataError(f"{file}, prediction {number}: {error}") from error
            span = slice(start, start + CHUNK)
            photos[span], classes[span], boxes[span], scores[span], shapes[span] = zip(
                *parsed, strict=True
            )
        if len(bad := np.flatnonzero(~np.isfinite(boxes.sum(axis=1) + scores))):
            raise DataError(f"{file}, prediction {bad[0] + 1}: a number is not finite")
        everything = cls(
            photos, classes, to_corners(boxes), scores, shapes if any(shapes) else None
        )
        return everything if (photos >= 0).all() else everything[photos >= 0]

    def write(self, path: str | os.PathLike[str], dataset: Dataset) -> None:
        """Save as a COCO results file, with the set's own ids."""
        write_text(Path(path).expanduser(), self._json(dataset))

    def _json(self, dataset: Dataset) -> Iterator[str]:
        yield "["
        for start in range(0, len(self), CHUNK):
            part = self[start : start + CHUNK]
            columns = (part.photos, part.classes, to_xywh(part.boxes), part.scores)
            rows = [
                {
                    "image_id": dataset.samples[photo].id,
                    "category_id": dataset.categories[position].id,
                    "bbox": box,
                    "score": score,
                }
                for photo, position, box, score in zip(*(c.tolist() for c in columns), strict=True)
            ]
            for row, mask in zip(rows, () if part.masks is None else part.masks, strict=False):
                if mask:
                    row["segmentation"] = msgspec.Raw(mask)
            yield ("," if start else "") + msgspec.json.encode(rows)[1:-1].decode()
        yield "]\n"


class _RowReader:
    """Puts one row of a results file in a set's terms. Raises `ValueError` with the cause."""

    def __init__(self, dataset: Dataset) -> None:
        self._whole = dataset.whole or dataset
        self._selected = {sample.id: number for number, sample in enumerate(dataset.samples)}
        self._classes: dict[int | str, int] = {name: n for n, name in enumerate(dataset.names)}
        for number, category in enumerate(dataset.categories):
            self._classes[category.id] = self._classes[str(category.id)] = number
        self._decoder = msgspec.json.Decoder(_Row, strict=False)

    def read(self, raw: msgspec.Raw) -> tuple[int, int, tuple[float, ...], float, bytes]:
        """Photo (-1 if it is not selected), class, xywh box, score and mask."""
        row, whole = self._decoder.decode(raw), self._whole
        if (position := whole.position(row.image_id)) is None:
            raise ValueError(f"{whole.source} has no photo with the id {row.image_id!r}")
        if row.category_id not in self._classes:
            raise ValueError(
                f"{whole.source} has no class with the id {row.category_id!r}; its ids run from "
                f"{whole.categories[0].id} to {whole.categories[-1].id}"
            )
        sample, box = whole.samples[position], row.bbox
        mask = masks.stored(row.segmentation) if row.segmentation else b""
        if mask and not box:
            box = tuple(mask_tools.toBbox(masks.to_rle(mask, sample.width, sample.height)))
        if len(box) != 4 or box[2] < 0 or box[3] < 0:
            raise ValueError(f"`bbox` must be left, top, width and height, not {list(box)}")
        photo = self._selected.get(sample.id, -1)
        return photo, self._classes[row.category_id], box, row.score, mask
