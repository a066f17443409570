"""The head that `synground train` makes: a user's classes, told from each other and from the rest.

It answers only queries for those classes, so nothing else is forgotten.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from synground.arrays import Array, product, sigmoid, softmax, unit
from synground.heads.cues import Votes, log_sides, relations
from synground.heads.layers import Multiply, moved, perceptron
from synground.scene import Candidates, Opinion, Regions

MAX_NEIGHBOURS = 128
LOWEST_LOGIT = -14


def taught_inputs(
    regions: Regions, candidates: Candidates, votes: Votes, logits: Array, boxes: Array
) -> dict[str, Array]:
    """What the head reads of R candidates, for K classes.

    Args:
        regions: Has the proposer's features.
        candidates: With the namer's evidence.
        votes: The towers' on the classes.
        logits: The untaught model's, (K, R).
        boxes: Likewise, for each candidate's likeliest class, (R, 4).

    Returns:
        "looks" (R, D), "cues" (R, C), "votes" (R, K, 3) and "boxes" (R, 4).
    """
    assert candidates.namer is not None
    assert votes.namer is not None
    logits = logits.clip(LOWEST_LOGIT)
    any_class = np.logaddexp.reduce(logits, axis=0)
    strengths = sigmoid(any_class)
    strengths[np.argsort(-strengths, kind="stable")[MAX_NEIGHBOURS:]] = 0
    places = np.arange(len(boxes))
    cues = [
        any_class,
        any_class - any_class.max(initial=LOWEST_LOGIT),
        np.logaddexp.reduce(votes.proposer, axis=0),
        votes.bank,
        votes.namer.max(axis=0),
    ]
    related = relations(boxes, strengths[None], np.zeros_like(places), places)
    return {
        "looks": np.hstack([unit(regions.features), unit(candidates.namer.vectors)]),
        "cues": np.column_stack([*cues, related, log_sides(boxes)]),
        "votes": np.stack([logits.T, votes.proposer.T, votes.namer.T], axis=-1),
        "boxes": boxes,
    }


def taught_outputs(
    weights: Mapping[str, Any], inputs: Mapping[str, Any], multiply: Multiply = product
) -> tuple[Any, Any, Any]:
    """Boxes (R, 4), the logit of being any of the classes (R,), and each one's logit (R, K).

    It takes NumPy arrays or PyTorch tensors.
    """
    looks = (inputs["looks"] - weights["looks_mean"]) * weights["looks_scale"]
    cues = (inputs["cues"] - weights["cues_mean"]) * weights["cues_scale"]
    hidden = {key: weights[key] for key in ("weight0", "bias0", "weight1", "bias1")}
    outputs = multiply(looks, weights["looks"]) + multiply(cues, weights["cues"])
    outputs = outputs + perceptron(hidden, looks, multiply)
    classes = outputs[:, 5:] + (inputs["votes"] * weights["votes"]).sum(-1)
    return moved(inputs["boxes"], outputs[:, :4]), outputs[:, 4] + inputs["cues"][:, 0], classes


@dataclass(frozen=True)
class Classes:
    """K classes of a labelled set, as the model understood them when it was trained.

    Attributes:
        names: As the set spells them.
        phrases: For each, the concepts that it is by the lexicon; none for a name outside it.
        texts: The namer's vector (K, Dn) and the proposer's (K, Dp) of each one's first sense.
    """

    names: tuple[str, ...]
    phrases: tuple[tuple[str, ...], ...]
    texts: tuple[Array, Array]


@dataclass(frozen=True)
class TaughtHead:
    """The classes, and the weights of `taught_outputs`."""

    classes: Classes
    weights: Mapping[str, Array]

    def opinion(self, inputs: Mapping[str, Array]) -> Opinion:
        """Its boxes and chances, from `taught_inputs`."""
        boxes, any_class, classes = taught_outputs(self.weights, inputs)
        return Opinion(boxes, sigmoid(any_class) * softmax(classes).T)
