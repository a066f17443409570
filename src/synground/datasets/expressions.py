"""Referring expressions as JSON lines, or as RefCOCO-like JSON such as OV-VG's."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from synground.arrays import Array
from synground.boxes import to_corners
from synground.datasets.frames import upright_size
from synground.datasets.layouts import PathLike
from synground.datasets.paths import PhotoFinder, relative_name
from synground.datasets.sentences import Sentence, SentenceSet, Target
from synground.datasets.streaming import CHUNK, lists_in
from synground.errors import DataError
from synground.files import check_outputs, open_text, read_json, write_text
from synground.progress import progress
from synground.text.spelling import is_empty

SUFFIXES = (".jsonl", ".json")
BOX_FORMATS = ("xyxy", "xywh")
SLACK = 0.02  # how far a box may stick out of its photo, as a share of the side
SENTENCE_KEYS = ("sentences", "sentence", "caption", "expression")
SENTENCE_KEY = re.compile(rf'"({"|".join(SENTENCE_KEYS)})"\s*:')
BOX_KEY = re.compile(r'"b?box"\s*:')

Box = tuple[float, float, float, float]
SplitPicker = Callable[[Collection[str]], set[str]]  # from the stated splits to the wanted ones


class Wording(msgspec.Struct):
    """One of RefCOCO's `sentences`: as typed, and cleaned."""

    raw: str = ""
    sent: str = ""

    @property
    def text(self) -> str:
        """The cleaned form, on which published figures rest."""
        return self.sent or self.raw


class _Row(msgspec.Struct):
    """An expression, under any of the usual names for its fields."""

    image: str | None = None
    file_name: str | None = None
    image_id: int | str | None = None
    text: str | None = None
    sentence: str | None = None
    caption: str | None = None
    expression: str | None = None
    sentences: list[str | Wording] = []
    box: Box | None = None
    bbox: Box | None = None
    name: str | None = msgspec.field(default=None, name="class")
    category: str | int | None = None
    category_id: int | None = None
    dataset: str | None = None
    split: str | None = None
    kind: str | None = None
    generated: bool | None = None

    def texts(self) -> list[str]:
        single = self.text or self.sentence or self.caption or self.expression or ""
        return [x if isinstance(x, str) else x.text for x in self.sentences] or [single]


class Entry(msgspec.Struct):
    """A photo or a class in a COCO-like file."""

    id: int | str
    file_name: str = ""
    name: str = ""
    width: int = 0
    height: int = 0


class _Tables(msgspec.Struct):
    annotations: list[_Row]
    images: list[Entry] = []
    categories: list[Entry] = []


def holds_expressions(file: Path) -> bool:
    """Tell expressions from detection labels, predictions and logs by a file's two ends."""
    if file.suffix.lower() not in SUFFIXES or not file.is_file():
        return False
    with file.open("rb") as stream:
        head = stream.read(CHUNK)
        stream.seek(max(len(head), file.stat().st_size - CHUNK))
        ends = (head + stream.read()).decode("utf-8-sig", "replace").lstrip()
    is_list = file.suffix.lower() == ".jsonl" or ends.startswith("[")
    if not (BOX_KEY.search(ends) and (SENTENCE_KEY.search(ends) or (is_list and '"text"' in ends))):
        return False
    if is_list:
        return True
    # Detection labels may have captions elsewhere, such as on their photos.
    with open_text(file) as text:
        try:
            entries = next((rows for name, rows in lists_in(text) if name == "annotations"), ())
            return any(key in json.loads(next(iter(entries), "{}")) for key in SENTENCE_KEYS)
        except (ValueError, TypeError):
            return False


def read_expressions(
    path: Path, images: Path | None, boxes: str | None, pick: SplitPicker
) -> SentenceSet:
    """Read a file. The `box` of JSON lines is xyxy; other boxes must fit only one format."""
    is_lines = path.suffix.lower() == ".jsonl"
    rows = dict(_lines(path) if is_lines else _entries(path))
    if not rows:
        raise DataError(f"{path}: no sentences found")
    wanted = pick({row.split or "" for row in rows.values()})
    rows = {origin: row for origin, row in rows.items() if (row.split or "") in wanted}
    find = cache(PhotoFinder(path.parent, path.stem, images).require)
    size = cache(upright_size)
    photos, written = [], []
    for origin, row in progress(rows.items(), "Reading sentences"):
        if (box := row.box or row.bbox) is None:
            raise DataError(f"{path}, {origin} has no `box`")
        if any(map(is_empty, row.texts())):
            raise DataError(f"{path}, {origin} has no `text`")
        if not (names := _photo_names(row)):
            raise DataError(f"{path}, {origin} has no `image`")
        photos.append(find(*names))
        written.append(box)
    if is_lines and all(row.box for row in rows.values()):
        boxes = boxes or "xyxy"
    sizes = np.array([size(photo) for photo in progress(photos, "Checking photos")])
    corners, boxes = _corners(path, list(rows), np.array(written), sizes, boxes)
    sentences = tuple(
        Sentence(
            photo,
            text.strip(),
            (Target(box[None], category=_class_name(row)),),
            row.dataset or "",
            bool(row.generated),
            row.split or "",
            row.kind or "",
        )
        for row, photo, box in zip(rows.values(), photos, corners, strict=True)
        for text in row.texts()
    )
    notes = ("Boxes were read as left, top, width and height.",) if boxes == "xywh" else ()
    return SentenceSet(path, "JSON lines" if is_lines else "JSON", sentences, (path,), notes=notes)


