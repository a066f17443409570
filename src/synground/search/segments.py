"""Some thousand photos, arranged so that one pass estimates how well each answers a query."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from synground.arrays import Array, log_sigmoid, one_thread, product
from synground.heads.cues import WEIGHTS_WITH_NAMER, WEIGHTS_WITHOUT_NAMER
from synground.photos.colours import COLOURS
from synground.scoring import COLOUR_SLACK
from synground.search.packing import Unpacked
from synground.text.routing import Router

REGIONS = 32  # of a photo, in the vector store
DIRECTIONS = 256
CODE_BITS = 4  # for each pair of numbers, as Faiss's fast scan needs
COLOUR_WEIGHT = 2.0
LOWEST_COLOUR = -3.0
QUALITY_WEIGHT = 2.0
LOWEST_OFFSET = -25.0


@dataclass(frozen=True)
class Space:
    """Where a region's vector times a sense's is about the towers' joint logit.

    Below its peak that logit is linear in both towers' text vectors, and texts vary along few
    directions. The mean text's share goes into an offset, and a region's colours are appended.

    Attributes:
        mean: Of the anchor phrases, the proposer's space first, (D,).
        directions: Their main directions as int8, (D, P).
        steps: The size of 1 in each, (P,).
        spreads: The phrases' standard deviation along each, (P,).
    """

    mean: Array
    directions: Array
    steps: Array
    spreads: Array

    @classmethod
    def fit(cls, router: Router, *, with_namer: bool) -> Self:
        """From the text side alone, so that it suits any photos."""
        texts = np.hstack([router.proposer, router.namer][: 1 + with_namer])
        mean = texts.mean(axis=0)
        variances, directions = np.linalg.eigh(product((texts - mean).T, texts - mean))
        order = np.arange(-1, -1 - min(DIRECTIONS, len(mean) // 2 * 2), -1)
        # Two numbers share a code. Beside a faint direction, a strong one gets most of its bits.
        order = np.stack([order, order[::-1]], axis=1).ravel()[: len(order)]
        directions = directions[:, order]
        steps = np.abs(directions).max(axis=0) / 127
        spreads = np.sqrt(variances[order].clip(1e-9) / len(texts))
        return cls(mean, (directions / steps).round().astype(np.int8), steps, spreads)

    def to_bytes(self) -> bytes:
        """For `from_bytes`."""
        return _write(**{own.name: getattr(self, own.name) for own in fields(self)})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The inverse of `to_bytes`."""
        return cls(**_read(data))

    @cached_property
    def _basis(self) -> Array:
        return self.directions * self.steps

    def regions(self, photo: Unpacked) -> Array:
        """The vectors (R, V) of a photo's likeliest regions."""
        own = photo.candidates
        weights = WEIGHTS_WITH_NAMER if own.namer else WEIGHTS_WITHOUT_NAMER
        confidence, best, anything, odds = weights[:4]
        gain, bank = confidence + best + odds, own.proposer.bank
        parts = [gain * own.proposer.vectors[:REGIONS]]
        offsets = gain * own.proposer.offsets + anything * log_sigmoid(bank) - odds * bank
        if own.namer:
            parts.append(weights[4] * own.namer.vectors[:REGIONS])
            offsets += weights[4] * (own.namer.offsets - own.namer.bank)
        if own.quality is not None:
            offsets += QUALITY_WEIGHT * log_sigmoid(own.quality)
        vectors = np.hstack(parts)
        offsets = offsets[:REGIONS] + weights[-1] + vectors @ self.mean
        whole, nothing = offsets.clip(LOWEST_OFFSET).round(), np.zeros_like(offsets)
        # Sixteen levels are too few for the offset, so it has two codes.
        split = np.stack([whole, nothing, (offsets - whole).clip(-1), nothing], axis=1)
        colours = COLOUR_WEIGHT * (photo.colours[:REGIONS] + COLOUR_SLACK).clip(LOWEST_COLOUR, 0)
        columns = [vectors @ self._basis * self.spreads, split, colours]
        return np.hstack([*columns, nothing[:, None]][: 3 + len(COLOURS) % 2], dtype=np.float32)

    def senses(self, namer: Array, proposer: Array, colours: tuple[int, ...]) -> Array:
        """The vectors (S, V) of senses (S, Dn) and (S, Dp), which ask for any of some colours."""
        texts = np.hstack([proposer, namer])[:, : len(self.mean)] - self.mean
        rest = np.zeros((len(texts), 4 + len(COLOURS) + len(COLOURS) % 2))
        rest[:, [0, 2]] = 1
        if len(colours) == 1:  # the best of several is not linear; the text vectors hint at them
            rest[:, 4 + colours[0]] = 1
        return np.hstack([product(texts, self._basis) / self.spreads, rest], dtype=np.float32)


