"""The mean and spread of a head's inputs, from a sample of the photos."""

from collections.abc import Callable, Iterator

import numpy as np

from synground.arrays import Array

SAMPLED = 100


def sampled(count: int) -> Iterator[int]:
    """Evenly spread positions among `count` examples."""
    return iter(np.unique(np.linspace(0, count - 1, SAMPLED).astype(int)).tolist())


def moments(count: int, rows: Callable[[int], Array]) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, (C,), over some examples' rows (N, C)."""
    total, sums, squares = 0, 0.0, 0.0
    for number in sampled(count):
        part = rows(number).astype(np.float64)
        total, sums, squares = total + len(part), sums + part.sum(0), squares + (part**2).sum(0)
    mean = np.divide(sums, max(total, 1))
    spread = np.sqrt(np.maximum(squares / max(total, 1) - mean**2, 0))
    return mean.astype(np.float32), spread.astype(np.float32)
