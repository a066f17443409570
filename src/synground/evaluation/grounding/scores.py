"""From answers to figures, with intervals from resampling the photos."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from synground.arrays import Array
from synground.evaluation.bootstrap import Estimate, ratio
from synground.evaluation.grounding.answers import IOU, Answer, hits, overlaps
from synground.evaluation.grounding.questions import SIZES, Case, Question
from synground.evaluation.roles import BASE, NOVEL

RANKS = (1, 5, 10)
ACCURACY = ("Acc50",)
RECALLS = tuple(f"R@{rank} {protocol}" for protocol in ("any", "merged") for rank in RANKS)
DIVISIONS = ("group", "split", "caption", "type", "kind", "size", "classes")
CLASS = "class"


class Figures(NamedTuple):
    """Percentages by name, over so many expressions or phrases."""

    cases: int
    figures: dict[str, Estimate]


class Scores:
    """A row of outcomes for each case, and the parts of the test that each row belongs to."""

    def __init__(self, metrics: Sequence[str], threshold: float, weights: Array) -> None:
        self._metrics, self._threshold = metrics, threshold
        self._weights = np.vstack([np.ones(weights.shape[1], weights.dtype), weights])
        self._photos: list[int] = []
        self._outcomes: dict[str, list[bool]] = defaultdict(list)
        self._parts: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))

    def add(self, photo: int, question: Question, case: Case, answer: Answer) -> bool:
        """Enter a case, and say whether its best box is right."""
        outcomes = dict(zip(self._metrics, _ranked(case, answer), strict=False))
        outcomes |= {
            "answered": bool(answer.boxes) and answer.score >= self._threshold,
            "ambiguous": answer.ambiguous,
            "swapped": bool(case.synonym),
            "reworded": hits(answer.reworded, case.boxes),
            "noticed": answer.unprompted is not None,
            "unprompted": hits(answer.unprompted or [], case.boxes),
        }
        for name, outcome in outcomes.items():
            self._outcomes[name].append(outcome)
        for division, part in _parts(question, case):
            if part:
                self._parts[division][part].append(len(self._photos))
        self._photos.append(photo)
        return outcomes[self._metrics[0]]

    def tally(self) -> "Tally":
        """The rows so far, ready for figures."""
        outcomes = {name: np.array(values) for name, values in self._outcomes.items()}
        return Tally(self._metrics, np.array(self._photos), outcomes, self._parts, self._weights)


def _ranked(case: Case, answer: Answer) -> Iterator[bool]:
    """The outcomes of `RECALLS`, of which the first is also Acc50's."""
    merged = np.hstack([case.boxes[:, :2].min(axis=0), case.boxes[:, 2:].max(axis=0)])
    for truth in (case.boxes, merged[None]):
        right = overlaps(answer.boxes, truth) >= IOU
        yield from (bool(right[:rank].any()) for rank in RANKS)


def _parts(question: Question, case: Case) -> Iterator[tuple[str, str]]:
    sentence = question.sentence
    yield "group", sentence.group
    yield "split", sentence.split and f"{sentence.group} {sentence.split}".strip()
    if sentence.is_caption:
        has_novel = any(other.role == NOVEL for other in question.cases)
        yield "caption", f"{BASE}+{NOVEL}" if has_novel else BASE
    yield from (("type", name) for name in case.types)
    yield from {"kind": sentence.kind, "size": case.size, "classes": case.role}.items()
    yield CLASS, case.name


class Tally(NamedTuple):
    """N cases on P photos.

    Attributes:
        metrics: `ACCURACY` or `RECALLS`.
        photos: Each case's, (N,).
        outcomes: Bool (N,), by name.
        parts: The rows of each part of each division.
        weights: How often the test itself, then each resample, holds each photo, (1 + B, P).
    """

    metrics: Sequence[str]
    photos: Array
    outcomes: Mapping[str, Array]
    parts: Mapping[str, Mapping[str, list[int]]]
    weights: Array

    def figures(self, rows: Sequence[int] | None = None) -> Figures:
        """The benchmark's figures of some cases, by default all."""
        return self._means({name: self.outcomes[name] for name in self.metrics}, rows)

    def divided(self, division: str) -> dict[str, Figures]:
        """The figures of each part, in alphabetical order or by size."""
        parts = self.parts.get(division, {})
        order = sorted(parts, key=SIZES.index if division == "size" else str.casefold)
        return {part: self.figures(parts[part]) for part in order}

    def at_threshold(self) -> dict[str, Estimate]:
        """How often the model would answer, how often rightly, and how often with a doubt."""
        answered, best = self.outcomes["answered"], self.metrics[0]
        of_answers = {f"{best} of those": self.outcomes[best]}
        of_answers["ambiguous of those"] = self.outcomes["ambiguous"]
        share = self._means({"answered": answered}).figures
        return share | self._means(of_answers, np.flatnonzero(answered)).figures

    def synonyms(self) -> Figures:
        """The leading figure of the cases that have a synonym, before and after; and the cost."""
        before, after = self.outcomes[self.metrics[0]], self.outcomes["reworded"]
        columns = {"as written": before, "with synonyms": after, "cost": 1.0 * before - after}
        return self._means(columns, np.flatnonzero(self.outcomes["swapped"]))

    def end_to_end(self) -> dict[str, Estimate]:
        """The share of the set's phrases that the model picks by itself, and then boxes rightly."""
        names = {"phrases found": "noticed", self.metrics[0]: "unprompted"}
        return self._means({name: self.outcomes[key] for name, key in names.items()}).figures

    def _means(
        self, columns: Mapping[str, Array], rows: Sequence[int] | Array | None = None
    ) -> Figures:
        chosen = np.arange(len(self.photos)) if rows is None else np.asarray(rows, dtype=int)
        photos, places = np.unique(self.photos[chosen], return_inverse=True)
        weights = self.weights[:, photos].astype(np.float32)  # counts, so the sums are exact

        def total(values: Array | None = None) -> Array:
            sums = np.bincount(places, values, len(photos))
            return (weights @ sums.astype(np.float32)).astype(float)

        counts = total()
        means = {name: ratio(100 * total(own[chosen]), counts) for name, own in columns.items()}
        return Figures(
            len(chosen),
            {
                name: Estimate.of(draws, (0 if columns[name].dtype == bool else -100, 100))
                for name, draws in means.items()
            },
        )
