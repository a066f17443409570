"""Validation photos that training has not seen, not even as a copy."""

import logging
from collections import defaultdict
from dataclasses import replace

import numpy as np

from synground.datasets import Dataset
from synground.errors import DataError
from synground.training.duplicates import Marks

logger = logging.getLogger(__name__)


def hold_out(dataset: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset | None]:
    """Divide a set into a training part and a validation part, with copies on one side.

    Every class with objects keeps some for training. Validation gets `share` of the photos, and
    more, up to half, if it takes that to give it the classes that can be spared.

    Returns:
        Both parts. If `share` is 0 or no photo with objects can be spared, the set and None.
    """
    if not 0 <= share < 1:
        raise DataError(f"the validation share must be from 0 to below 1, not {share}")
    if share == 0:
        return dataset, None
    roots, groups = np.unique(Marks.of(dataset).groups(), return_inverse=True)
    groups = np.random.default_rng(seed).permutation(len(roots))[groups]  # numbered in drawn order
    classes: list[tuple[int, ...]] = [()] * len(roots)
    for group, sample in zip(groups, dataset.samples, strict=True):
        classes[group] = tuple({*classes[group], *sample.classes[sample.counted].tolist()})
    target = max(1, round(share * len(dataset)))
    chosen = _choose(np.bincount(groups).tolist(), classes, target, max(target, len(dataset) // 2))
    if not chosen:
        return dataset, None
    held = np.isin(groups, list(chosen))
    return dataset.take(np.flatnonzero(~held)), dataset.take(np.flatnonzero(held))


def _choose(sizes: list[int], classes: list[tuple[int, ...]], target: int, most: int) -> set[int]:
    """Groups for validation: one for each class, the rarest first, then any up to the target."""
    holders = defaultdict(list)
    for group, own in enumerate(classes):
        for category in own:
            holders[category].append(group)
    in_training = {category: len(groups) for category, groups in holders.items()}
    chosen, total = set[int](), 0

    def fits(group: int, room: int) -> bool:
        return total + sizes[group] <= room and all(in_training[c] > 1 for c in classes[group])

    def move(group: int) -> None:
        nonlocal total
        chosen.add(group)
        total += sizes[group]
        for category in classes[group]:
            in_training[category] -= 1

    for category, groups in sorted(holders.items(), key=lambda entry: (len(entry[1]), entry[0])):
        if in_training[category] == len(groups) and (able := [g for g in groups if fits(g, most)]):
            move(min(able, key=lambda group: max(total + sizes[group], target)))
    for group in range(len(sizes)) if chosen else ():
        if group not in chosen and fits(group, target):
            move(group)
    return chosen


def without_copies(validation: Dataset, train: Dataset) -> Dataset | None:
    """A validation set less its photos that have a copy in training; None if all have one.

    They are counted in its notes, and logged.
    """
    copied = Marks.of(validation).copied_from(Marks.of(train))
    if not copied.any():
        return validation
    note = (
        f"Validation photos left out as copies of training photos: {copied.sum()} of "
        f"{len(copied)}, such as {validation.samples[int(copied.argmax())].name}."
    )
    logger.warning("%s", note)
    if copied.all():
        return None
    return replace(validation.take(np.flatnonzero(~copied)), notes=(*validation.notes, note))
