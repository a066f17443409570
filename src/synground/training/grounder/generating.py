"""Expressions written by rule, about a photo's labelled boxes and the model's confident finds."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from synground.arrays import Array
from synground.datasets.describing import describe
from synground.datasets.sentences import Sentence, Target
from synground.engines.towers import TowerEngine
from synground.scene import TowerScene
from synground.training.examples import Example

PER_SOURCE = 3  # expressions about a photo's labels, and as many about the finds
CONFIDENT, POSSIBLE = 0.45, 0.25  # a class with a find between these may not be found whole
# What is looked for beside the labels. None is a class of the OV-VG benchmark.
OTHER_NAMES = tuple(
    "window door wall tree fence picture shelf rug box face hand hair arm leg flower leaf rock "
    "bush cloud roof stairs building paper can jar lid".split()
)


def generate(
    engine: TowerEngine, scene: TowerScene, example: Example, names: Sequence[str], seed: int
) -> Iterator[Sentence]:
    """A few expressions of each source, which single an object out by its place or a relation."""
    random = np.random.default_rng(seed)
    whole = ~np.isin(example.classes, example.classes[~example.counted])
    labelled = [names[number] for number in example.classes[whole]]
    yield from _some(example.path, scene.in_pixels(example.boxes[whole]), labelled, random)
    found = engine.find(scene, OTHER_NAMES, POSSIBLE)
    found = found[~np.isin(found.labels, found.labels[found.scores < CONFIDENT])]
    yield from _some(example.path, found.boxes, list(found.labels), random)


def _some(
    photo: Path, boxes: Array, names: list[str], random: np.random.Generator
) -> Iterator[Sentence]:
    expressions = [own for own in describe(boxes, names, random) if own.kind != "name"]
    for number in random.permutation(len(expressions))[:PER_SOURCE]:
        text, row, kind, _ = expressions[number]
        target = Target(boxes[row, None], category=names[row])
        yield Sentence(photo, text, (target,), generated=True, kind=kind)
