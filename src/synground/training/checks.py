"""Find all wrong labels before training, and decide whether it can go on without them.

Whatever is unlabelled is taught as background. So a fault that may hide an object costs its whole
photo, and only a box that covers no pixel is skipped alone.
"""

import hashlib
import logging
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple, ParamSpec, TypeVar

import numpy as np

from synground.datasets import Dataset, Sample, masks
from synground.datasets.dataset import Label, PhotoId
from synground.datasets.frames import label_turn, photo_path
from synground.datasets.layouts import read_split
from synground.datasets.reading import Reading
from synground.datasets.store import Stored, store_folder
from synground.errors import DataError, PhotoError
from synground.files import write_text
from synground.progress import progress
from synground.training.inspection import Facts, inspect

logger = logging.getLogger(__name__)
T = TypeVar("T")
P = ParamSpec("P")
Cost = Literal["photo", "box", "mask", "stray"]
MAX_SHARE = 0.05  # of the photos, and of the boxes
FEW = 3  # allowed in a small set too, up to a third of it
MAX_SHOWN = 20


class Fault(NamedTuple):
    """What is wrong and where, and what it costs. A "stray" entry belongs to no known photo."""

    cost: Cost
    message: str


def read_training_set(
    path: Path, *, split: str | None = None, images: Path | None = None, limit: int | None = None
) -> Dataset:
    """Read the only split or else the training split, and check its labels and photos.

    The samples stay on disk. What was left out is logged, and counted in `Dataset.notes`.

    Args:
        path: As for `read_dataset`.
        split: Likewise.
        images: Likewise.
        limit: Use the first so many photos, of which the faulty ones are then left out.

    Raises:
        DataError: With the list of faults, if there are too many.
        NoLabelsError: If the path is a folder without label files.
    """
    reading = _Gathering()
    try:
        whole = read_split(path, split, images, reading, training=True)
    except DataError as error:  # no photos or classes may be left because of the faults
        faults = [fault for listed in reading.faults.values() for fault in listed]
        raise type(error)(f"{error}{_listing(faults)}") from error
    chosen = whole.select(limit=limit)
    # Strays cannot be held against a part of the set.
    faults = reading.faults.pop(None, []) if len(chosen) == len(whole) else []
    kept, hashes, boxes = array("q"), array("q"), 0
    for number, (sample, facts) in enumerate(inspected(chosen, "Checking photos")):
        if sample.width:  # else its size is unknown, and the cause already among the faults
            reading.attempt(sample.id, check_photo, sample, facts)
        own = reading.faults.get(sample.id, [])
        faults += own
        boxes += len(sample.boxes)
        hashes.append(hash(repr(sample.id)))
        if all(fault.cost != "photo" for fault in own):
            kept.append(number)
    _, places, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    if twice := tuple(chosen.samples[int(n)] for n in np.flatnonzero(counts[places] > 1)):
        replace(chosen, samples=twice)  # in memory, a set refuses an id that is used twice
    for note in chosen.notes:
        logger.warning("%s", note)
    notes = judge(chosen.source, faults, len(chosen), len(kept), boxes)
    return replace(chosen.take(kept), notes=(*chosen.notes, *notes))


def inspected(
    dataset: Dataset, description: str
) -> Iterator[tuple[Sample, Facts | PhotoError | None]]:
    """Each sample with what `inspect` finds, behind a progress bar."""
    return inspect(progress(dataset.samples, description), lambda sample: sample.path)


def check_photo(sample: Sample, facts: Facts | PhotoError | None) -> tuple[Facts, int]:
    """A photo's facts and `label_turn`. Raises if it is missing, damaged or of another size."""
    if not isinstance(facts, Facts):
        raise facts or PhotoError(f"cannot read {photo_path(sample)}")
    return facts, label_turn(sample, facts.header)


