"""What a user would see at one threshold: hits, false boxes and missed objects."""

from dataclasses import dataclass

import numpy as np

from synground.arrays import Array
from synground.datasets import Dataset
from synground.evaluation.bootstrap import Estimate, ratio
from synground.evaluation.matching import Matches, Outcome
from synground.evaluation.predictions import Predictions
from synground.evaluation.protocols import Protocol


@dataclass(frozen=True, eq=False)
class Mistakes:
    """The outcome at IoU 0.5 of the boxes that reach a threshold.

    Attributes:
        threshold: The lowest score shown.
        hits: The boxes that found an object.
        false: Those that did not.
        missed: For each photo, a mask of the objects that no box found.
    """

    threshold: float
    hits: Predictions
    false: Predictions
    missed: list[Array]

    def rates(self) -> dict[str, Estimate]:
        """Precision, recall and F1 over all classes together, in percent."""
        hits, shown = len(self.hits), len(self.hits) + len(self.false)
        objects = hits + sum(int(mask.sum()) for mask in self.missed)
        wholes = {"precision": shown, "recall": objects, "F1": (shown + objects) / 2}
        return {
            name: Estimate.of(ratio(np.array([100 * hits]), np.array(whole)))
            for name, whole in wholes.items()
        }


def mistakes_at(
    threshold: float,
    dataset: Dataset,
    predictions: Predictions,
    matches: Matches,
    protocol: Protocol,
) -> Mistakes:
    """Sort the boxes and objects by what became of them."""
    shown, scored = predictions.scores >= threshold, protocol.groups["all"]
    missed = [
        sample.counted & scored[sample.classes] & (found_at < threshold)
        for sample, found_at in zip(dataset.samples, matches.found_at, strict=True)
    ]
    hits, false = (
        predictions[shown & (matches.outcomes == o)] for o in (Outcome.HIT, Outcome.FALSE)
    )
    return Mistakes(threshold, hits, false, missed)


def best_threshold(predictions: Predictions, matches: Matches) -> float:
    """The score at which F1 is highest; 0 without boxes."""
    judged = matches.outcomes != Outcome.IGNORED
    scores, hit = predictions.scores[judged], matches.outcomes[judged] == Outcome.HIT
    if not len(scores):
        return 0.0
    levels, level = np.unique(-scores, return_inverse=True)
    objects = sum(len(own.object_photos) for own in matches.classes.values())
    f1 = np.bincount(level, hit).cumsum() / (np.bincount(level).cumsum() + objects)
    return float(-levels[f1.argmax()])
