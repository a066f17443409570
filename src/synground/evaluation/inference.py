"""Run a model over a set, under every wording at once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import msgspec
import numpy as np

from synground.arrays import Array
from synground.datasets import Dataset, Sample
from synground.datasets.frames import from_upright, label_turn, photo_path
from synground.evaluation.predictions import Predictions
from synground.journal import Journal, open_journal, photo_key, report_resuming
from synground.model import Model
from synground.progress import progress
from synground.results.found import Found
from synground.results.outlines import rle_of
from synground.scene import Scene

MIN_SCORE = 1e-4
# Stored in journals: raise their version after a change.
ROW = np.dtype([("vocabulary", "<u2"), ("class", "<i4"), ("box", "<f4", 4), ("score", "<f4")])
Vocabulary = Mapping[int, str]  # the query for each class position


@contextmanager
def predicting(
    model: Model,
    dataset: Dataset,
    vocabularies: Sequence[Vocabulary],
    max_boxes: int,
    threshold: float,
    masks: bool = False,
) -> Iterator[Iterator[Predictions]]:
    """Search every photo once, and give each vocabulary's predictions in turn.

    A photo keeps its best `max_boxes` boxes, and any more that reach the threshold. Progress stays
    on disk until the block ends without an error. Only the first vocabulary gets masks.
    """
    samples, paths = dataset.samples, [photo_path(sample) for sample in dataset.samples]
    turns = [label_turn(sample) for sample in progress(samples, "Checking photos")]
    sorter = _Sorter(vocabularies, max_boxes, threshold)
    lowest, keys = min(MIN_SCORE, threshold), list(map(photo_key, paths))
    scene = model.encode(paths[0])
    first = sorter.rows(model.find(scene, sorter.queries, lowest))
    job = [repr(model), scene.weights, max_boxes, threshold, [[*v.items()] for v in vocabularies]]
    job.append([repr(model.understand(query)) for query in sorter.queries])
    job.append(masks and model.masker.identity)
    with open_journal([job, [str(path.resolve()) for path in paths]]) as journal:
        is_same = keys[0] in journal and _same_scores(np.frombuffer(journal[keys[0]], ROW), first)
        waiting = resume(journal, keys, first.tobytes(), is_same)

        def keep(number: int, scene: Scene, rows: Array) -> None:
            shapes = _segmentations(model, scene, rows, turns[number]) if masks else None
            record(journal, keys[number], rows.tobytes(), shapes)

        keep(0, scene, first)
        scenes = model.encode_many(paths[number] for number in waiting)
        for number, scene in zip(progress(waiting, "Finding"), scenes, strict=True):
            keep(number, scene, sorter.rows(model.find(scene, sorter.queries, lowest)))
        yield (
            gather(journal, keys, n, samples, turns, masks=masks and not n)
            for n in range(len(vocabularies))
        )


def _segmentations(model: Model, scene: Scene, rows: Array, turn: int) -> list[bytes]:
    """The first vocabulary's masks in the frame of the labels, as `Sample.masks` holds them."""
    masks = model.masker.masks(scene, rows["box"][rows["vocabulary"] == 0])
    turned = (rle_of(in_label_frame(m, turn), 0, 0, scene.height, scene.width) for m in masks)
    return list(map(msgspec.json.encode, masks.rles() if turn == 1 else turned))


def in_label_frame(pixels: Array, turn: int) -> Array:
    """Upright pixels (..., H, W), turned as `from_upright` turns boxes."""
    if turn == 1:
        return pixels
    return pixels[..., :: -1 if turn in (7, 8) else 1, :: -1 if turn in (6, 7) else 1].mT


def record(journal: Journal, key: str, rows: bytes, masks: list[bytes] | None) -> None:
    """Enter a photo's `ROW` records and any masks."""
    if masks is not None:  # first, since the boxes mark the photo as done
        journal[f"masks {key}"] = msgspec.msgpack.encode(masks)
    journal[key] = rows


def resume(journal: Journal, keys: Sequence[str], first: bytes, is_same: bool) -> list[int]:
    """Enter the first photo's result, and give the numbers of the photos that are still to do.

    That photo is searched in every run, which shows any change to the model's text side too:
    unless its result `is_same` as the journal's, the run starts over.
    """
    if keys[0] in journal and not is_same:
        journal.clear()
    journal[keys[0]] = first
    waiting = [number for number, key in enumerate(keys) if key not in journal]
    if len(waiting) < len(keys) - 1:
        report_resuming(len(keys) - len(waiting), len(keys))
    return waiting


def _same_scores(old: Array, new: Array) -> bool:
    return len(old) == len(new) and np.allclose(old["score"], new["score"], rtol=0.01, atol=0)


def gather(
    journal: Journal,
    keys: list[str],
    vocabulary: int,
    samples: Sequence[Sample],
    turns: list[int],
    *,
    masks: bool,
) -> Predictions:
    """One vocabulary's `ROW` records of every photo, in the frame of the labels."""
    every = (np.frombuffer(journal[key], ROW) for key in keys)
    parts = [rows[rows["vocabulary"] == vocabulary] for rows in every]
    boxes = map(from_upright, (rows["box"].astype(float) for rows in parts), samples, turns)
    predictions = Predictions(
        np.repeat(np.arange(len(parts)), list(map(len, parts))),
        np.concatenate([rows["class"] for rows in parts]),
        np.concatenate(list(boxes)),
        np.concatenate([rows["score"] for rows in parts], dtype=float),
    )
    if not masks:
        return predictions
    shapes = [m for key in keys for m in msgspec.msgpack.decode(journal[f"masks {key}"])]
    return replace(predictions, masks=np.array(shapes, dtype=object))


class _Sorter:
    """Deals one result for all queries out to the vocabularies, as if each were asked alone."""

    def __init__(self, vocabularies: Sequence[Vocabulary], limit: int, threshold: float) -> None:
        self.queries = list(dict.fromkeys(q for words in vocabularies for q in words.values()))
        self._numbers = {query: number for number, query in enumerate(self.queries)}
        self._limit, self._threshold = limit, threshold
        self._classes: list[dict[int, list[int]]] = []  # two classes may share a wording
        for words in vocabularies:
            self._classes.append(defaultdict(list))
            for position, query in words.items():
                self._classes[-1][self._numbers[query]].append(position)

    def rows(self, found: Found) -> Array:
        """`ROW` records, each vocabulary's best first."""
        asked = np.array([self._numbers[label] for label in found.labels], dtype=int)
        records = []
        for vocabulary, classes in enumerate(self._classes):
            own = np.flatnonzero(np.isin(asked, list(classes)))
            own = own[: max(self._limit, (found.scores[own] >= self._threshold).sum())]
            records += [
                (vocabulary, position, found.boxes[row], found.scores[row])
                for row in own
                for position in classes[asked[row]]
            ]
        return np.array(records, dtype=ROW)
