"""Fit the weights in scoring.py on the tuning half.

Usage: python benchmarks/calibrate.py COCO_DEV
"""

import sys
from pathlib import Path

import numpy as np
from halves import read_half

import synground
from synground.arrays import log_sigmoid
from synground.boxes import suppress
from synground.evaluation import Predictions
from synground.evaluation.matching import Outcome, match
from synground.evaluation.protocols import choose_protocol
from synground.scoring import MAX_IOU, cues, probabilities

MIN_SCORE = 0.002


def fit_logistic(features: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """Weights, then the bias, by Newton's method."""
    features = np.column_stack([features, np.ones(len(features))])
    weights = np.zeros(features.shape[1])
    for _ in range(30):
        chance = np.exp(log_sigmoid(features @ weights))
        curvature = features.T @ (features * (chance * (1 - chance))[:, None])
        weights += np.linalg.solve(curvature, features.T @ (hits - chance))
    return weights


def main(folder: Path) -> None:
    dataset = read_half(folder, "tune")
    names = tuple(dataset.names)
    for detail in ("default", "fast"):
        model = synground.load(detail=detail)
        queries = model._queries.encode(names)
        first_senses = np.cumsum([0, *(len(query.namer) for query in queries[:-1])])
        features, results = [], []
        for sample in dataset.samples:
            scene = model.encode(sample.path)
            rows, columns = suppress(scene.boxes, probabilities(scene, queries), MIN_SCORE, MAX_IOU)
            every_cue = np.stack(np.broadcast_arrays(*cues(scene, queries)), axis=-1)
            features.append(every_cue[first_senses[rows], columns])
            results.append(model.find(scene, names, MIN_SCORE))
        boxes = Predictions.from_found(dataset, results)
        unlimited = choose_protocol(dataset, max_boxes=len(boxes))
        hits = match(dataset, boxes, unlimited, only_ap50=True).outcomes == Outcome.HIT
        print(detail, fit_logistic(np.concatenate(features), hits).round(2))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
