"""Run an F-ViT detector over a set, under every wording at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from faster_coco_eval.core import mask as mask_tools

from synground.arrays import Array
from synground.datasets import Dataset, Sample
from synground.datasets.frames import from_upright, label_turn, photo_path
from synground.evaluation.inference import ROW, Vocabulary, gather, in_label_frame, record
from synground.evaluation.predictions import Predictions
from synground.journal import open_journal, photo_key, report_resuming
from synground.progress import progress
from synground.results.pasting import paste_mask

if TYPE_CHECKING:
    from synground.detector import Detections, Detector


@contextmanager
def detecting(
    detector: "Detector",
    dataset: Dataset,
    vocabularies: Sequence[Vocabulary],
    max_boxes: int,
    masks: bool,
) -> Iterator[Iterator[Predictions]]:
    """Encode every photo once, and give each vocabulary's predictions in turn.

    The vocabularies are of the same classes, and the first is their names; only it gets masks.
    Progress stays on disk until the block ends without an error.
    """
    samples, positions = dataset.samples, np.array(list(vocabularies[0]))
    turns = [label_turn(sample) for sample in progress(samples, "Checking photos")]
    keys = [
        f"{photo_key(photo_path(sample))} {turn}"
        for sample, turn in zip(samples, turns, strict=True)
    ]
    names, *others = ([words[n] for n in positions.tolist()] for words in vocabularies)
    asked = [detector.classes(names, wordings) for wordings in (names, *others)]
    paths = [str(photo_path(sample).resolve()) for sample in samples]
    job = [detector.identity, max_boxes, masks, positions.tolist(), names, others, paths]
    with open_journal(job) as journal:
        waiting = [number for number, key in enumerate(keys) if key not in journal]
        if len(waiting) < len(keys):
            report_resuming(len(keys) - len(waiting), len(keys))
        for number in progress(waiting, "Finding"):
            regions = detector.encode(paths[number])
            found = [
                detector.detect(regions, classes, masks=masks and not n, max_boxes=max_boxes)
                for n, classes in enumerate(asked)
            ]
            shapes = _segmentations(found[0], samples[number], turns[number]) if masks else None
            rows = b"".join(_rows(n, x, positions) for n, x in enumerate(found))
            record(journal, keys[number], rows, shapes)
        yield (
            gather(journal, keys, n, samples, turns, masks=masks and not n)
            for n in range(len(vocabularies))
        )


def _rows(vocabulary: int, found: "Detections", positions: Array) -> bytes:
    rows = np.empty(len(found.scores), ROW)
    rows["vocabulary"], rows["class"] = vocabulary, positions[found.classes]
    rows["box"], rows["score"] = found.boxes, found.scores
    return rows.tobytes()


def _segmentations(found: "Detections", sample: Sample, turn: int) -> list[bytes]:
    """Masks in the frame of the labels, as `Sample.masks` holds them."""
    assert found.masks is not None
    masks = in_label_frame(found.masks, turn)
    boxes = from_upright(found.boxes, sample, turn)
    encoded: dict[bytes, bytes] = {}  # a region that is kept for several classes has one mask
    for box, mask in zip(boxes, masks, strict=True):
        if box.tobytes() not in encoded:
            whole = paste_mask(mask, box, (sample.width, sample.height))
            runs = mask_tools.encode(np.asfortranarray(whole, np.uint8))
            encoded[box.tobytes()] = msgspec.json.encode(runs | {"counts": runs["counts"].decode()})
    return [encoded[box.tobytes()] for box in boxes]
