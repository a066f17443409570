"""Answer queries from a store: shortlist photos, then run the engine's own `find` on them."""

import threading
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from synground.engines.towers import TowerEngine
from synground.scene import TowerScene
from synground.search.packing import unpack
from synground.search.segments import Segment, Space
from synground.search.shortlist import Estimator
from synground.search.store import Store

READS = 256  # photos in a transaction, during which a writer waits
USUAL_TOP = 10
# Shortlists for that many results. `find` takes longer for each sense, and more so for a relation.
PLAIN, BROAD, RELATED = 64, 28, 24
FEW_SENSES = 8
MAX_WIDENING = 3  # for several queries


class Searcher:
    """Keeps a store's segments in memory between searches. Threads may share it."""

    def __init__(self) -> None:
        self._segments: dict[str, Segment] = {}
        self._space: Space | None = None
        self._lock = threading.Lock()

    def shortlist(
        self, store: Store, engine: TowerEngine, texts: tuple[str, ...], count: int
    ) -> list[int]:
        """The ids of the likeliest photos, and of all in no segment. Call it in a transaction."""
        listed, loose = store.segments(), store.members(None)
        if not listed:
            return loose
        with self._lock:
            if self._space is None or self._segments.keys() != {own.name for own in listed}:
                self._space = store.decoded(Space.from_bytes, store.setting("space"))
                self._segments = {
                    name: self._segments.get(name)
                    or store.decoded(Segment.from_bytes, store.segment(name))
                    for name, _, _ in listed
                }
            space, segments = self._space, list(self._segments.values())
        estimator = Estimator(engine, space, segments, count)
        chances = np.max([estimator.chances(text) for text in texts], axis=0)
        enough = count + sum(own.built - own.live for own in listed)
        best = np.argpartition(-chances, min(enough, len(chances) - 1))[:enough]
        ids = np.concatenate([own.ids for own in segments])[best]
        ranked = ids[np.lexsort((ids, -chances[best]))].tolist()
        return loose + list(islice(filter(store.file_of, ranked), count))


def usual_shortlist(engine: TowerEngine, texts: tuple[str, ...], top: int) -> int:
    """On how many photos to run `find`."""
    requests = [engine.requests.query(text) for text in texts]
    plain = tuple(text for text, request in zip(texts, requests, strict=True) if not request)
    is_broad = any(len(query.namer) > FEW_SENSES for query in engine.queries.encode(plain))
    is_related = any(request and request.links for request in requests)
    usual = RELATED if is_related else BROAD if is_broad else PLAIN
    return round(usual * max(top, USUAL_TOP) / USUAL_TOP * min(len(texts), MAX_WIDENING))


def read_scenes(store: Store, ids: list[int], weights: str) -> Iterator[TowerScene]:
    """Those of the photos that are still indexed, for an engine with these `weights`."""
    for start in range(0, len(ids), READS):
        with store.transaction(writing=False):
            rows = [(store.file_of(id_), store.scene(id_)) for id_ in ids[start : start + READS]]
        for file, data in rows:
            if file:
                own, path = store.decoded(unpack, data), file.path
                where = own.width, own.height, path, Path(path)
                yield TowerScene(*where, weights, file.stamp, own.candidates, own.colours)
