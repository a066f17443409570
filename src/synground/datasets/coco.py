"""COCO and LVIS annotation files."""

import mmap
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec

from synground.datasets import masks
from synground.datasets.dataset import Category, Dataset, Label, PhotoId, Sample
from synground.datasets.frames import upright_size
from synground.datasets.paths import PhotoFinder, files_in, subfolders
from synground.errors import DataError
from synground.files import read_json


class _Image(msgspec.Struct):
    id: int | str
    file_name: str | None = None
    coco_url: str | None = None
    width: int | None = None
    height: int | None = None
    neg_category_ids: list[int] | None = None
    not_exhaustive_category_ids: list[int] = []


class _Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    area: float | None = None
    iscrowd: bool | None = None
    segmentation: msgspec.Raw = msgspec.Raw()


class _Category(msgspec.Struct):
    id: int
    name: str
    frequency: Literal["r", "c", "f"] | None = None


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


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
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        return all(text.find(key) >= 0 for key in (b'"annotations"', b'"categories"'))


def _split_name(file: Path) -> str:
    """`instances_val2017.json` is "val2017"; Roboflow's `valid/_annotations.coco.json`, "valid"."""
    if file.stem.lstrip("_").startswith("annotations"):
        return file.resolve().parent.name
    return file.stem.removeprefix("instances_")


def read_coco(path: Path, images: Path | None = None) -> Dataset:
    """Read an annotation file. One that lists absent classes for its photos is LVIS."""
    content = read_json(path, _File, "a COCO annotation file")
    categories = tuple(
        Category(entry.id, entry.name, entry.frequency)
        for entry in sorted(content.categories, key=lambda entry: entry.id)
    )
    positions = {category.id: number for number, category in enumerate(categories)}

    def position(category_id: int, origin: str) -> int:
        if category_id not in positions:
            raise DataError(f"{origin}: the category id {category_id} is not among `categories`")
        return positions[category_id]

    rows: dict[str, list[int]] = {str(image.id): [] for image in content.images}
    for row, entry in enumerate(content.annotations):
        if str(entry.image_id) not in rows:
            raise DataError(
                f"{path}, annotations[{row}]: the image id {entry.image_id!r} is not among `images`"
            )
        rows[str(entry.image_id)].append(row)

    def label(row: int) -> Label:
        entry, origin = content.annotations[row], f"{path}, annotations[{row}]"
        left, top, width, height = entry.bbox
        return Label(
            origin,
            position(entry.category_id, origin),
            (left, top, left + width, top + height),
            entry.area,
            crowd=bool(entry.iscrowd),
            mask=masks.stored(entry.segmentation),
        )

    finder, samples = PhotoFinder(path.parent, _split_name(path), images), []
    for image in sorted(content.images, key=lambda image: _sort_key(image.id)):
        origin = f"{path}, image {image.id!r}"
        linked = "/".join((image.coco_url or "").split("/")[-2:])  # "val2017/000000039769.jpg"
        name = image.file_name or linked
        photo = next(filter(None, map(finder.find, filter(None, (name, linked)))), None)
        if image.width and image.height:
            size = image.width, image.height
        elif photo:
            size = upright_size(photo)
        else:
            raise DataError(f"{origin} has no width and height, and its photo was not found")
        labels = [label(row) for row in rows[str(image.id)]]
        sample = Sample.from_labels(image.id, name or f"with id {image.id}", photo, size, labels)
        absent, partial = (
            tuple(position(category_id, origin) for category_id in ids or ())
            for ids in (image.neg_category_ids, image.not_exhaustive_category_ids)
        )
        samples.append(replace(sample, absent=absent, partial=partial))
    federated = any(image.neg_category_ids is not None for image in content.images)
    return Dataset(path, "LVIS" if federated else "COCO", categories, tuple(samples), (path,))


def _sort_key(photo: PhotoId) -> tuple[bool, PhotoId]:
    return isinstance(photo, str), photo
