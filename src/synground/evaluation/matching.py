"""Match boxes to objects and measure AP, with faster-coco-eval.

The library keeps a record for every pair of photo and class, which for LVIS is 24 million. So it is
given one class at a time, with only the photos where that class has a box or an object.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from faster_coco_eval.core import mask as mask_tools

from synground.arrays import Array
from synground.boxes import box_area, to_xywh
from synground.datasets import Dataset, Sample
from synground.datasets.masks import Rle, to_rle
from synground.errors import DataError
from synground.evaluation.predictions import Predictions
from synground.evaluation.protocols import Protocol
from synground.progress import progress

IOUS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
IOU_75 = 5
Record = dict[str, Any]


class Outcome(IntEnum):
    """What became of a predicted box."""

    IGNORED = -1  # on a crowd or an ignored object, over the limit, or of a class not checked there
    FALSE = 0
    HIT = 1


@dataclass(frozen=True, eq=False)
class ClassMatches:
    """One class's D boxes, best first, at T overlaps.

    Attributes:
        photos: Each box's photo, (D,).
        outcomes: `Outcome` values, (T, D).
        object_photos: The photo of each object that must be found, (G,).
    """

    photos: Array
    outcomes: Array
    object_photos: Array


@dataclass(frozen=True, eq=False)
class Matches:
    """N predictions against M objects of K classes. NaN marks a class without objects.

    Attributes:
        metrics: Each class's AP50 and the rest of `protocols.STANDARD`, in percent, (K,).
        curves: Precision at IoU 0.5 at each of `RECALLS`, in percent, (K, 101).
        classes: By position, for the classes with objects.
        outcomes: Each prediction's `Outcome` at IoU 0.5, (N,).
        found_at: For each photo, the score of the box that hit each object, or -inf.
    """

    metrics: dict[str, Array]
    curves: Array
    classes: dict[int, ClassMatches]
    outcomes: Array
    found_at: list[Array]


def match(
    dataset: Dataset,
    predictions: Predictions,
    protocol: Protocol,
    *,
    masks: bool = False,
    only_ap50: bool = False,
) -> Matches:
    """Judge predictions by their boxes or their masks. `only_ap50` spares the other metrics."""
    count, samples = len(dataset.categories), dataset.samples
    objects = _Objects(dataset)
    judged = _judged_rows(dataset, predictions, protocol)
    metrics: dict[str, Array] = {}
    curves, classes = np.full((count, len(RECALLS)), np.nan), {}
    outcomes = np.full(len(predictions), Outcome.IGNORED, dtype=np.int8)
    found_at = np.full(len(objects.photos), -np.inf)
    every_class = zip(
        _by_class(objects.classes, count),
        _by_class(predictions.classes[judged], count),
        strict=True,
    )
    for position, (own, picks) in enumerate(progress(every_class, "Scoring", total=count)):
        rows = judged[picks]
        if not protocol.groups["all"][position] or len(own) + len(rows) == 0:
            continue
        boxes = predictions[rows]
        photos = np.union1d(objects.photos[own], boxes.photos).tolist()
        judge = _judge(
            [_image(photo, samples[photo], position) for photo in photos],
            objects.records(own, masks),
            _box_records(boxes, dataset, masks),
            protocol,
            masks,
            only_ap50,
        )
        verdicts, partners = _read_matches(judge, len(photos))
        outcomes[rows], hits = verdicts[0], verdicts[0] == Outcome.HIT
        found_at[own[partners[hits] - 1]] = boxes.scores[hits]
        if len(wanted := own[objects.counted[own]]):
            order = np.argsort(-boxes.scores, kind="stable")
            classes[position] = ClassMatches(
                boxes.photos[order], verdicts[:, order], objects.photos[wanted]
            )
            curves[position] = 100 * judge.eval["precision"][0, :, 0, 0, 0]
            for name, value in _read_metrics(judge, only_ap50).items():
                metrics.setdefault(name, np.full(count, np.nan))[position] = value
    if not classes:
        raise DataError(f"{dataset.source}: these photos hold no labelled object to find")
    return Matches(metrics, curves, classes, outcomes, np.split(found_at, objects.ends[:-1]))


def _by_class(classes: Array, count: int) -> Iterator[Array]:
    """The rows of each class in turn, in their order."""
    ends = np.bincount(classes, minlength=count).cumsum()
    return iter(np.split(np.argsort(classes, kind="stable"), ends[:-1]))


def _judged_rows(dataset: Dataset, predictions: Predictions, protocol: Protocol) -> Array:
    """The rows that count, by photo and then best first, which is the library's own order."""
    # COCO's code limits the boxes of each class in a photo; LVIS's, those of the whole photo.
    kept = predictions.ranks(by_class=not protocol.federated) < protocol.max_boxes
    if protocol.federated:
        checked = np.zeros((len(dataset), len(dataset.categories)), dtype=bool)
        for row, sample in zip(checked, dataset.samples, strict=True):
            row[[*sample.classes, *sample.absent]] = True
        kept &= checked[predictions.photos, predictions.classes] & (box_area(predictions.boxes) > 0)
    rows = np.flatnonzero(kept)
    return rows[np.lexsort((-predictions.scores[rows], predictions.photos[rows]))]


