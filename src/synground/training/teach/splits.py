"""Which photos a run is measured on."""

from pathlib import Path

from synground.datasets import Dataset, list_splits
from synground.datasets.layouts import is_validation
from synground.training.examples import read_training_set

VALIDATION_SHARE = 0.15


def read_validation(
    path: Path, training: Dataset, choice: str | None = None, images: Path | None = None
) -> Dataset | float:
    """The split or the share that was chosen; else the set's validation split, or a usual share.

    A test split is never used unasked.
    """
    if choice is None:
        others = [name for name in list_splits(path) if name != training.split]
        usual = [name for name in others if is_validation(name)]
        if len(usual) != 1 or training.split is None:
            return VALIDATION_SHARE
        [choice] = usual
    elif choice.replace(".", "", 1).isdecimal() and choice not in list_splits(path):
        return float(choice)
    return read_training_set(path, split=choice, images=images)
