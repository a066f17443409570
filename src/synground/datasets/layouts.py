"""From a path to a `Dataset`: tell the format, and pick a split."""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from synground.boxes import box_area
from synground.datasets.coco import find_coco_files, read_coco
from synground.datasets.dataset import Dataset
from synground.datasets.label_studio import find_exports, is_export, read_label_studio
from synground.datasets.reading import Reader, Reading
from synground.datasets.voc import find_voc_splits
from synground.datasets.yolo import NAME_FILES, find_configuration, find_yolo_splits
from synground.errors import DataError, NoLabelsError

PathLike = str | os.PathLike[str]
SPELLINGS = dict.fromkeys(("valid", "validation", "dev"), "val") | {
    "training": "train",
    "testing": "test",
}


def read_dataset(
    path: PathLike, *, split: str | None = None, images: PathLike | None = None
) -> Dataset:
    """Read one split of a COCO, LVIS, YOLO, VOC or Label Studio set.

    Args:
        path: The set's folder, a COCO or LVIS annotation file, a YOLO `data.yaml`, or Label
            Studio's JSON export.
        split: One of `list_splits`, or a word of one ("val" finds "val2017" and "valid"). By
            default the only split, or else the validation split, or else the test split.
        images: The photos' folder, if it is not in a usual place beside the labels.
    """
    dataset = read_split(path, split, images, Reading())
    notes = list(dataset.notes)
    if empty := [sample for sample in dataset.samples if (box_area(sample.boxes) == 0).any()]:
        notes.append(
            f"Boxes without width or height need not be found. Photos with one: {len(empty)}, "
            f"such as {empty[0].name}."
        )
    return replace(dataset, notes=tuple(notes))


def read_split(
    path: PathLike,
    split: str | None,
    images: PathLike | None,
    reading: Reading,
    *,
    training: bool = False,
) -> Dataset:
    """`read_dataset` in a given way. For `training`, the default split is the training split."""
    source = Path(path).expanduser()
    readers = _readers(source, photo_folder(images))
    name = choose_split(list(readers), split, source, training)
    return replace(readers[name](reading), split=name if len(readers) > 1 else split)


def photo_folder(images: PathLike | None) -> Path | None:
    """The folder that a user named for the photos, which must exist."""
    photos = None if images is None else Path(images).expanduser()
    if photos and not photos.is_dir():
        raise DataError(f"the photos' folder {photos} does not exist")
    return photos


def list_splits(path: PathLike) -> list[str]:
    """The names of a set's splits."""
    return list(_readers(Path(path).expanduser(), None))


def _readers(path: Path, images: Path | None) -> dict[str, Reader]:
    if not path.exists():
        raise DataError(f"cannot read {path}: no such file or folder")
    if path.is_file():
        if path.suffix.lower() == ".json":
            read = read_label_studio if is_export(path) else read_coco
            return {path.stem: partial(read, path, images)}
        if path.suffix.lower() in (".yaml", ".yml", ".names") or path.name in NAME_FILES:
            return find_yolo_splits(path, images)
        raise DataError(f"{path} is not a data set: name its folder, COCO .json or YOLO .yaml file")
    if files := find_coco_files(path):
        return {name: partial(read_coco, file, images) for name, file in files.items()}
    configuration = find_configuration(path)
    if not configuration and (exports := find_exports(path)):  # its config.xml is not VOC's
        return {file.stem: partial(read_label_studio, file, images) for file in exports}
    # Tools that write VOC leave a plain list of classes beside it too.
    is_yaml = configuration is not None and configuration.suffix.lower() in (".yaml", ".yml")
    if not is_yaml and (readers := find_voc_splits(path, images)):
        return readers
    if configuration:
        return find_yolo_splits(configuration, images)
    raise NoLabelsError(
        f"no labels in {path}: expected COCO .json, YOLO data.yaml or classes.txt, or VOC .xml"
    )


def choose_split(names: list[str], split: str | None, source: Path, training: bool) -> str:
    """The name that `split` picks, or else the default for training or for evaluation."""
    if split is None and len(names) == 1:
        return names[0]
    defaults = ["train", "trainval"] if training else ["val", "test"]
    for wanted in [split] if split is not None else defaults:
        if wanted in names:
            return wanted
        matches = [name for name in names if split_words(name) >= split_words(wanted)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            break
    problem = "choose one with --split" if split is None else f"{split!r} picks no single one"
    if training and split is None and not matches:
        problem = "none is a training split, so choose one with --split"
    raise DataError(f"the splits of {source} are {', '.join(names)}: {problem}")


def is_validation(split: str) -> bool:
    """Whether a split's name says so: "val2017" and "valid", but not "trainval"."""
    return "val" in split_words(split) and "train" not in split_words(split)


def split_words(name: str) -> set[str]:
    """The words of a split's name, in one spelling: "Valid_2017" has "val" and "2017"."""
    return {SPELLINGS.get(word, word) for word in re.findall(r"[^\W\d_]+|\d+", name.lower())}
