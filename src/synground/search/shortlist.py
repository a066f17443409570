"""Which photos are worth running `find` on. These estimates only order photos; none is reported."""

from collections.abc import Sequence

import numpy as np

from synground.arrays import Array, sigmoid
from synground.engines.towers import TowerEngine
from synground.grounding.reasoner import PRESENT
from synground.grounding.relations import ramp
from synground.grounding.requests import Request, Sought
from synground.search.packing import tags_of
from synground.search.segments import Segment, Space
from synground.text.understanding import Query

MAX_SCANS = 4  # senses of one query; Faiss scans for this many in one pass
MIN_HITS, HITS_A_PHOTO = 1024, 8  # regions asked of a segment
SOFTNESS = 0.7  # the towers' logits are surer than the heads'
DENIED_COST = 0.5


class Estimator:
    """Estimates each photo's best score for queries.

    Args:
        engine: Reads the queries.
        space: The segments'.
        segments: They hold N photos together.
        count: About how many photos are wanted.
    """

    def __init__(
        self, engine: TowerEngine, space: Space, segments: Sequence[Segment], count: int
    ) -> None:
        self._engine, self._space, self._segments = engine, space, segments
        self._hits = max(MIN_HITS, HITS_A_PHOTO * count)
        self._size = sum(len(segment.ids) for segment in segments)

    def chances(self, text: str) -> Array:
        """For a query of `find`, (N,)."""
        if request := self._engine.requests.query(text):
            return self._request(request)
        return self._query(text, self._engine.queries.encode((text,))[0])

    def _request(self, request: Request) -> Array:
        """Only `find` can tell how things stand to each other, but they must all be there."""
        chances = self._thing(request.things[request.subject])
        denied = {link.second for link in request.links if link.negated}
        for link in request.links:
            other = request.things[link.second]
            if link.first in denied:
                denied.add(link.second)
            elif other.noun:
                own = self._thing(other)
                chances *= 1 - DENIED_COST * own if link.negated else ramp(own, 0, 2 * PRESENT)
        return chances

    def _thing(self, sought: Sought) -> Array:
        terms = [term for term in (sought.noun, sought.description) if term]
        rows = [self._query(term.text, term.query) for term in terms]
        return np.max(rows, axis=0) if rows else np.ones(self._size, np.float32)

    def _query(self, text: str, query: Query) -> Array:
        """A sense is looked up by its tag; where no photo has that, regions are scanned for it."""
        taught = self._engine.judge.meant(text, query)
        tags = [tags_of(own or [name]) for own, name in zip(taught, query.phrases, strict=True)]
        vectors = self._space.senses(query.namer, query.proposer, query.colours)
        concepts, parts = tags_of(query.concepts), []
        for segment in self._segments:
            chances, untagged = np.zeros(len(segment.ids), np.float32), []
            for sense, own in enumerate(tags):
                entries = [found for tag in own if (found := segment.tagged(tag))]
                for places, logits in entries:
                    _join(chances, places, sigmoid(logits), query, sense)
                if not entries:
                    untagged.append(sense)
            if scanned := _likeliest(segment, untagged, concepts, query):
                table = sigmoid(SOFTNESS * segment.scan(vectors[scanned], self._hits))
                for sense, row in zip(scanned, table, strict=True):
                    _join(chances, slice(None), row, query, sense)
            parts.append(chances)
        return np.concatenate(parts)


def _join(chances: Array, places: Array | slice, own: Array, query: Query, sense: int) -> None:
    """`Query.join`, one sense at a time."""
    if query.weights is None:
        chances[places] = np.maximum(chances[places], own)
    else:
        chances[places] += query.weights[sense] * own


def _likeliest(segment: Segment, senses: list[int], concepts: Array, query: Query) -> list[int]:
    """Of the many senses of "brown animal": its own, and the kinds that the photos show most."""
    if len(senses) <= MAX_SCANS:
        return senses

    def promise(sense: int) -> float:
        if query.weights is not None:
            return float(query.weights[sense])
        found = segment.tagged(concepts[sense])
        return np.inf if sense == 0 else float(sigmoid(found[1]).sum()) if found else 0

    return sorted(senses, key=promise, reverse=True)[:MAX_SCANS]
