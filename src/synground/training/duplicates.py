"""Find near-duplicate photos among many, in nearly linear time."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from synground.arrays import Array
from synground.datasets import Dataset
from synground.photos.fingerprints import MAX_DISTANCE
from synground.training.checks import check_photo, inspected

BITS = 256
EXACT_PAIRS = 1_000_000  # up to here, every photo is compared with every other
MISS = 0.001  # beyond, the chance of missing a pair that is just within MAX_DISTANCE
RIVALS = 8  # how many photos of a bucket a round looks at; a video's frames may all share one
ROBOFLOW = re.compile(r"([^/\\]+)\.rf\.[0-9a-z]+\.\w+$", re.IGNORECASE)


@dataclass(frozen=True)
class Marks:
    """What shows N photos to be copies.

    Attributes:
        fingerprints: Each one's `turned_fingerprints`, uint64 (N, 8, 4).
        sources: The photo that Roboflow made each from, by `name_jpg.rf.HASH.jpg`; else None.
    """

    fingerprints: Array
    sources: list[str | None]

    @classmethod
    def of(cls, dataset: Dataset) -> "Marks":
        """Raises if a photo cannot be used."""
        fingerprints, sources = bytearray(), []
        for sample, facts in inspected(dataset, "Looking for copies"):
            fingerprints += check_photo(sample, facts)[0].fingerprints
            match = ROBOFLOW.search(sample.name)
            sources.append(match[1] if match else None)
        return cls(np.frombuffer(fingerprints, np.uint64).reshape(-1, 8, 4), sources)

    def groups(self) -> Array:
        """For each photo, the first one that a chain of copies links it to, (N,)."""
        roots = np.arange(len(self.sources))
        for first, second in self._pairs(self):
            while (apart := roots[first] != roots[second]).any():
                ends = roots[first[apart]], roots[second[apart]]
                np.minimum.at(roots, np.maximum(*ends), np.minimum(*ends))
                while (roots != roots[roots]).any():
                    roots = roots[roots]
        return roots

    def copied_from(self, known: "Marks") -> Array:
        """Which photos have a copy among the known ones, bool (N,)."""
        copied = np.zeros(len(self.sources), dtype=bool)
        for own, _ in self._pairs(known):
            copied[own] = True
        return copied

    def _pairs(self, known: "Marks") -> Iterator[tuple[Array, Array]]:
        """Batches of positions: of photos here, and of their copies among the known ones."""
        places = {source: number for number, source in enumerate(known.sources) if source}
        named = [(n, places[source]) for n, source in enumerate(self.sources) if source in places]
        own, other = np.array(named, dtype=int).reshape(-1, 2).T
        yield own, other
        views, upright = self.fingerprints.reshape(-1, 4), known.fingerprints[:, 0].copy()
        for own, other in _candidates(views, upright):
            differences = np.bitwise_count(views.take(own, 0) ^ upright.take(other, 0))
            near = np.einsum("ij->i", differences, dtype=np.uint16) <= MAX_DISTANCE
            yield own[near] // 8, other[near]


def _candidates(views: Array, known: Array) -> Iterator[tuple[Array, Array]]:
    """Rows of (M, 4) and (N, 4) worth comparing: those that agree on some randomly chosen bits.

    This is bit sampling (Indyk and Motwani, 1998). With log2(N) bits, a row meets about one
    stranger in a round, and the rounds needed grow as the fourth root of N.
    """
    if len(views) // 8 * len(known) <= EXACT_PAIRS:
        rows = np.arange(len(views))
        yield from ((rows, np.full(len(rows), number)) for number in range(len(known)))
        return
    bits = math.ceil(math.log2(len(known) + 1)) + 1
    agreement = math.comb(BITS - MAX_DISTANCE, bits) / math.comb(BITS, bits)
    random = np.random.default_rng(0)
    for _ in range(math.ceil(math.log(MISS) / math.log1p(-agreement))):
        chosen = np.packbits(random.permutation(BITS) < bits).view(np.uint64)
        mixer = random.integers(2**64, size=4, dtype=np.uint64) | np.uint64(1)
        wanted, held = (_buckets(rows, chosen, mixer, bits + 1) for rows in (views, known))
        order = random.permutation(len(known))  # so that each round meets other rivals
        order = order[held[order].argsort()]
        sizes = np.bincount(held, minlength=2 ** (bits + 1))
        starts, rows = sizes.cumsum() - sizes, np.arange(len(views))
        for rival in range(RIVALS):
            rows = rows[sizes[wanted[rows]] > rival]
            yield rows, order[starts[wanted[rows]] + rival]


def _buckets(rows: Array, chosen: Array, mixer: Array, bits: int) -> Array:
    """A hash of each row's chosen bits, below 2**bits."""
    return ((rows & chosen) @ mixer >> np.uint64(64 - bits)).astype(int)
