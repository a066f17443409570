"""A scene and queries to probabilities, then to a result."""

from collections.abc import Sequence

import numpy as np

from synground.arrays import Array
from synground.boxes import suppress
from synground.errors import SyngroundError
from synground.heads.judge import Judge
from synground.results.assembly import Answer
from synground.scene import OPEN, Candidates, TowerScene, contrast
from synground.text.understanding import Query, Vectors

DEFAULT_THRESHOLD = 0.25
MAX_IOU = 0.5
MIN_AGREEMENT = 0.6  # of the expert's overlap with a box, and of its confidence
# A rival colour or look-alike costs nothing while its logit is at most this much higher.
COLOUR_SLACK = 1.5
OPPOSITE_SLACK = 0.5


def check_threshold(threshold: float | None) -> float:
    """The threshold to use. Raises unless it is None or a number from 0 to 1."""
    if threshold is None:
        return DEFAULT_THRESHOLD
    if not isinstance(threshold, int | float | np.number) or not 0 <= threshold <= 1:
        raise SyngroundError(f"threshold must be a number from 0 to 1, not {threshold!r}")
    return float(threshold)


def probabilities(
    scene: TowerScene, texts: Sequence[str], queries: Sequence[Query], judge: Judge
) -> tuple[Array, Array]:
    """Each candidate's chance (Q, R) of being what a query names, and its set of boxes (Q, R)."""
    chances, sets = kind_chances(scene, texts, queries, judge)
    for row, text, query in zip(chances, texts, queries, strict=True):
        # A taught class's labels say what its name means.
        if (query.colours or query.contrasts) and not judge.is_named(text):
            for odds in rival_odds(scene, query.colours, query.contrasts):
                row *= discount(odds)
    return chances, sets


def kind_chances(
    scene: TowerScene, texts: Sequence[str], queries: Sequence[Query], judge: Judge
) -> tuple[Array, Array]:
    """`probabilities`, before colours and look-alikes are checked.

    A word takes its best-fitting sense, and a paraphrase the weighted mean of what it may mean.
    The box is that of the sense that adds most.
    """
    of_senses, sources = judge.chances(scene.candidates, texts, queries)
    firsts = np.cumsum([0, *(len(query.namer) for query in queries[:-1])])
    chances = of_senses[firsts]
    sets = np.repeat(sources[firsts, None].astype(np.int8), chances.shape[1], axis=1)
    for row, own_sets, first, query in zip(chances, sets, firsts, queries, strict=True):
        if len(query.namer) > 1:
            senses = of_senses[first : first + len(query.namer)].T
            row[:] = query.join(senses)
            shares = senses if query.weights is None else senses * query.weights
            own_sets[:] = sources[first + shares.argmax(axis=1)]
    return chances, sets


def rival_odds(
    scene: TowerScene, colours: tuple[int, ...], contrasts: Vectors | None
) -> tuple[Array, Array]:
    """Each candidate's log-odds (R,) against other colours, and against look-alikes; else 0."""
    candidates = scene.candidates
    colour = likeness = np.zeros(len(candidates.boxes), np.float32)
    if colours:
        colour = scene.colours[:, colours].max(axis=1) + COLOUR_SLACK
    if contrasts:
        odds = contrast(candidates.namer, candidates.proposer, *contrasts)
        likeness = odds.min(axis=0) + OPPOSITE_SLACK
    return colour, likeness


def discount(log_odds: Array) -> Array:
    """What a box keeps of its score, given its log-odds against a rival colour or look-alike."""
    return np.exp(np.minimum(log_odds, 0))


def reported_boxes(candidates: Candidates) -> Array:
    """`box_sets`, but an object that the expert agrees on has one box for "person" and "woman"."""
    sets, expert = candidates.box_sets(), candidates.expert
    if expert:
        agreed = (expert.overlaps >= MIN_AGREEMENT) & (expert.chances.max(axis=0) >= MIN_AGREEMENT)
        sets[OPEN, agreed] = expert.boxes[agreed]
    return sets


def select(
    scene: TowerScene,
    texts: tuple[str, ...],
    queries: Sequence[Query],
    judge: Judge,
    threshold: float,
) -> dict[str, Answer]:
    """The boxes that reach the threshold and overlap no better box of the same query."""
    chances, sets = probabilities(scene, texts, queries, judge)
    used = np.flatnonzero(np.bincount(sets.ravel(), minlength=1) + (not sets.size))
    boxes = reported_boxes(scene.candidates)[used].reshape(-1, 4)
    scores = np.hstack([np.where(sets == number, chances, -1) for number in used])
    scores[:, (boxes[:, 2:] <= boxes[:, :2]).any(axis=1)] = -1
    rows, columns = suppress(scene.in_pixels(boxes), scores, threshold, MAX_IOU)
    order = np.argsort(rows, kind="stable")
    each = np.split(columns[order], np.searchsorted(rows[order], np.arange(1, len(texts))))
    return {
        t: Answer(boxes[own], row[own]) for t, row, own in zip(texts, scores, each, strict=True)
    }
