"""A scene and queries to probabilities, then to a result."""

from collections.abc import Sequence

import numpy as np

from synground.arrays import Array, log_sigmoid
from synground.boxes import suppress
from synground.errors import SyngroundError
from synground.results.found import Found
from synground.scene import Scene, contrast
from synground.text.understanding import Query

DEFAULT_THRESHOLD = 0.25
MAX_IOU = 0.5
# A rival colour or look-alike costs nothing while its logit is at most this much higher.
COLOUR_SLACK = 1.5
OPPOSITE_SLACK = 0.5
# Logistic weights of the cues, then the bias; benchmarks/calibrate.py fits them.
WEIGHTS_WITH_NAMER = (1.6, -1.32, 2.06, 1.17, 0.37, 6.24)
WEIGHTS_WITHOUT_NAMER = (1.7, -0.76, 1.1, 1.33, 6.33)


def check_threshold(threshold: float | None) -> float:
    """The threshold to use. Raises unless it is None or a number from 0 to 1."""
    if threshold is None:
        return DEFAULT_THRESHOLD
    if not isinstance(threshold, int | float | np.number) or not 0 <= threshold <= 1:
        raise SyngroundError(f"threshold must be a number from 0 to 1, not {threshold!r}")
    return float(threshold)


def cues(scene: Scene, queries: Sequence[Query]) -> list[Array]:
    """Log-probabilities that broadcast to (S, R), with a row for every sense of every query.

    In order: the proposer's confidence; its best confidence for that query anywhere in the photo,
    which evens out words that it scores high or low throughout; its confidence that the box is any
    concept; and each tower's odds of the query against the bank.
    """
    logits = scene.proposer.logits(np.concatenate([query.proposer for query in queries]))
    best, bank = logits.max(axis=1, keepdims=True, initial=-100), scene.proposer.bank
    margins = [logits, best, bank, logits - bank]
    if scene.namer is not None:
        texts = np.concatenate([query.namer for query in queries])
        margins.append(scene.namer.logits(texts) - scene.namer.bank)
    return [log_sigmoid(margin) for margin in margins]


def probabilities(scene: Scene, queries: Sequence[Query]) -> Array:
    """The chance (Q, R) that each box is what each query names.

    A word takes its best-fitting sense, and a paraphrase the weighted mean of what it may mean.
    """
    *weights, bias = WEIGHTS_WITHOUT_NAMER if scene.namer is None else WEIGHTS_WITH_NAMER
    logits = np.add(bias, sum(map(np.multiply, weights, cues(scene, queries))))
    first_senses = np.cumsum([0, *(len(query.namer) for query in queries[:-1])])
    chances = np.exp(log_sigmoid(np.maximum.reduceat(logits, first_senses)))
    for row, first, query in zip(chances, first_senses, queries, strict=True):
        if query.weights is not None:
            senses = np.exp(log_sigmoid(logits[first : first + len(query.weights)]))
            row[:] = query.join(senses.T)
        if query.colours:
            row *= _discount(scene.colours[:, query.colours].max(axis=1) + COLOUR_SLACK)
        if query.contrasts:
            row *= _discount(
                contrast(scene.namer, scene.proposer, *query.contrasts).min(axis=0) + OPPOSITE_SLACK
            )
    return chances


def _discount(log_odds: Array) -> Array:
    """What a box keeps of its score, given its log-odds against a rival colour or look-alike."""
    return np.exp(np.minimum(log_odds, 0))


def select(
    scene: Scene, texts: tuple[str, ...], queries: Sequence[Query], threshold: float
) -> Found:
    """The boxes that reach the threshold and overlap no better box of the same query."""
    scores = probabilities(scene, queries)
    rows, columns = suppress(scene.boxes, scores, threshold, MAX_IOU)
    return Found(
        scene.boxes[columns],
        scores[rows, columns],
        np.array(texts, dtype=object)[rows],
        texts,
        scene.width,
        scene.height,
        scene.photo,
        readings={text: query.reading for text, query in zip(texts, queries, strict=True)},
        _backdrop=scene.backdrop,
    )
