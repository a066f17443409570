"""The official files that tables need, each found, stamped and read once."""

import hashlib
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from synground.datasets import Dataset, read_dataset
from synground.errors import DataError
from synground.evaluation.protocols import choose_protocol
from synground.evaluation.wordings import Wordings, by_position, read_wordings
from synground.reproduce.setup import Setup
from synground.text.prompts import plain_name
from synground.training.examples import read_training_set
from synground.training.synclip.corpus import read_sevic


class Split(NamedTuple):
    """An official label file, and how many of its photos the paper uses."""

    file: str
    photos: int


COCO_TRAIN = Split("instances_train2017.json", 118_287)
COCO_TEST = Split("instances_val2017.json", 4_836)
LVIS_TRAIN = Split("lvis_v1_train.json", 100_170)
LVIS_TEST = Split("lvis_v1_val.json", 19_809)
SPLITS = {"ov-coco": (COCO_TRAIN, COCO_TEST), "ov-lvis": (LVIS_TRAIN, LVIS_TEST)}


class Inputs:
    """A setup's data."""

    def __init__(self, setup: Setup) -> None:
        if setup.coco is None:
            raise DataError("name the folder of COCO 2017 with --coco")
        for folder in (setup.coco, setup.lvis):
            if folder and not folder.is_dir():
                raise DataError(f"{folder} is not a folder")
        self._setup, self._coco, self.limit = setup, setup.coco, setup.photo_limit
        self.read, self.stamp = cache(self._read), cache(stamp)

    def has(self, split: Split) -> bool:
        """Whether a split's labels are there."""
        return any(file.is_file() for file in self._places(split))

    def file(self, split: Split) -> Path:
        """A split's labels. Raises if they are not there."""
        if not self.has(split):
            option = "--lvis" if split in SPLITS["ov-lvis"] else "--coco"
            first = self._places(split)[0]
            raise DataError(f"cannot find {split.file} in {first.parent}: check {option}")
        return next(file for file in self._places(split) if file.is_file())

    def identity(self, split: Split) -> tuple[str, int | None]:
        """Changes with a split's labels, and with how much of it is used."""
        return self.stamp(self.file(split)), self.limit

    def shortfalls(self, *splits: Split) -> Iterator[str]:
        """A sentence for each split that has another number of photos than the paper's."""
        for split in splits:
            if (count := len(self.read(split))) != split.photos:
                yield f"{count:,} photos of {split.file} are used, not {split.photos:,}."

    @cached_property
    def synonyms(self) -> Wordings:
        """The test's wordings. From a vocabulary, the nth column has each class's nth synonym."""
        file, dataset = self._setup.synonyms, self.read(COCO_TEST)
        if file is None:
            raise DataError(
                "the paper does not list its synonyms: pass --synonyms with a file of wordings, "
                "or with sevic_82.json from the SynCLIP release"
            )
        columns: dict[str, dict[str, str]] = {}
        if file.suffix.lower() == ".json":
            entries = read_sevic(file)
            for name in filter(entries.__contains__, dataset.names):
                others = (s for s in entries[name].synonyms if plain_name(s) != plain_name(name))
                for number, synonym in enumerate(others, 1):
                    columns.setdefault(f"synonym {number}", {})[name] = synonym
            if not columns:
                raise DataError(f"{file} has no synonym of any COCO class")
        else:
            columns = read_wordings(file)
        by_position(columns, dataset)
        return columns

    def _places(self, split: Split) -> list[Path]:
        coco, lvis = self._coco, self._setup.lvis
        folders = [coco / "annotations", coco]
        if split in SPLITS["ov-lvis"]:
            folders = [lvis, lvis / "annotations"] if lvis else [*folders, coco / "lvis"]
        return [folder / split.file for folder in folders]

    def _read(self, split: Split) -> Dataset:
        file, photos = self.file(split), self._coco
        if split in (COCO_TRAIN, LVIS_TRAIN):
            return read_training_set(file, images=photos, limit=self.limit)
        dataset = read_dataset(file, images=photos)
        rules = choose_protocol(dataset, "ov-coco" if split == COCO_TEST else "ov-lvis")
        dataset = rules.photos(dataset).select(limit=self.limit)
        if lost := [sample.name for sample in dataset.samples if sample.path is None]:
            raise DataError(f"{photos} lacks {len(lost)} photos of {file}, such as {lost[0]}")
        return dataset


def stamp(source: str | Path | None) -> str:
    """The hash of a file, or of a folder's files; a name for anything else, such as a hub id."""
    path = Path(source).expanduser() if source else None
    if path and path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    if path and path.is_dir():
        return " ".join(stamp(file) for file in sorted(path.iterdir()) if file.is_file())
    return str(source)
