"""`evaluate_segments`: the mean IoU of `Model.segment` on a set whose objects have masks."""

import json
import os
from dataclasses import dataclass

import numpy as np
from faster_coco_eval.core import mask as mask_tools

from synground.arrays import Array
from synground.datasets import Dataset, Sample, masks, read_dataset
from synground.datasets.frames import label_turn, photo_path
from synground.errors import DataError
from synground.evaluation.audit import Audit, audit
from synground.evaluation.bootstrap import Estimate, class_mean, draw_weights, ratio
from synground.evaluation.inference import in_label_frame, resume
from synground.evaluation.protocols import choose_protocol
from synground.evaluation.run import RESAMPLES, check_settings, model_subject
from synground.journal import open_journal, photo_key
from synground.model import Model, load
from synground.progress import progress


@dataclass(frozen=True, eq=False)
class SegmentScores:
    """IoU in percent, from pixels summed over all photos.

    Attributes:
        subject: The model.
        dataset: The photos that were scored.
        miou: The mean over the classes that have labelled pixels.
        background: Of "none of these", against the pixels that no object covers.
        classes: Each of those classes', by name.
        audit: What the model saw of the set in training.
        notes: What could make a figure mislead.
    """

    subject: str
    dataset: Dataset
    miou: Estimate
    background: Estimate
    classes: dict[str, Estimate]
    audit: Audit
    notes: tuple[str, ...]

    def describe(self) -> str:
        """What was scored, in a line."""
        return f"{self.dataset.source}: {len(self.dataset)} photos, {len(self.classes)} classes"

    def to_json(self) -> str:
        """What `synground eval --segment --json` prints."""
        record = {
            "subject": self.subject,
            "photos": len(self.dataset),
            "mIoU": self.miou._asdict(),
            "background": self.background._asdict(),
            "classes": {name: own._asdict() for name, own in self.classes.items()},
            "regime": self.audit.regime,
            "notes": self.notes,
        }
        return json.dumps(record)


def evaluate_segments(
    data: Dataset | str | os.PathLike[str],
    model: Model | None = None,
    *,
    threshold: float | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> SegmentScores:
    """Score label maps, with the set's class names as labels, on the photos that have all masks.

    `threshold` is `Model.segment`'s; the other arguments are those of `evaluate`.
    """
    check_settings(model, resamples, seed)
    given = data if isinstance(data, Dataset) else read_dataset(data)
    if not any(sample.masks and all(sample.masks) for sample in given.samples):
        raise DataError(f"mIoU needs masks, and no photo in {given.source} has one for each object")
    dataset = given.take([n for n, sample in enumerate(given.samples) if all(sample.masks)])
    model = model or load()
    tables = _count_all(model, dataset, threshold)
    photos = np.repeat(np.arange(len(tables)), list(map(len, tables)))
    rows = np.concatenate(tables)
    weights = np.vstack(
        [np.ones(len(dataset), np.uint8), draw_weights(len(dataset), resamples, seed)]
    )
    present = np.unique(rows[rows[:, 3] > 0, 0]).tolist()
    draws = np.full((1 + len(dataset.names), 1 + resamples), np.nan)
    for value in present:
        own = rows[:, 0] == value
        both, either, true = (weights[:, photos[own]] @ rows[own, 1:]).T
        draws[value] = 100 * ratio(both, either * (true > 0))
    notes = list(dataset.notes)
    if left_out := len(given) - len(dataset):
        notes.append(f"Photos with an object that has no mask are left out: {left_out}.")
    if dataset.format == "LVIS":
        notes.append("Each photo is asked only for the classes that LVIS checked it for.")
    return SegmentScores(
        model_subject(model),
        dataset,
        Estimate.of(class_mean(draws, np.arange(1, len(draws)))),
        Estimate.of(draws[0]),
        {dataset.names[value - 1]: Estimate.of(draws[value]) for value in present if value},
        audit(model.provenance, dataset, choose_protocol(dataset, None, None), (), model),
        tuple(notes),
    )


def true_map(sample: Sample) -> Array:
    """0, or 1 + a class's position, (height, width). Of two objects the smaller wins."""
    values = np.zeros((sample.height, sample.width), np.int32)
    for row in np.argsort(-sample.areas, kind="stable"):
        try:
            runs = masks.to_rle(sample.masks[row], sample.width, sample.height)
        except ValueError as error:
            raise DataError(f"a mask in {sample.name} cannot be used: {error}") from error
        values[mask_tools.decode(runs) > 0] = sample.classes[row] + 1
    return values


def overlaps(true: Array, predicted: Array) -> Array:
    """For each value in either map: it, and its pixels in both, in either and in `true`, (V, 4)."""
    length = int(max(true.max(), predicted.max())) + 1
    both, truth, guess = (
        np.bincount(part.ravel(), minlength=length)
        for part in (true[true == predicted], true, predicted)
    )
    table = np.column_stack([np.arange(length), both, truth + guess - both, truth])
    return table[truth + guess > 0].astype(np.int64)


def _count_all(model: Model, dataset: Dataset, threshold: float | None) -> list[Array]:
    """Each photo's `overlaps`. Progress stays on disk until all are done."""
    samples, names = dataset.samples, dataset.names

    def count(sample: Sample) -> bytes:
        checked = {*sample.classes.tolist(), *sample.absent} if dataset.format == "LVIS" else ()
        values = {
            names[position]: position + 1 for position in sorted(checked) or range(len(names))
        }
        result = model.segment(photo_path(sample), list(values), threshold)
        predicted = np.array([0, *values.values()])[in_label_frame(result.map, label_turn(sample))]
        return overlaps(true_map(sample), predicted).tobytes()

    keys = [f"{sample.id} {photo_key(photo_path(sample))}" for sample in samples]
    job = ["segments", repr(model), model.engine.weights, threshold, keys]
    job += [*map(photo_key, dataset.label_files), *(repr(model.understand(n)) for n in names)]
    first = count(samples[0])
    with open_journal(job) as journal:
        waiting = resume(journal, keys, first, keys[0] in journal and journal[keys[0]] == first)
        for number in progress(waiting, "Segmenting"):
            journal[keys[number]] = count(samples[number])
        return [np.frombuffer(journal[key], np.int64).reshape(-1, 4) for key in keys]
