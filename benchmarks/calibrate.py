"""Fit the weights in scoring.py on the tuning half.

Usage: python benchmarks/calibrate.py COCO_DEV
"""

import sys
from pathlib import Path

import numpy as np
from coco_sample import CocoSample

import synground
from synground.arrays import log_sigmoid
from synground.boxes import suppress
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
    sample = CocoSample(folder, "tune")
    names = tuple(sample.classes)
    for detail in ("default", "fast"):
        model = synground.load(detail=detail)
        queries = model._queries.encode(names)
        first_senses = np.cumsum([0, *(len(query.namer) for query in queries[:-1])])
        features, hits = [], []
        for photo, path in zip(sample.ids, sample.photos, strict=True):
            scene = model.encode(path)
            rows, columns = suppress(scene.boxes, probabilities(scene, queries), MIN_SCORE, MAX_IOU)
            every_cue = np.stack(np.broadcast_arrays(*cues(scene, queries)), axis=-1)
            features.append(every_cue[first_senses[rows], columns])
            hits.append(sample.hits(photo, model.find(scene, names, MIN_SCORE)))
        print(detail, fit_logistic(np.concatenate(features), np.concatenate(hits)).round(2))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