def judge(source: Path, faults: Sequence[Fault], photos: int, kept: int, boxes: int) -> list[str]:
    """Log a few faults and return notes that count them, or raise for many.

    Args:
        source: The set.
        faults: All that were found.
        photos: How many were checked.
        kept: How many of them can be used.
        boxes: How many sound ones they have.
    """
    costs = Counter(fault.cost for fault in faults)
    losses = {
        "Photos left out": (photos - kept, photos),
        "Boxes skipped": (costs["box"], boxes + costs["box"]),
        "Entries without a usable photo": (costs["stray"], photos + costs["stray"]),
    }
    notes = [f"{what}: {lost} of {total}." for what, (lost, total) in losses.items() if lost]
    if costs["mask"]:
        notes.append(f"Masks skipped, their boxes kept: {costs['mask']}.")
    report = f"{' '.join(notes)}{_listing(faults)}"
    if any(lost > max(MAX_SHARE * total, min(FEW, total / 3)) for lost, total in losses.values()):
        raise DataError(
            f"{source} has too many faults to train on (over {MAX_SHARE:.0%}). {report}"
        )
    if faults:
        logger.warning("%s", report)
    return notes


def _listing(faults: Sequence[Fault]) -> str:
    """A line for each fault, in the order of the photos. A long list goes to a file."""
    lines = [fault.message for fault in faults]
    if len(lines) > MAX_SHOWN:
        digest = hashlib.sha256(ascii(lines).encode()).hexdigest()[:12]
        write_text(file := store_folder() / f"faults-{digest}.txt", (f"{line}\n" for line in lines))
        lines[MAX_SHOWN:] = [f"All {len(lines)} are listed in {file}"]
    return "".join(f"\n  {line}" for line in lines)


class _Gathering(Reading):
    """Goes on past faults, which it lists by photo, and keeps samples on disk."""

    def __init__(self) -> None:
        self.faults: dict[PhotoId | None, list[Fault]] = {}

    def attempt(
        self, photo: PhotoId | None, read: Callable[P, T], *args: P.args, **kwargs: P.kwargs
    ) -> T | None:
        try:
            return read(*args, **kwargs)
        except (DataError, PhotoError) as error:
            self._add(photo, "stray" if photo is None else "photo", str(error))
            return None

    def sample(
        self,
        id: PhotoId,
        name: str,
        path: Path | None,
        size: tuple[int, int] | None,
        labels: Iterable[Label | None],
    ) -> Sample:
        sound = [self._sound(id, label, size) for label in labels if label] if size else []
        if id in self.faults:  # a COCO file's row does not tell the user which photo to open
            self.faults[id] = [
                Fault(cost, f"{text} ({name})" if "annotations[" in text else text)
                for cost, text in self.faults[id]
            ]
        return super().sample(id, name, path, size, sound)

    def unpaired(self, file: Path) -> None:
        with suppress(OSError):
            if re.match(rb"\W*\d+\s", file.read_bytes()):  # not a README, nor a list of photos
                self._add(None, "stray", f"{file}: its photo was not found")

    def keep(self, samples: Iterable[Sample]) -> Sequence[Sample]:
        return Stored.write(Sample, samples)

    def _sound(self, photo: PhotoId, label: Label, size: tuple[int, int]) -> Label | None:
        if not self.attempt(photo, label.checked):
            return None
        (left, top, right, bottom), (width, height) = label.box, size
        if min(right, width) <= max(left, 0) or min(bottom, height) <= max(top, 0):
            empty = left == right or top == bottom
            cause = (
                "has no width or height" if empty else f"lies outside the {width}x{height} photo"
            )
            self._add(photo, "box", f"{label.origin}: the box {cause}")
            return None
        try:
            if label.mask:
                masks.parse(label.mask, width, height)
        except ValueError as error:
            self._add(photo, "mask", f"{label.origin}: the mask is unusable: {error}")
            return label._replace(mask=b"")
        return label

    def _add(self, photo: PhotoId | None, cost: Cost, message: str) -> None:
        self.faults.setdefault(photo, []).append(Fault(cost, message))
