"""A scene and queries to probabilities, then to a result."""

from collections.abc import Sequence

import numpy as np

from synground.arrays import Array, log_sigmoid
from synground.boxes import suppress
from synground.errors import SyngroundError
from synground.results.found import Found
from synground.scene import Scene
from synground.text.queries import Query

DEFAULT_THRESHOLD = 0.3
MAX_IOU = 0.5
# Logistic weights of the cues, then the bias; tools/calibrate.py fits them.
WEIGHTS_WITH_NAMER = (1.3, 0.13, 0.26, 2.5)
WEIGHTS_WITHOUT_NAMER = (1.3, 0.26, 2.5)


def check_threshold(threshold: float | None) -> float:
    """The threshold to use. Raises unless it is None or a number from 0 to 1."""
    if threshold is None:
        return DEFAULT_THRESHOLD
    if not isinstance(threshold, int | float | np.number) or not 0 <= threshold <= 1:
        raise SyngroundError(f"threshold must be a number from 0 to 1, not {threshold!r}")
    return float(threshold)


def cues(scene: Scene, queries: Sequence[Query]) -> list[Array]:
    """Log-probabilities (S, R), with a row for every sense of every query.

    They are the proposer's confidence, and each tower's odds of the query against the bank.
    """
    logits = scene.proposer.logits(np.concatenate([query.proposer for query in queries]))
    margins = [logits, logits - scene.proposer.bank]
    if scene.namer is not None:
        texts = np.concatenate([query.namer for query in queries])
        margins.append(scene.namer.logits(texts) - scene.namer.bank)
    return [log_sigmoid(margin) for margin in margins]


def probabilities(scene: Scene, queries: Sequence[Query]) -> Array:
    """The chance (Q, R) that each box is what each query names, in its best-fitting sense."""
    *weights, bias = WEIGHTS_WITHOUT_NAMER if scene.namer is None else WEIGHTS_WITH_NAMER
    logits = np.float32(bias) + sum(map(np.multiply, weights, cues(scene, queries)))
    first_senses = np.cumsum([0, *(len(query.namer) for query in queries[:-1])])
    return np.exp(log_sigmoid(np.maximum.reduceat(logits, first_senses)))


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
        _backdrop=scene.backdrop,
    )
