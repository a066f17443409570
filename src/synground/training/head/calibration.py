"""Turning a scorer's logits into probabilities, on photos that it did not learn from."""

import numpy as np

from synground.arrays import Array, sigmoid
from synground.boxes import suppress
from synground.scoring import MAX_IOU
from synground.training.examples import Example
from synground.training.targets import HIT, claims

MIN_SCORE = 0.01
PULL = 1e-3  # towards zero; it keeps the fit finite on a handful of boxes


def outcomes(
    logits: Array, boxes: Array, classes: Array, example: Example
) -> tuple[tuple[Array, Array], Array]:
    """Which N of the logits (S, R) would be reported, as an index, and which are right, (N,).

    `classes` (S,) has the set's class for each sense.
    """
    senses, places = suppress(boxes, sigmoid(logits), MIN_SCORE, MAX_IOU)
    found = claims(boxes[places], example, np.ones(len(places)), classes[senses])
    close = np.flatnonzero(found.overlaps >= HIT)
    right = np.zeros(len(places))
    right[close[np.unique(found.nearest[close], return_index=True)[1]]] = 1  # the best come first
    return (senses[found.judged], places[found.judged]), right[found.judged]


def fit_logistic(cues: Array, hits: Array) -> Array:
    """Weights for cues (N, C), then the bias, by Newton's method."""
    cues = np.column_stack([cues, np.ones(len(cues))])
    weights = np.zeros(cues.shape[1])
    for _ in range(30):
        chance = sigmoid(cues @ weights)
        curvature = cues.T @ (cues * (chance * (1 - chance))[:, None]) + PULL * np.eye(len(weights))
        weights += np.linalg.solve(curvature, cues.T @ (hits - chance) - PULL * weights)
    return weights
