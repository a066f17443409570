"""Intervals from resampling photos. Matches are made once; a resample only weighs them."""

from typing import NamedTuple

import numpy as np

from synground.arrays import Array
from synground.evaluation.matching import IOU_75, RECALLS, ClassMatches, Matches, Outcome
from synground.progress import progress

LEVEL = 95
# Objects on only one or two photos are missing from more resamples, and the rest barely vary.
MIN_DEFINED = 0.91
CELLS = 1 << 20  # boxes times resamples that are in memory at once


class Estimate(NamedTuple):
    """A figure and its 95% interval. None where there is nothing to measure, or no interval."""

    value: float | None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, draws: Array, bounds: tuple[float, float] = (0, 100)) -> "Estimate":
        """From the figure itself followed by its resamples, (1 + B,).

        Resampling raises the AP of classes with few objects, so the percentile interval is moved
        to put the resamples' median on the figure.
        """
        value, resamples = float(draws[0]), draws[1:][np.isfinite(draws[1:])]
        if not np.isfinite(value):
            return cls(None)
        if len(resamples) <= MIN_DEFINED * (len(draws) - 1):
            return cls(value)
        low, median, high = np.percentile(resamples, [50 - LEVEL / 2, 50, 50 + LEVEL / 2])
        low, high = np.clip([value + low - median, value + high - median], *bounds).tolist()
        return cls(value, low, high)

    def __str__(self) -> str:
        return "-" if self.value is None else f"{self.value:z.1f}"

    def cells(self, name: str) -> dict[str, float | None]:
        """Its columns in a spreadsheet."""
        return {name: self.value, f"{name} low": self.low, f"{name} high": self.high}

    @property
    def interval(self) -> str:
        """The interval as text, or ""."""
        return "" if self.low is None else f"{self.low:z.1f} to {self.high:z.1f}"


def draw_weights(photos: int, resamples: int, seed: int) -> Array:
    """How often each resample holds each photo, (B, P)."""
    generator = np.random.default_rng(seed)
    weights = np.empty((resamples, photos), dtype=np.uint8)
    for row in weights:
        row[:] = np.bincount(generator.integers(photos, size=photos), minlength=photos)
    return weights


def resample(matches: Matches, weights: Array) -> dict[str, Array]:
    """Each metric's draws (K, 1 + B): the library's figure, then its resamples.

    AP, AP50 and AP75 are resampled; the other metrics are (K, 1).
    """
    draws = {name: values[:, None] for name, values in matches.metrics.items()}
    overlaps = {"AP50": slice(0, 1), "AP75": slice(IOU_75, IOU_75 + 1), "AP": slice(None)}
    overlaps = {name: span for name, span in overlaps.items() if name in draws}
    for name in overlaps:
        draws[name] = np.pad(draws[name], ((0, 0), (0, len(weights))), constant_values=np.nan)
    for position, own in progress(matches.classes.items(), "Resampling"):
        step = max(1, CELLS // max(len(own.photos), len(own.object_photos)))
        for start in range(0, len(weights), step):
            ap = weighted_ap(own, weights[start : start + step])
            for name, span in overlaps.items():
                draws[name][position, 1 + start : 1 + start + step] = ap[span].mean(axis=0)
    return draws


def weighted_ap(matches: ClassMatches, weights: Array) -> Array:
    """COCO's AP (T, B) if each photo were there `weights` (B, P) times; NaN without objects."""
    objects = weights.take(matches.object_photos, axis=1).sum(axis=1, dtype=np.int32)
    copies = weights.take(matches.photos, axis=1)
    ranked = copies.cumsum(axis=1, dtype=np.int32)
    ap = np.zeros((len(matches.outcomes), len(weights)))
    for row, outcomes in zip(ap, matches.outcomes, strict=True):
        # Precision peaks only at hits, so the many false boxes need no column of their own.
        hits, ignored = (
            np.flatnonzero(outcomes == kind) for kind in (Outcome.HIT, Outcome.IGNORED)
        )
        if not len(hits):
            continue
        right, shown = copies.take(hits, axis=1).cumsum(axis=1), ranked.take(hits, axis=1)
        if len(ignored):
            skipped = np.pad(copies.take(ignored, axis=1), ((0, 0), (1, 0))).cumsum(axis=1)
            shown = shown - skipped.take(np.searchsorted(ignored, hits), axis=1)
        precision = right / np.maximum(shown, 1)
        envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        reached = np.searchsorted(RECALLS, right / np.maximum(objects, 1)[:, None], side="right")
        row[:] = (envelope * np.diff(reached, axis=1, prepend=0)).sum(axis=1)
    return np.where(objects > 0, 100 * ap / len(RECALLS), np.nan)


def class_mean(draws: Array, classes: Array) -> Array:
    """The mean of draws (K, 1 + B) over those of some classes (K,) that have objects."""
    chosen = draws[classes]
    return ratio(np.nansum(chosen, axis=0), np.isfinite(chosen).sum(axis=0))


def ratio(part: Array, whole: Array) -> Array:
    """`part / whole`, and NaN where `whole` is 0."""
    return part / np.where(whole == 0, np.nan, whole)
