"""COCO and LVIS annotation files."""

import re
import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from synground.datasets import masks
from synground.datasets.dataset import Category, Dataset, Label, PhotoId, Sample
from synground.datasets.frames import unstated_size
from synground.datasets.paths import PhotoFinder, files_in, subfolders
from synground.datasets.reading import Reading
from synground.datasets.store import database
from synground.datasets.streaming import CHUNK, lists_in
from synground.errors import DataError
from synground.files import open_text
from synground.progress import progress

T = TypeVar("T")
LISTS = ("images", "annotations", "categories")
NOT_FINITE = re.compile(r"(?<=[\s:,\[])(NaN|-?Infinity)(?=\s*[,\]}])")


class _Image(msgspec.Struct):
    id: int | str
    file_name: str | None = None
    coco_url: str | None = None
    width: int | None = None
    height: int | None = None
    neg_category_ids: list[int] | None = None
    not_exhaustive_category_ids: list[int] = []


class _Link(msgspec.Struct):
    image_id: int | str


class _Annotation(msgspec.Struct):
    category_id: int
    bbox: tuple[float, float, float, float]
    area: float | None = None
    iscrowd: bool | None = None
    segmentation: msgspec.Raw = msgspec.Raw()


class _Category(msgspec.Struct):
    id: int
    name: str
    frequency: Literal["r", "c", "f"] | None = None


def find_coco_files(folder: Path) -> dict[str, Path]:
    """The annotation files in a folder or one level down, by the name of their split."""
    files = [
        file
        for place in (folder, *subfolders(folder))
        for file in files_in(place, {".json"})
        if not file.name.startswith(("person_keypoints", "panoptic")) and _holds_labels(file)
    ]
    names = [_split_name(file) for file in files]
    if len(set(names)) < len(names):
        names = [file.relative_to(folder).as_posix() for file in files]
    return dict(zip(names, files, strict=True))


def _holds_labels(path: Path) -> bool:
    """Tell labels from captions, results and the like, without parsing gigabytes."""
    missing, window = {b'"annotations"', b'"categories"'}, b""
    with path.open("rb") as file:
        while missing and (more := file.read(CHUNK)):
            window = window[-20:] + more
            missing = {key for key in missing if key not in window}
    return not missing


def _split_name(file: Path) -> str:
    """`instances_val2017.json` is "val2017"; Roboflow's `valid/_annotations.coco.json`, "valid"."""
    if file.stem.lstrip("_").startswith("annotations"):
        return file.resolve().parent.name
    return file.stem.removeprefix("instances_")


def read_coco(path: Path, images: Path | None, reading: Reading) -> Dataset:
    """Read an annotation file. One that lists absent classes for its photos is LVIS."""
    with database() as scratch:
        file = _File(path, images, reading, scratch)
        samples = reading.keep(file.samples())
    return Dataset(path, "LVIS" if file.federated else "COCO", file.categories, samples, (path,))


