"""What is lost when classes are asked for in other words."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from synground.arrays import Array
from synground.boxes import box_iou
from synground.evaluation.bootstrap import Estimate, class_mean, ratio
from synground.evaluation.predictions import Predictions

SAME_IOU = 0.9


@dataclass(frozen=True, eq=False)
class Column:
    """One column of wordings, tried on K classes.

    Attributes:
        wordings: By class position; the other classes kept their names.
        ap50: Draws as `bootstrap.resample` gives them, (K, 1 + B).
        same: How many boxes at the threshold both the name and the wording give, (K,).
        either: How many at least one of them gives, (K,).
    """

    wordings: dict[int, str]
    ap50: Array
    same: Array
    either: Array


class Change(NamedTuple):
    """Wordings against the names of the same classes. All figures are in percent."""

    classes: int
    names_ap50: Estimate
    ap50: Estimate
    loss: Estimate  # as a share of the names' AP50
    same_boxes: Estimate


@dataclass(frozen=True)
class Substitution:
    """The changes for one group of classes.

    Attributes:
        columns: Each column's, over the group's classes that have objects and a wording in it.
        mean: The mean of the columns.
        worst_column: The column with the greatest loss.
        worst_per_class: With every class under the wording that suits it least.
    """

    columns: dict[str, Change]
    mean: Change
    worst_column: str
    worst_per_class: Change

    def rows(self) -> list[tuple[str, Change]]:
        """The lines of a table."""
        summary = [
            ("mean", self.mean),
            (f"worst ({self.worst_column})", self.columns[self.worst_column]),
            ("worst per class", self.worst_per_class),
        ]
        return [*self.columns.items(), *(summary if len(self.columns) > 1 else ())]


def count_same(first: Predictions, second: Predictions, classes: int) -> tuple[Array, Array]:
    """For each class, the boxes that both hold (at `SAME_IOU`) and that either holds, each (K,)."""
    groups: dict[tuple[int, int], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, boxes in enumerate((first, second)):
        for row, key in enumerate(zip(boxes.photos.tolist(), boxes.classes.tolist(), strict=True)):
            groups[key][side].append(row)
    same, either = np.zeros((2, classes), dtype=int)
    for (_, position), (left, right) in groups.items():
        close = box_iou(first.boxes[left], second.boxes[right]) >= SAME_IOU
        shared = min(close.any(axis=0).sum(), close.any(axis=1).sum())
        same[position] += shared
        either[position] += len(left) + len(right) - shared
    return same, either


def compare(
    names_ap50: Array, columns: Mapping[str, Column], chosen: Mapping[str, Array]
) -> Substitution | None:
    """Compare draws (K, 1 + B) under the names with each column's, on its `chosen` classes (K,).

    Both come from the same resamples, so a loss's interval is paired. None if no class counts.
    """
    has_objects, positions = np.isfinite(names_ap50[:, 0]), np.arange(len(names_ap50))
    counted = {
        name: mask
        for name, column in columns.items()
        if (mask := chosen[name] & has_objects & np.isin(positions, list(column.wordings))).any()
    }
    if not counted:
        return None
    tried, masks = [columns[name] for name in counted], np.array(list(counted.values()))
    before = np.array([class_mean(names_ap50, mask) for mask in masks])
    after = np.array([class_mean(c.ap50, mask) for c, mask in zip(tried, masks, strict=True)])
    same, either = np.array([c.same for c in tried]), np.array([c.either for c in tried])

    def change(classes: Array, old: Array, new: Array, cells: Array) -> Change:
        """`cells` (C, K) marks the columns and classes whose boxes are compared."""
        return Change(
            int(classes.sum()),
            Estimate.of(old),
            Estimate.of(new),
            Estimate.of(100 * ratio(old - new, old), (-np.inf, 100)),
            Estimate.of(100 * ratio(same[cells].sum(keepdims=True), either[cells].sum())),
        )

    rows = np.arange(len(tried))[:, None]
    changes = {
        name: change(masks[n], before[n], after[n], masks & (rows == n))
        for n, name in enumerate(counted)
    }
    anywhere, draws = np.logical_or.reduce(masks), np.array([column.ap50 for column in tried])
    weakest = np.where(masks, draws[:, :, 0], np.inf).argmin(axis=0)
    lowest = np.fmin.reduce(np.where(masks[:, :, None], draws, np.nan))
    return Substitution(
        changes,
        change(anywhere, before.mean(axis=0), after.mean(axis=0), masks),
        max(changes, key=lambda name: changes[name].loss.value or 0),
        change(
            anywhere,
            class_mean(names_ap50, anywhere),
            class_mean(lowest, anywhere),
            masks & (rows == weakest),
        ),
    )
