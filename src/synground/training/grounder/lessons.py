"""Each photo's sentences as the network's inputs, computed once and kept on disk."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synground.arrays import Array
from synground.boxes import box_iou
from synground.datasets.sentences import Sentence
from synground.engines.towers import TowerEngine
from synground.errors import QueryError, TrainingError
from synground.grounding.cues import CUES_VERSION, network_inputs
from synground.grounding.reasoner import Reasoner
from synground.heads.grounder import Inputs
from synground.scene import TowerScene
from synground.training.features import FeatureCache, Features
from synground.training.trainer import Source

logger = logging.getLogger(__name__)
NEAR = 0.4  # the IoU from which an object can be taught as the answer


class Lesson(NamedTuple):
    """What one sentence or phrase shows the network, and the xyxy shares (T, 4) that it means."""

    inputs: Inputs
    truth: Array


class Lessons(Source[list[Lesson]]):
    """An example is a photo, with all its lessons.

    Args:
        sentences: By photo.
        identity: Changes with what the engine makes of photos and words.
    """

    def __init__(self, sentences: Mapping[Path, Sequence[Sentence]], identity: str) -> None:
        self._cache = FeatureCache("grounding", f"{CUES_VERSION}\n{identity}")
        self.photos = list(sentences)
        self.variants = [_digest(own) for own in sentences.values()]

    def __len__(self) -> int:
        return len(self.photos)

    def is_ready(self, number: int) -> bool:
        """Whether a photo's lessons are in the cache."""
        return self._cache.read(self.photos[number], self.variants[number]) is not None

    def prepare(
        self, number: int, engine: TowerEngine, scene: TowerScene, sentences: Sequence[Sentence]
    ) -> None:
        """Put a photo's lessons in the cache."""
        lessons = [lesson for own in sentences for lesson in lessons_of(engine, scene, own)]
        arrays: Features = {"count": np.array([len(lessons)])}
        for at, (inputs, truth) in enumerate(lessons):
            arrays |= {f"{at}.{name}": value for name, value in inputs._asdict().items()}
            arrays[f"{at}.truth"] = truth
        self._cache.write(self.photos[number], arrays, self.variants[number])

    def load(self, number: int, random: np.random.Generator) -> list[Lesson]:
        if (arrays := self._cache.read(self.photos[number], self.variants[number])) is None:
            raise TrainingError(f"{self._cache.folder} was cleared during the run: start it again")
        return [
            Lesson(
                Inputs(*(arrays[f"{at}.{name}"] for name in Inputs._fields)), arrays[f"{at}.truth"]
            )
            for at in range(arrays["count"][0])
        ]


def lessons_of(engine: TowerEngine, scene: TowerScene, sentence: Sentence) -> Iterator[Lesson]:
    """One for each target that is among the objects which its words bring up."""
    try:
        if sentence.is_caption:
            spans = [target.span for target in sentence.targets if target.span]
            request, numbers = engine.requests.caption(sentence.text, spans)
        else:
            request = engine.requests.sentence(sentence.text)
            numbers = [request.subject]
    except QueryError as error:
        logger.warning("Left out: %s", error)
        return
    reasoner = Reasoner(scene, request, engine.judge)
    for target, number in zip(sentence.targets, numbers, strict=True):
        truth = (target.boxes / ((scene.width, scene.height) * 2)).astype(np.float32)
        if not len(truth):
            continue
        case = reasoner.case(number)
        if (near := (box_iou(truth, case.objects.boxes) >= NEAR).any(axis=1)).any():
            yield Lesson(network_inputs(reasoner, number, case), truth[near])


def _digest(sentences: Sequence[Sentence]) -> str:
    parts = [(s.text, [(t.span, t.boxes.tolist()) for t in s.targets]) for s in sentences]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
