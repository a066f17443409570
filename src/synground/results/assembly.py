"""Each text's boxes in a scene, joined into one result."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from synground.arrays import Array
from synground.results.found import Found
from synground.scene import Scene
from synground.text.readings import Reading


class Answer(NamedTuple):
    """xyxy shares (N, 4) and their scores (N,)."""

    boxes: Array
    scores: Array

    def reaching(self, threshold: float) -> "Answer":
        """Those with at least this score."""
        return Answer(self.boxes[self.scores >= threshold], self.scores[self.scores >= threshold])


def assemble(scene: Scene, answers: Mapping[str, Answer], readings: Mapping[str, Reading]) -> Found:
    """Best first; of equal scores, the earlier text's first."""
    boxes, scores = (
        np.concatenate(part, dtype=np.float32) for part in zip(*answers.values(), strict=True)
    )
    labels = np.repeat(np.array([*answers], object), [len(own) for own, _ in answers.values()])
    order = np.argsort(-scores, kind="stable")
    return Found(
        scene.in_pixels(boxes[order]),
        scores[order],
        labels[order],
        tuple(answers),
        scene.width,
        scene.height,
        scene.photo,
        readings=readings,
        _backdrop=scene.backdrop,
    )
