"""The region head: it refines the proposer's boxes, joins the expert's to them, and rescores."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from synground.arrays import Array, sigmoid
from synground.boxes import box_iou
from synground.heads.cues import (
    MIN_SIDE,
    Pairs,
    Votes,
    geometry,
    log_sides,
    pairs,
    soft_log,
    soft_logit,
)
from synground.heads.layers import Layers, mixed, moved, perceptron
from synground.scene import Candidates, Opinion, Regions

Scorer = Literal["open", "fast", "expert"]  # with both towers, the proposer alone, or all three
MIN_CONFIDENCE = 0.03
FAR = -3  # the correction of a pair that is not worth a closer look


@dataclass(frozen=True)
class Meeting:
    """E of the expert's detections, each with the candidate that stands for the same object.

    Attributes:
        places: The candidates' positions, all different, (E,).
        boxes: The expert's, (E, 4).
        chances: The expert's, (E, K).
        overlaps: Of each two boxes, (E,).
        cues: For the mixer, a row for each edge, (4 E, C).
    """

    places: Array
    boxes: Array
    chances: Array
    overlaps: Array
    cues: Array


def refiner_cues(regions: Regions) -> Array:
    """The refiner's inputs, (R, C + 10)."""
    return np.hstack([regions.features, geometry(regions.boxes)])


def meet(regions: Regions, candidates: Candidates, texts: tuple[Array, Array]) -> Meeting:
    """Pair detections with candidates, the surest first. `texts` are the expert's classes.

    One that overlaps no free candidate takes the least useful, whose box it then replaces.
    """
    assert regions.expert is not None
    assert candidates.quality is not None
    confidence = regions.expert.chances.max(axis=1)
    count = min((confidence > MIN_CONFIDENCE).sum(), len(candidates.boxes))
    order = np.argsort(-confidence, kind="stable")[:count]
    boxes, chances = regions.expert.boxes[order], regions.expert.chances[order]
    named, classes = np.unique(chances.argmax(axis=1), return_inverse=True)
    votes = Votes.of(candidates.proposer, candidates.namer, (texts[0][named], texts[1][named]))
    belief = sigmoid(votes.logits())[classes]
    overlaps = box_iou(boxes, candidates.boxes)
    fits = overlaps * (0.3 + np.sqrt(belief)) - 1e-4 * candidates.proposer.bank
    places = np.zeros(count, dtype=int)
    for number, row in enumerate(fits):
        places[number] = row.argmax()
        fits[:, places[number]] = -np.inf
    at, own = (np.arange(count), places), candidates.boxes[places]
    sides, outwards = log_sides(boxes), boxes - boxes[:, [2, 3, 0, 1]]
    of_boxes = [
        overlaps[at],
        soft_logit(confidence[order]),
        soft_log(belief[at]),
        candidates.quality[places],
        sides.mean(axis=1),
        (sides - log_sides(own)).mean(axis=1),
    ]
    gaps = (boxes - own) * np.sign(outwards) / np.abs(outwards).clip(MIN_SIDE)
    of_edges = [gaps.clip(-1, 1).ravel(), np.tile(sides, 2).ravel()]
    cues = np.stack([*(cue.repeat(4) for cue in of_boxes), *of_edges], axis=1, dtype=np.float32)
    return Meeting(places, boxes, chances, overlaps[at], cues)


@dataclass(frozen=True)
class RegionHead:
    """The trained layers.

    Attributes:
        layers: By name. The "refiner" gives four moves and the logit of how tightly the box fits;
            the "mixer" how far an edge leans to the expert's; each `Scorer` a correction.
        scales: For each scorer, the slope and bias that make its logits a probability's.
        expert_phrases: The concept that each of the expert's classes is; none without a mixer.
    """

    layers: dict[str, Layers]
    scales: dict[str, tuple[float, float]]
    expert_phrases: tuple[str, ...]

    def refine(self, regions: Regions) -> Candidates:
        """Better boxes, whatever is in them."""
        outputs = perceptron(self.layers["refiner"], refiner_cues(regions))
        boxes = moved(regions.boxes, outputs[:, :4])
        return Candidates(boxes, regions.proposer, regions.namer, outputs[:, 4])

    def consult(self, candidates: Candidates, meeting: Meeting) -> Candidates:
        """Add the expert's opinion."""
        places, count = meeting.places, len(candidates.boxes)
        leanings = perceptron(self.layers["mixer"], meeting.cues).reshape(-1, 4)
        boxes, overlaps = candidates.boxes.copy(), np.zeros(count, np.float32)
        joined = mixed(boxes[places], meeting.boxes, leanings)
        crossed = (joined[:, 2:] <= joined[:, :2]).any(axis=1, keepdims=True)
        boxes[places], overlaps[places] = np.where(crossed, meeting.boxes, joined), meeting.overlaps
        chances = np.zeros((meeting.chances.shape[1], count), np.float32)
        chances[:, places] = meeting.chances.T
        return replace(candidates, expert=Opinion(boxes, chances, overlaps))

    def logits(self, candidates: Candidates, votes: Votes, expert_classes: Array) -> Array:
        """Logits (S, R). `expert_classes` (S,) has the expert's class for a sense, or -1."""
        logits, known = np.empty_like(votes.proposer), expert_classes >= 0
        if known.any():
            gathered = pairs(candidates, votes[known], expert_classes[known])
            logits[known] = self.score("expert", gathered)
        if not known.all():
            scorer: Scorer = "fast" if votes.namer is None else "open"
            logits[~known] = self.score(scorer, pairs(candidates, votes[~known]))
        return logits

    def score(self, scorer: Scorer, gathered: Pairs) -> Array:
        """One scorer's logits, (S, R)."""
        corrections = np.full_like(gathered.start, FAR)
        at = gathered.senses, gathered.places
        corrections[at] = perceptron(self.layers[scorer], gathered.cues)[:, 0]
        slope, bias = self.scales[scorer]
        return slope * (gathered.start + corrections) + bias
