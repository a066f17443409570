"""The COCO sample that the figures in docs/benchmarks.md are measured on."""

import json
from pathlib import Path

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from synground import Found
from synground.boxes import box_iou


class CocoSample:
    """One half of a folder with `images/`, `instances.json` and the ids to tune on, `tune.txt`."""

    def __init__(self, folder: Path, half: str) -> None:
        self.truth = COCO(json.loads((folder / "instances.json").read_bytes()))
        tune = set(map(int, (folder / "tune.txt").read_text().split()))
        self.ids = [number for number in self.truth.imgs if (number in tune) == (half == "tune")]
        self.photos = [folder / "images" / self.truth.imgs[i]["file_name"] for i in self.ids]
        self.classes = {entry["name"]: number for number, entry in self.truth.cats.items()}

    def average_precision(self, results: list[Found]) -> tuple[float, float]:
        """AP and AP50 of each photo's best 100 boxes."""
        rows = [
            {
                "image_id": photo,
                "category_id": self.classes[label],
                "bbox": [x1, y1, x2 - x1, y2 - y1],
                "score": score,
            }
            for photo, found in zip(self.ids, results, strict=True)
            for label, score, (x1, y1, x2, y2) in found[:100]
        ]
        judge = COCOeval_faster(self.truth, self.truth.loadRes(rows), "bbox")
        judge.params.imgIds = self.ids
        judge.run()
        return 100 * judge.stats[0], 100 * judge.stats[1]

    def objects(self, photo: int) -> list[dict]:
        """A photo's labelled objects, without crowds."""
        return [entry for entry in self.truth.imgToAnns[photo] if not entry["iscrowd"]]

    def hits(self, photo: int, found: Found) -> np.ndarray:
        """Which boxes are the best-scoring match of an object, at IoU 0.5."""
        objects, hits = self.objects(photo), np.zeros(len(found), dtype=bool)
        boxes = np.array([entry["bbox"] for entry in objects]).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        classes = np.array([self.classes[label] for label in found.labels])
        overlap = box_iou(found.boxes, boxes)
        overlap *= classes[:, None] == [entry["category_id"] for entry in objects]
        for row in np.flatnonzero((overlap >= 0.5).any(axis=1)):
            if overlap[row].max() >= 0.5:
                hits[row] = True
                overlap[:, overlap[row].argmax()] = 0
        return hits