def _lines(path: Path) -> Iterator[tuple[str, _Row]]:
    decode = msgspec.json.Decoder(_Row, strict=False).decode
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield f"line {number}", decode(line)
            except msgspec.DecodeError as error:
                raise DataError(f"{path}, line {number} is not an expression: {error}") from error


def _entries(path: Path) -> Iterator[tuple[str, _Row]]:
    shape: Any = list[_Row] | _Tables
    content = read_json(path, shape, "a file of expressions")
    tables = _Tables(content) if isinstance(content, list) else content
    files = {str(entry.id): entry.file_name for entry in tables.images}
    names = {str(entry.id): entry.name for entry in tables.categories}
    for number, row in enumerate(tables.annotations, 1):
        row.file_name = files.get(str(row.image_id)) or row.file_name
        row.name = row.name or names.get(str(row.category_id))
        yield f"entry {number}", row


def _class_name(row: _Row) -> str:
    return (row.name or (row.category if isinstance(row.category, str) else "")).strip()


def _photo_names(row: _Row) -> list[str]:
    stated = [name for name in (row.image, row.file_name) if name]
    if row.image_id is None:
        return stated
    number = str(row.image_id)
    return [*stated, *(coco_names(int(number)) if number.isdecimal() else ()), number]


def coco_names(photo: int) -> list[str]:
    """Where the releases of COCO, and RefCOCO's instructions, put the photo with an id."""
    old = (f"mscoco/images/{s}/COCO_{s}_{photo:012}.jpg" for s in ("train2014", "val2014"))
    return [*old, *(f"coco/{split}/{photo:012}.jpg" for split in ("train2017", "val2017"))]


def _corners(
    path: Path, origins: Sequence[str], written: Array, sizes: Array, stated: str | None
) -> tuple[Array, str]:
    """Boxes (N, 4) as xyxy inside photos of `sizes` (N, 2), and the format that they were in."""
    if written.max() <= 1:
        raise DataError(f"{path}: boxes must be in pixels, not shares of the photo")
    limits, readings = np.tile(sizes, 2), {"xyxy": written, "xywh": to_corners(written)}
    faults = {}
    for name in [stated] if stated else BOX_FORMATS:
        boxes = readings[name]
        inside = ((boxes >= -SLACK * limits) & (boxes <= (1 + SLACK) * limits)).all(axis=1)
        faults[name] = np.flatnonzero(~inside | (boxes[:, 2:] <= boxes[:, :2]).any(axis=1))
    fitting = [name for name, rows in faults.items() if not len(rows)]
    if len(fitting) == 1:
        return readings[fitting[0]].clip(0, limits), fitting[0]
    if fitting:
        raise DataError(
            f"{path}: its boxes fit the photos both as corners and as left, top, width and "
            f"height: say which with --boxes xyxy or --boxes xywh"
        )
    likeliest = min(faults, key=lambda name: len(faults[name]))
    row, count = faults[likeliest][0], len(faults[likeliest])
    raise DataError(
        f"{path}, {origins[row]}: as {likeliest}, the box {written[row].tolist()} is empty or "
        f"leaves its {sizes[row, 0]}x{sizes[row, 1]} photo ({count} of {len(written)} do). Was the "
        f"photo resized, or does the file need another --boxes?"
    )


def write_expressions(sentences: Iterable[Sentence], path: PathLike) -> None:
    """Write referring expressions as JSON lines, naming photos relative to the file."""
    file, entries = Path(path).expanduser(), list(sentences)
    if file.suffix.lower() != ".jsonl":
        raise DataError(f"expressions are written as JSON lines: end {file} with .jsonl")
    if any(entry.is_caption or len(entry.targets[0].boxes) != 1 for entry in entries):
        raise DataError("JSON lines hold expressions with one box; captions need write_captions")
    names = {photo: relative_name(photo, file.parent) for photo in {s.photo for s in entries}}
    check_outputs([file], sentences.files() if isinstance(sentences, SentenceSet) else names)

    def line(sentence: Sentence) -> str:
        [target] = sentence.targets
        record = {
            "dataset": sentence.group,
            "split": sentence.split,
            "image": names[sentence.photo],
            "text": sentence.text,
            "box": [round(edge, 2) for edge in target.boxes[0].tolist()],
            "class": target.category,
            "kind": sentence.kind,
            "generated": sentence.generated,
        }
        return json.dumps({k: v for k, v in record.items() if v}, ensure_ascii=False) + "\n"

    write_text(file, map(line, entries))
