"""Label Studio's JSON export: a list of tasks, with shapes in percent of the photo as shown."""

import math
import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec
import numpy as np

from synground.arrays import Array
from synground.datasets.dataset import Dataset, Label, Sample
from synground.datasets.frames import unstated_size
from synground.datasets.paths import PhotoFinder, files_in
from synground.datasets.reading import Reading
from synground.errors import DataError
from synground.files import read_json
from synground.photos.folders import SUFFIXES
from synground.progress import progress

TASKS_FILE = "tasks.json"  # what `synground label` writes, to be imported
SHAPES = ("rectangle", "polygon")
OTHER_SHAPES = ("brush", "bitmask", "ellipse", "vector", "magicwand")
UPLOAD_PREFIX = re.compile(r"^/data/upload/(\d+/)?([0-9a-f]{8}-)?")
START_BYTES = 1 << 22


class _Value(msgspec.Struct):
    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    rotation: float | None = None
    points: list[tuple[float, float]] | None = None
    rectanglelabels: list[str] = []
    polygonlabels: list[str] = []
    labels: list[str] = []


class _Region(msgspec.Struct):
    type: str = ""
    id: str | int | None = None
    original_width: int | None = None
    original_height: int | None = None
    value: msgspec.Raw = msgspec.Raw(b"{}")


class _Answer(msgspec.Struct):
    result: list[_Region] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    id: int | None = None
    annotations: list[_Answer] = []
    predictions: list[_Answer | int] = []  # an export lists only their ids


def is_export(path: Path) -> bool:
    """Whether a JSON file starts as a list of tasks does, also in the short form JSON-MIN."""
    try:
        with path.open("rb") as file:
            start = file.read(START_BYTES).lstrip(b"\xef\xbb\xbf \t\r\n")
    except OSError:
        return False
    keys = rb'"(annotations|predictions|annotation_id)"\s*:'
    return start.startswith(b"[") and re.search(keys, start) is not None


def find_exports(folder: Path) -> list[Path]:
    """The exports in a folder; only without any, the tasks that were to be imported."""
    files = [file for file in files_in(folder, {".json"}) if is_export(file)]
    return [file for file in files if file.name != TASKS_FILE] or files


def read_label_studio(path: Path, images: Path | None, reading: Reading) -> Dataset:
    """Read the submitted annotations, or the predictions of a file that was never imported.

    Class ids count from 1, by name. A photo's id is its task's.
    """
    tasks = read_json(path, list[_Task], "Label Studio's export in the format JSON (not JSON-MIN)")
    is_new = all(task.id is None and not task.annotations for task in tasks)
    answers = [(n, task, _answer(task, is_new)) for n, task in enumerate(tasks, 1)]
    done = [(task.id or n, task, answer) for n, task, answer in answers if answer]
    if not done:
        raise DataError(f"{path}: no task has been submitted")
    notes = ["These are a model's predictions, which nobody has corrected."] * is_new
    if len(done) < len(tasks):
        notes.append(
            f"Tasks that were skipped or not submitted are unused: {len(tasks) - len(done)}."
        )
    finder, seen = PhotoFinder(path.parent, images=images), dict[str, int]()

    def read(number: int, task: _Task, answer: _Answer) -> Sample:
        origin = f"{path}, task {number}"
        names = reading.attempt(number, _photo_names, task, origin) or [f"of task {number}"]
        photo = reading.attempt(number, lambda: next(filter(None, map(finder.find, names)), None))
        stated = [
            (region.original_width, region.original_height)
            for region in answer.result
            if region.original_width and region.original_height
        ]
        size = stated[0] if stated else reading.attempt(number, unstated_size, photo, origin)
        labels = [
            reading.attempt(number, _label, region, answer, size or (1, 1), seen, origin)
            for region in answer.result
            if region.type.removesuffix("labels") in SHAPES + OTHER_SHAPES
        ]
        return reading.sample(number, Path(names[-1]).name, photo, size, labels)

    done.sort(key=lambda entry: entry[0])
    samples = reading.keep(read(*entry) for entry in progress(done, "Reading labels"))
    categories, samples = reading.by_name(seen, samples)
    return Dataset(path, "Label Studio", categories, samples, (path,), notes=tuple(notes))


def _answer(task: _Task, is_new: bool) -> _Answer | None:
    """Of several, the one marked as ground truth, or else the latest."""
    answers = task.predictions if is_new else task.annotations
    usable = [one for one in answers if isinstance(one, _Answer) and not one.was_cancelled]
    return max(usable[::-1], key=lambda one: (one.ground_truth, one.updated_at or ""), default=None)


def _photo_names(task: _Task, origin: str) -> list[str]:
    """The path in a photo's address; then, for an upload, the name that it had before."""
    for value in (task.data.get("image"), *task.data.values()):
        if isinstance(value, str):
            name = value
            if value.startswith("/data/") or "://" in value:
                address = urlsplit(value)
                name = parse_qs(address.query).get("d", [unquote(address.path)])[0]
            if Path(name).suffix.lower() in SUFFIXES:
                return [name, UPLOAD_PREFIX.sub("", name)]
    raise DataError(f"{origin} names no photo")


def _label(
    region: _Region, answer: _Answer, size: tuple[int, int], seen: dict[str, int], origin: str
) -> Label:
    """Classes are numbered in the order in which `seen` meets them."""
    origin, shape = f"{origin}, region {region.id}", region.type.removesuffix("labels")
    if shape not in SHAPES:
        raise DataError(f"{origin} is of the kind {shape}: only rectangles and polygons are read")
    value = _value(region, origin)
    names = value.rectanglelabels or value.polygonlabels or value.labels
    for twin in () if names else answer.result:  # <Rectangle> with <Labels> gives two entries
        if twin.id == region.id and twin.type == "labels":
            names = _value(twin, origin).labels
    if len(names) != 1:
        raise DataError(f"{origin} has {len(names)} labels: give it one")
    scale = np.divide(size, 100)
    if shape == "rectangle":
        points, mask = _corners(value, scale, origin), b""
    elif value.points:
        points = np.array(value.points) * scale
        mask = msgspec.json.encode([points.ravel().tolist()])
    else:
        raise DataError(f"{origin} has no points")
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return Label(
        origin, seen.setdefault(names[0], len(seen)), (left, top, right, bottom), mask=mask
    )


def _value(region: _Region, origin: str) -> _Value:
    try:
        return msgspec.json.decode(region.value, type=_Value, strict=False)
    except msgspec.DecodeError as error:
        raise DataError(f"{origin}: {error}") from error


def _corners(value: _Value, scale: Array, origin: str) -> Array:
    """Pixels (4, 2) of a rectangle, which turns clockwise about its first corner."""
    if value.x is None or value.y is None or value.width is None or value.height is None:
        raise DataError(f"{origin} needs x, y, width and height")
    angle = math.radians(value.rotation or 0)
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    return (value.x, value.y) * scale + (square * (value.width, value.height) * scale) @ turn