class _Objects:
    """A set's M objects as flat arrays."""

    def __init__(self, dataset: Dataset) -> None:
        samples, self._dataset = dataset.samples, dataset
        counts = [len(sample.boxes) for sample in samples]
        self.ends = np.cumsum(counts)
        self.photos = np.repeat(np.arange(len(samples)), counts)
        self.classes = np.concatenate([sample.classes for sample in samples])
        self.counted = np.concatenate([sample.counted for sample in samples])
        self._boxes = np.concatenate([sample.boxes for sample in samples])
        self._crowd = np.concatenate([sample.crowd for sample in samples])
        # The library ignores an object whose area is in no range, without taking it for a crowd.
        self._areas = np.concatenate([np.where(s.ignored, -1, s.areas) for s in samples])
        self._masks = [mask for sample in samples for mask in sample.masks]

    def records(self, rows: Array, masks: bool) -> list[Record]:
        """Some objects as COCO annotations."""
        records = _records(self.photos[rows], self._boxes[rows], self._areas[rows])
        for record, row in zip(records, rows.tolist(), strict=True):
            record["iscrowd"] = int(self._crowd[row])
            if masks:
                sample = self._dataset.samples[record["image_id"]]
                record["segmentation"] = _rle(self._masks[row], sample, "an object")
        return records


def _box_records(boxes: Predictions, dataset: Dataset, masks: bool) -> list[Record]:
    records = _records(boxes.photos, boxes.boxes, box_area(boxes.boxes))
    for row, (record, score) in enumerate(zip(records, boxes.scores.tolist(), strict=True)):
        record["score"] = score
        if masks:
            mask = b"" if boxes.masks is None else boxes.masks[row]
            rle = _rle(mask, dataset.samples[record["image_id"]], "a prediction")
            record |= {"segmentation": rle, "area": float(mask_tools.area(rle))}
    return records


def _records(photos: Array, boxes: Array, areas: Array) -> list[Record]:
    """Ids count from 1, as the library reads 0 as "no match"."""
    columns = zip(photos.tolist(), to_xywh(boxes).tolist(), areas.tolist(), strict=True)
    return [
        {"id": number, "image_id": photo, "category_id": 1, "bbox": box, "area": area}
        for number, (photo, box, area) in enumerate(columns, 1)
    ]


def _rle(mask: bytes, sample: Sample, owner: str) -> Rle:
    if not mask:
        raise DataError(f"mask AP needs masks, and {owner} in {sample.name} has none")
    try:
        return to_rle(mask, sample.width, sample.height)
    except ValueError as error:
        raise DataError(f"the mask of {owner} in {sample.name} is wrong: {error}") from error


def _image(photo: int, sample: Sample, position: int) -> Record:
    return {
        "id": photo,
        "width": sample.width,
        "height": sample.height,
        "neg_category_ids": [1],  # boxes on unchecked photos are already gone
        "not_exhaustive_category_ids": [1] if position in sample.partial else [],
    }


def _judge(
    images: list[Record],
    objects: list[Record],
    boxes: list[Record],
    protocol: Protocol,
    masks: bool,
    only_ap50: bool,
) -> Any:
    shared = {"images": images, "categories": [{"id": 1, "frequency": "f"}]}
    judge = COCOeval_faster(
        COCO(shared | {"annotations": objects}),
        COCO(shared | {"annotations": boxes}),
        "segm" if masks else "bbox",
        lvis_style=protocol.federated,
        separate_eval=True,
        rle_iou_max_workers=1,
    )
    judge.params.maxDets = [protocol.max_boxes]
    if only_ap50:
        judge.params.iouThrs, judge.params.areaRng = IOUS[:1], judge.params.areaRng[:1]
    judge.evaluate()
    judge.accumulate()
    return judge


def _read_matches(judge: Any, photos: int) -> tuple[Array, Array]:
    """Outcomes (T, D), and the id of each box's object at IoU 0.5, (D,).

    The library shows its matches at every overlap only in the state that it pickles.
    """
    overlaps = len(judge.params.iouThrs)
    states = [entry.__getstate__() for entry in judge._evalImgs_cpp[:photos]]
    partners, ignored = (
        np.hstack([np.array(state[field], dtype=int).reshape(overlaps, -1) for state in states])
        for field in (0, 4)
    )
    return np.where(ignored, Outcome.IGNORED, partners > 0).astype(np.int8), partners[0]


def _read_metrics(judge: Any, only_ap50: bool) -> dict[str, float]:
    precision = judge.eval["precision"][
        :, :, 0, :, 0
    ]  # overlaps, recalls, sizes; -1 for no objects
    ap = 100 * np.where(precision < 0, np.nan, precision).mean(axis=1)
    if only_ap50:
        return {"AP50": ap[0, 0]}
    by_size = dict(zip(("AP", "APs", "APm", "APl"), ap.mean(axis=0), strict=True))
    recall = 100 * judge.eval["recall"][:, 0, 0, 0].mean()
    return by_size | {"AP50": ap[0, 0], "AP75": ap[IOU_75, 0], "AR": recall}
