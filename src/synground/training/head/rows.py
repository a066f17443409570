"""Each stage's training rows from one photo. `balance` (K,) weighs up the rare classes."""

import numpy as np

from synground.arrays import Array, sigmoid
from synground.heads.cues import Pairs, Votes
from synground.heads.region import Meeting, refiner_cues
from synground.scene import Candidates, Regions
from synground.training.examples import Example
from synground.training.features import Features
from synground.training.targets import HIT, claims, tightness

MIN_CHANCE = 0.002


def refiner_rows(regions: Regions, votes: Votes, example: Example, balance: Array) -> Features:
    """Boxes that would be reported for an object, with that object's.

    Boxes on anything else are left out, so the refiner cannot learn which things were labelled.
    """
    found = claims(regions.boxes, example, np.ones(len(regions.boxes)))
    near = np.flatnonzero(found.overlaps >= HIT)
    objects = found.nearest[near]
    classes = example.classes[objects]
    chances = sigmoid(votes.logits()[classes, near])
    kept = chances > MIN_CHANCE
    return {
        "cues": refiner_cues(regions)[near[kept]],
        "boxes": regions.boxes[near[kept]],
        "truth": example.boxes[objects[kept]],
        "weights": (np.sqrt(chances) * balance[classes])[kept],
    }


def mixer_rows(candidates: Candidates, meeting: Meeting, own: Array, example: Example) -> Features:
    """Pairs of boxes of which one is right. `own` (80,) has the set's class for the expert's."""
    boxes, classes = candidates.boxes[meeting.places], own[meeting.chances.argmax(axis=1)]
    confidence = meeting.chances.max(axis=1)
    first, second = (claims(part, example, confidence, classes) for part in (boxes, meeting.boxes))
    kept = np.maximum(first.overlaps, second.overlaps) >= HIT
    objects = np.where(first.overlaps > second.overlaps, first.nearest, second.nearest)[kept]
    return {
        "cues": meeting.cues[kept.repeat(4)],
        "boxes": boxes[kept],
        "others": meeting.boxes[kept],
        "truth": example.boxes[objects],
        "weights": confidence[kept],
    }


def scorer_rows(
    gathered: Pairs, boxes: Array, classes: Array, example: Example, balance: Array
) -> Features:
    """Pairs with their targets: one box for each object, the higher the tighter it fits.

    `classes` (S,) has the set's class for each sense.
    """
    asked = classes[gathered.senses]
    found = claims(boxes[gathered.places], example, gathered.strengths, asked)
    rows = {
        "cues": gathered.cues,
        "start": gathered.start[gathered.senses, gathered.places],
        "targets": found.chosen * (0.2 + 0.8 * np.asarray(tightness(found.overlaps))),
        "weights": balance[asked],
    }
    return {name: column[found.judged].astype(np.float32) for name, column in rows.items()}
