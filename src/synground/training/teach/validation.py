"""Figures on the held-out photos, from cached features."""

import numpy as np

from synground.datasets import Dataset
from synground.datasets.frames import from_upright, label_turn
from synground.evaluation import Evaluation, Predictions, evaluate
from synground.evaluation.inference import MIN_SCORE
from synground.evaluation.protocols import choose_protocol
from synground.heads.stored import Heads
from synground.results.assembly import assemble
from synground.scoring import DEFAULT_THRESHOLD, select
from synground.training.examples import Examples
from synground.training.frozen import Frozen


def validate(frozen: Frozen, heads: Heads, dataset: Dataset, examples: Examples) -> Evaluation:
    """What `evaluate` gives for the model with these heads. `examples` are those of the set."""
    judge, names = frozen.judge(heads), tuple(dataset.names)
    queries, limit = frozen.engine.queries.encode(names), choose_protocol(dataset).max_boxes
    parts = []
    for number, (sample, example) in enumerate(zip(dataset.samples, examples, strict=True)):
        scene = frozen.scene(example.path, judge)
        found = assemble(scene, select(scene, names, queries, judge, MIN_SCORE), {})[:limit]
        boxes = from_upright(found.boxes.astype(float), sample, label_turn(sample))
        classes = np.array([names.index(label) for label in found.labels], dtype=int)
        parts.append((np.full(len(found), number), classes, boxes, found.scores.astype(float)))
    predictions = Predictions(*map(np.concatenate, zip(*parts, strict=True)))
    return evaluate(dataset, predictions=predictions, threshold=DEFAULT_THRESHOLD, resamples=0)
