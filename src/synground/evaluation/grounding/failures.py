"""Why the best box missed: OV-VG's three kinds of failure, and two more."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synground.boxes import box_area, box_intersection, box_iou
from synground.datasets import Sentence
from synground.evaluation.grounding.answers import Answer, hits, overlaps
from synground.evaluation.grounding.questions import Case, spans_of
from synground.lexicon.index import Lexicon

KINDS = ("unknown word", "tiny target", "look-alike", "loose box", "other")
LOOSE_IOU, LOOSE_INSIDE = 0.25, 0.8


class Miss(NamedTuple):
    """An expression or phrase whose best box is wrong.

    Attributes:
        phrase: The words that were to be found; for an expression, all of `text`.
        targets: The true boxes.
        box: The answer; None if there was none.
    """

    photo: Path
    text: str
    phrase: str
    targets: list[list[float]]
    box: tuple[float, ...] | None
    score: float
    iou: float

    @classmethod
    def of(cls, sentence: Sentence, case: Case, answer: Answer) -> "Miss":
        """Record a case that was missed."""
        phrase = sentence.text[slice(*spans_of(sentence)[case.place])]
        box = tuple(round(edge, 2) for edge in answer.boxes[0]) if answer.boxes else None
        iou = round(float(overlaps(answer.boxes[:1], case.boxes).sum()), 3)
        targets, score = case.boxes.round(2).tolist(), round(answer.score, 4)
        return cls(sentence.photo, sentence.text, phrase, targets, box, score, iou)


def failure_kind(case: Case, answer: Answer, others: Sequence[Case], lexicon: Lexicon) -> str:
    """The first of `KINDS` that fits, surest evidence first. `others` are the photo's cases."""
    best = answer.boxes[:1]
    if case.name and any(other.name == case.name and hits(best, other.boxes) for other in others):
        return "look-alike"
    if best:
        box = np.array(best)
        apart = [other for other in answer.alike if not hits([other], box)]
        if len(apart) < len(answer.alike) and hits(apart, case.boxes):
            return "look-alike"
        smaller = np.minimum(box_area(box), box_area(case.boxes))
        nested = box_intersection(box, case.boxes) >= LOOSE_INSIDE * smaller
        if (nested & (box_iou(box, case.boxes) >= LOOSE_IOU)).any():
            return "loose box"
    if case.size == "small":
        return "tiny target"
    return "unknown word" if case.head and not lexicon.knows(case.head) else "other"