class _File:
    """A file's entries, sorted by photo in a temporary database so that memory stays flat."""

    def __init__(
        self, path: Path, images: Path | None, reading: Reading, scratch: sqlite3.Connection
    ) -> None:
        self._path, self._reading, self._scratch = path, reading, scratch
        self._finder = PhotoFinder(path.parent, _split_name(path), images)
        self.federated = False
        self.categories = tuple(sorted(self._load(), key=lambda category: category.id))
        self._positions = {category.id: n for n, category in enumerate(self.categories)}

    def samples(self) -> Iterator[Sample]:
        """The photos in order of id, numbers first."""
        query = self._scratch.execute
        strays = "SELECT row, photo FROM annotations WHERE photo NOT IN (SELECT photo FROM images)"
        for row, photo in query(f"{strays} ORDER BY row"):
            self._reading.attempt(None, self._refuse_stray, row, photo)
        [(count,)] = query("SELECT count(*) FROM images")
        entries = query("SELECT row, text FROM images ORDER BY place")
        for row, text in progress(entries, "Reading labels", total=count):
            yield self._sample(self._decode(text, _Image, "images", row))

    def _load(self) -> list[Category]:
        query = self._scratch.execute
        query("CREATE TABLE images (row, photo TEXT, place, text)")
        query("CREATE TABLE annotations (row INTEGER PRIMARY KEY, photo TEXT, text)")
        categories, missing = [], list(LISTS)
        for name, entries in self._lists():
            if name in missing:
                missing.remove(name)
                for row, text in enumerate(entries):
                    if name == "categories":
                        entry = self._decode(text, _Category, name, row)
                        categories.append(Category(entry.id, entry.name, entry.frequency))
                    else:
                        add = self._add_image if name == "images" else self._add_annotation
                        self._reading.attempt(None, add, row, text)
        if missing:
            raise self._wrong(f"it has no list `{missing[0]}`")
        query("CREATE INDEX images_by_photo ON images (photo)")
        query("CREATE INDEX annotations_by_photo ON annotations (photo)")
        return categories

    def _lists(self) -> Iterator[tuple[str, Iterator[str]]]:
        def guarded(items: Iterator[T]) -> Iterator[T]:
            try:
                yield from items
            except UnicodeError:
                raise DataError(f"{self._path} is not UTF-8 text: save it as UTF-8") from None
            except ValueError as error:
                raise self._wrong(error) from error

        with open_text(self._path) as file:
            for name, entries in guarded(lists_in(file)):
                yield name, guarded(entries)

    def _add_image(self, row: int, text: str) -> None:
        image = self._decode(text, _Image, "images", row)
        self.federated |= image.neg_category_ids is not None
        values = row, str(image.id), _sort_key(image.id), text
        self._scratch.execute("INSERT INTO images VALUES (?, ?, ?, ?)", values)

    def _add_annotation(self, row: int, text: str) -> None:
        # Python writes NaN, which JSON lacks; the fault must still be traced to its photo.
        legal = NOT_FINITE.sub("null", text) if "NaN" in text or "Infinity" in text else text
        values = row, str(self._decode(legal, _Link, "annotations", row).image_id), text
        self._scratch.execute("INSERT INTO annotations VALUES (?, ?, ?)", values)

    def _refuse_stray(self, row: int, photo: str) -> None:
        raise DataError(
            f"{self._path}, annotations[{row}]: the image id {photo} is not among `images`"
        )

    def _sample(self, image: _Image) -> Sample:
        attempt, origin = self._reading.attempt, f"{self._path}, image {image.id!r}"
        linked = "/".join((image.coco_url or "").split("/")[-2:])  # "val2017/000000039769.jpg"
        name = image.file_name or linked
        found = filter(None, map(self._finder.find, filter(None, (name, linked))))
        photo = attempt(image.id, lambda: next(found, None))
        size = attempt(image.id, _size, image, photo, origin)
        query = "SELECT row, text FROM annotations WHERE photo = ? ORDER BY row", (str(image.id),)
        labels = [attempt(image.id, self._label, *entry) for entry in self._scratch.execute(*query)]
        sample = self._reading.sample(image.id, name or f"with id {image.id}", photo, size, labels)
        absent, partial = (
            attempt(image.id, self._places, ids or [], origin) or ()
            for ids in (image.neg_category_ids, image.not_exhaustive_category_ids)
        )
        return replace(sample, absent=absent, partial=partial)

    def _label(self, row: int, text: str) -> Label:
        entry = self._decode(text, _Annotation, "annotations", row)
        origin, (left, top, width, height) = f"{self._path}, annotations[{row}]", entry.bbox
        return Label(
            origin,
            self._places([entry.category_id], origin)[0],
            (left, top, left + width, top + height),
            entry.area,
            crowd=bool(entry.iscrowd),
            mask=masks.stored(entry.segmentation),
        )

    def _places(self, ids: list[int], origin: str) -> tuple[int, ...]:
        try:
            return tuple(self._positions[category_id] for category_id in ids)
        except KeyError as error:
            raise DataError(
                f"{origin}: the category id {error} is not among `categories`"
            ) from None

    def _decode(self, text: str, shape: type[T], name: str, row: int) -> T:
        """Numbers may be written as strings."""
        try:
            return msgspec.json.decode(text, type=shape, strict=False)
        except msgspec.DecodeError as error:
            cause, _, field = str(error).partition(" - at `$")
            raise DataError(f"{self._path}, {name}[{row}]{field.rstrip('`')}: {cause}") from error

    def _wrong(self, cause: object) -> DataError:
        return DataError(f"{self._path} is not a COCO annotation file: {cause}")


def _size(image: _Image, photo: Path | None, origin: str) -> tuple[int, int]:
    if image.width and image.height:
        return image.width, image.height
    return unstated_size(photo, origin)


def _sort_key(photo: PhotoId) -> str:
    """Text, because some tools' ids are too long for SQLite's integers."""
    return f"1{photo}" if isinstance(photo, str) else f"0{photo + 10**40:042}"
