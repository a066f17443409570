"""The release of RefCOCO, RefCOCO+ and RefCOCOg: `refs(unc).p` beside `instances.json`."""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import msgspec

from synground.datasets.dataset import Label
from synground.datasets.expressions import Box, Entry, SplitPicker, Wording, coco_names
from synground.datasets.frames import upright_boxes, upright_size
from synground.datasets.paths import PhotoFinder, files_in, subfolders
from synground.datasets.sentences import Sentence, SentenceSet, Target
from synground.errors import DataError
from synground.files import read_json
from synground.progress import progress
from synground.text.spelling import is_empty

PICKLES = (".p", ".pkl")
USUAL = ("refs(unc)", "refs(umd)")  # the divisions into splits that papers report
INSTANCES = "instances.json"


class _Ref(msgspec.Struct):
    ann_id: int
    image_id: int
    split: str
    sentences: list[Wording]


class _Annotation(msgspec.Struct):
    id: int
    category_id: int
    bbox: Box


class _Instances(msgspec.Struct):
    images: list[Entry]
    annotations: list[_Annotation]
    categories: list[Entry]


class _PlainData(pickle.Unpickler):
    """A pickle can call only what it can look up, and this one can look up nothing."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only plain data is read")


def find_refs(path: Path) -> list[Path]:
    """A pickle itself, or the usual one in a folder, or else in each folder directly in it."""
    if not path.is_dir():
        return [path] if path.suffix.lower() in PICKLES else []

    def usual(folder: Path) -> list[Path]:
        if not (folder / INSTANCES).is_file():
            return []
        files = [file for file in files_in(folder, PICKLES) if file.name.startswith("refs")]
        return sorted(files, key=lambda file: file.stem not in USUAL)[:1]

    return usual(path) or [file for folder in subfolders(path) for file in usual(folder)]


def read_refs(
    source: Path, files: list[Path], images: Path | None, pick: SplitPicker
) -> SentenceSet:
    """Read pickles, each as the group that its folder names."""
    refs = {file: _unpickle(file) for file in files}
    wanted = pick({ref.split for own in refs.values() for ref in own})
    every = [
        sentence
        for file, own in refs.items()
        for sentence in _sentences(file, [ref for ref in own if ref.split in wanted], images)
    ]
    sentences = tuple(sentence for sentence in every if not is_empty(sentence.text))
    notes = [f"Splits are those of {', '.join(sorted({file.name for file in files}))}."]
    if empty := len(every) - len(sentences):
        notes.append(f"Expressions without a word are left out: {empty}.")
    label_files = (*files, *(file.with_name(INSTANCES) for file in files))
    return SentenceSet(source, "RefCOCO", sentences, label_files, notes=tuple(notes))


def _unpickle(file: Path) -> list[_Ref]:
    try:
        with file.open("rb") as stream:
            # Python 2 wrote the release, and its `str` is bytes.
            content = _PlainData(stream, encoding="utf-8", errors="replace").load()
        return msgspec.convert(content, list[_Ref], strict=False)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise DataError(f"{file} is not a RefCOCO file of references: {error}") from error


def _sentences(file: Path, refs: list[_Ref], images: Path | None) -> Iterator[Sentence]:
    instances = file.with_name(INSTANCES)
    tables = read_json(instances, _Instances, "RefCOCO's file of boxes")
    annotations = {entry.id: entry for entry in tables.annotations}
    photos = {entry.id: entry for entry in tables.images}
    names = {entry.id: entry.name for entry in tables.categories}
    by_photo = defaultdict(list)
    for ref in refs:
        if ref.ann_id not in annotations or ref.image_id not in photos:
            raise DataError(
                f"{file} refers to annotation {ref.ann_id} of image {ref.image_id}, "
                f"which {instances} lacks"
            )
        by_photo[ref.image_id].append(ref)
    finder, group = PhotoFinder(file.parent, "train2014", images), file.resolve().parent.name
    for number, own in progress(sorted(by_photo.items()), "Reading sentences"):
        entry = photos[number]
        photo = finder.require(*filter(None, [entry.file_name]), *coco_names(number))
        labels = [_label(annotations[ref.ann_id], instances) for ref in own]
        size = (entry.width, entry.height) if entry.width else upright_size(photo)
        for ref, label, box in zip(own, labels, upright_boxes(photo, size, labels), strict=True):
            targets = (Target(box[None], category=names.get(label.category, "")),)
            for wording in ref.sentences:
                yield Sentence(photo, wording.text.strip(), targets, group, split=ref.split)


def _label(entry: _Annotation, file: Path) -> Label:
    left, top, width, height = entry.bbox
    box = (left, top, left + width, top + height)
    return Label(f"{file}, annotation {entry.id}", entry.category_id, box)