@dataclass(frozen=True)
class Segment:
    """N photos. It never changes once it is built.

    Attributes:
        ids: The photos', (N,).
        tags: Every tag that a photo has, sorted, (T,).
        starts: Where each tag's entries begin, and where the last one's end, (T + 1,).
        places: Each entry's photo, as a position in `ids`, (E,).
        logits: Each entry's, (E,).
        owners: Each region's photo, likewise, (R,).
        vectors: A Faiss index of the regions.
    """

    ids: Array
    tags: Array
    starts: Array
    places: Array
    logits: Array
    owners: Array
    vectors: Any

    @classmethod
    def build(cls, photos: Iterable[tuple[int, Unpacked]], space: Space) -> Self:
        """From at most 65,536 photos with their ids."""
        with one_thread():
            rows = [(id_, own.tags, own.tag_logits, space.regions(own)) for id_, own in photos]
        ids, tags, logits, regions = zip(*rows, strict=True)
        numbers = np.arange(len(ids), dtype=np.uint16)
        places, owners = (numbers.repeat(list(map(len, part))) for part in (tags, regions))
        entries, vectors = np.concatenate(tags), np.concatenate(regions)
        order = np.argsort(entries, kind="stable")
        distinct, starts = np.unique(entries[order], return_index=True)
        size = vectors.shape[1]
        with _faiss() as faiss:
            store = faiss.IndexPQFastScan(size, size // 2, CODE_BITS, faiss.METRIC_INNER_PRODUCT)
            store.pq.cp.min_points_per_centroid = 1  # or it warns of a small segment
            store.train(np.resize(vectors, (max(len(vectors), 2**CODE_BITS), size)))
            store.add(vectors)
        values = np.concatenate(logits, dtype=np.float16)[order]
        ends = np.append(starts, len(entries))
        return cls(np.array(ids), distinct, ends, places[order], values, owners, store)

    def to_bytes(self) -> bytes:
        """For `from_bytes`."""
        with _faiss() as faiss:
            return _write(**vars(self) | {"vectors": faiss.serialize_index(self.vectors)})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The inverse of `to_bytes`."""
        arrays = _read(data)
        with _faiss() as faiss:
            return cls(**arrays | {"vectors": faiss.deserialize_index(arrays["vectors"])})

    def tagged(self, tag: int) -> tuple[Array, Array] | None:
        """The positions (K,) and logits (K,) of the photos with a tag; None if there are none."""
        at = self.tags.searchsorted(tag)
        if at == len(self.tags) or self.tags[at] != tag:
            return None
        entries = slice(self.starts[at], self.starts[at + 1])
        return self.places[entries], self.logits[entries].astype(np.float32)

    def scan(self, senses: Array, count: int) -> Array:
        """Each photo's best logit (S, N) for vectors (S, V) of the `Space`.

        A photo with none of a sense's `count` best regions gets the logit of the last of those.
        """
        with _faiss():
            logits, regions = self.vectors.search(senses, min(count, len(self.owners)))
        table = np.empty((len(senses), len(self.ids)), np.float32)
        for row, own, found in zip(table, logits, regions, strict=True):
            own, found = own[found >= 0], found[found >= 0]
            row[:] = own.min(initial=0)
            np.maximum.at(row, self.owners[found], own)
        return table


@contextmanager
def _faiss() -> Iterator[Any]:
    """The library, on one thread: its workers would keep spinning beside the model's."""
    import faiss

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(threads)


def _write(**arrays: Any) -> bytes:
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def _read(data: bytes) -> dict[str, Any]:
    """Checks each array's checksum, before Faiss trusts one."""
    with np.load(io.BytesIO(data)) as arrays:
        return dict(arrays)
