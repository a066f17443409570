"""Each photo, whole and in closer crops, as the taught head sees it.

Nothing is mirrored or recoloured, since a class may depend on its direction or colour.
"""

from dataclasses import replace

import numpy as np

from synground.arrays import Array
from synground.boxes import box_area
from synground.heads.taught import Classes
from synground.training.examples import Example, Examples
from synground.training.features import FeatureCache, Features
from synground.training.frozen import WHOLE, Frozen, Window
from synground.training.trainer import Source

RECIPE = 1  # raise it with any change to `taught_inputs`
CROP_SIDES = (0.55, 0.9)
MIN_VISIBLE = 0.6  # an object that a crop cuts further is neither right nor wrong
View = tuple[Features, Example]


def crop_window(example: Example, view: int, seed: int) -> Window:
    """The whole photo for view 0; else a window that follows from the photo's labels and the seed."""
    if view == 0:
        return WHOLE
    random = np.random.default_rng([seed, view, *example.boxes[:2].view(np.uint32).ravel().tolist()])
    sides = (random.uniform(*CROP_SIDES) * random.uniform(0.87, 1.15, 2)).clip(max=1)
    corner = random.uniform(0, 1 - sides)
    left, top, right, bottom = np.hstack([corner, corner + sides]).round(4).clip(0, 1).tolist()
    return left, top, right, bottom


def within(example: Example, window: Window) -> Example:
    """The labels as shares of a window. What lies outside it is gone."""
    frame: Array = np.array(window, np.float32)
    shifted = (example.boxes - np.tile(frame[:2], 2)) / np.tile(frame[2:] - frame[:2], 2)
    boxes = shifted.clip(0, 1)
    visible = box_area(boxes) / box_area(shifted).clip(1e-12)
    kept, counted = visible > 0, example.counted & (visible >= MIN_VISIBLE)
    return replace(
        example, boxes=boxes[kept], classes=example.classes[kept], counted=counted[kept], masks=()
    )


class Views(Source[View]):
    """`count` views of every example. The frozen model's work on each is cached."""

    def __init__(
        self, frozen: Frozen, examples: Examples, classes: Classes, count: int, seed: int
    ) -> None:
        self._frozen, self._examples, self._classes = frozen, examples, classes
        self._count, self._seed = count, seed
        self._judge = frozen.judge(frozen.blueprint.heads)
        model = f"{RECIPE}\n{frozen.identity}\n{frozen.blueprint.identity()}"
        texts = [part.tobytes().hex() for part in classes.texts]
        self.identity = f"{model}\n{classes.phrases}\n{texts}"
        self._cache = FeatureCache("views", self.identity)

    def __len__(self) -> int:
        return len(self._examples) * self._count

    def load(self, number: int, random: object = None) -> View:
        view, place = divmod(number, len(self._examples))
        example = self._examples[place]
        window = crop_window(example, view, self._seed)

        def compute() -> Features:
            regions = self._frozen.regions_within(example, window)
            inputs = self._judge.taught_inputs(regions, self._judge.candidates(regions), self._classes)
            return inputs | {name: inputs[name].astype(np.float16) for name in ("looks", "votes")}

        return self._cache.get(example.path, compute, repr(window)), within(example, window)
