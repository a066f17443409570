"""Apply changes to a store, in small transactions of which each leaves a whole index."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from synground.errors import PhotoError
from synground.folders import Runner, map_photos
from synground.model import Model
from synground.progress import progress
from synground.scene import Scene, TowerScene
from synground.search.changes import Changes, digest_of
from synground.search.maker import tower_engine
from synground.search.packing import Unpacked, pack, unpack
from synground.search.segments import Segment, Space
from synground.search.store import File, Store

SAVE_SECONDS = 2.0  # the most work that a kill loses
REMOVALS = 1024  # in a transaction, during which readers wait
MIN_SEGMENT = 128  # fewer photos are searched one by one
FULL_SEGMENT = 4096
MIN_LIVE = 0.75  # the share of a segment's photos below which it is built again


@dataclass(frozen=True)
class Update:
    """What `Index.update` did, in photos.

    Attributes:
        added: Encoded at a new path.
        changed: Encoded again.
        moved: Found by their content at another path, and not encoded again.
        removed: Forgotten.
        unchanged: Left alone.
        skipped: Why each photo that cannot be read was left out.
    """

    added: int = 0
    changed: int = 0
    moved: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: tuple[str, ...] = ()

    def __str__(self) -> str:
        counts = vars(self) | {"skipped": len(self.skipped)}
        return ", ".join(f"{count} {what}" for what, count in counts.items())


def index_photo(model: Model, scene: Scene) -> tuple[File, bytes]:
    """The per-photo job, in this process or on a Ray worker."""
    assert isinstance(scene, TowerScene)
    assert scene.photo is not None
    assert scene.stamp is not None
    digest = digest_of(Path(scene.photo))
    file = File(scene.photo, scene.stamp, digest if scene.is_current() else b"")
    return file, pack(scene, tower_engine(model))


class Writer:
    """Changes a store. The caller holds the index's lock."""

    def __init__(self, store: Store, runner: Runner) -> None:
        self._store, self._runner = store, runner

    def apply(self, changes: Changes, on_error: Callable[[PhotoError], object] | None) -> Update:
        """Move, remove and encode."""
        store, known = self._store, self._store.files()
        moved = sum(file.path != known[id_].path for id_, file in changes.moved.items())
        with store.transaction():
            store.move(changes.moved)
        for start in range(0, len(changes.gone), REMOVALS):
            with store.transaction():
                for path in changes.gone[start : start + REMOVALS]:
                    store.remove(path)
        old = {file.path for id_, file in known.items() if id_ not in changes.moved}
        added, changed, skipped = 0, 0, []
        for photo, error in self._encode(changes.fresh):
            if error:
                skipped.append(str(error))
                if on_error:
                    on_error(error)
            else:
                changed += str(photo) in old
                added += str(photo) not in old
        self.arrange(is_last=True)
        unchanged = changes.unchanged + len(changes.moved) - moved
        return Update(added, changed, moved, len(changes.gone), unchanged, tuple(skipped))

    def _encode(self, photos: list[Path]) -> Iterator[tuple[Path, PhotoError | None]]:
        waiting: list[tuple[Path, tuple[File, bytes] | PhotoError]] = []
        saved = time.monotonic()
        with closing(map_photos(self._runner, photos, index_photo)) as outcomes:
            for photo, outcome in progress(outcomes, "Indexing", total=len(photos)):
                waiting.append((photo, outcome))
                yield photo, outcome if isinstance(outcome, PhotoError) else None
                if time.monotonic() - saved > SAVE_SECONDS:
                    self._save(waiting)
                    self.arrange()
                    waiting, saved = [], time.monotonic()
        self._save(waiting)

    def _save(self, outcomes: list[tuple[Path, tuple[File, bytes] | PhotoError]]) -> None:
        with self._store.transaction():
            for photo, outcome in outcomes:
                if not isinstance(outcome, PhotoError):
                    self._store.add(*outcome)
                elif photo.exists():  # what was indexed there is no longer what it shows
                    self._store.remove(str(photo))

    def arrange(self, *, is_last: bool = False) -> None:
        """Put photos into segments once there are enough, or at the last whatever is left.

        A new segment takes in those that are no larger, so there are few, and a photo is arranged
        only a few times.
        """
        store = self._store
        while True:
            segments, ids = store.segments(), store.members(None)[:FULL_SEGMENT]
            worn = [own for own in segments if own.live < MIN_LIVE * own.built]
            merged = worn[:1]
            ids += [id_ for own in merged for id_ in store.members(own.name)]
            if not merged and len(ids) < (1 if is_last and segments else MIN_SEGMENT):
                return
            for own in sorted(set(segments) - set(merged), key=lambda own: own.live):
                if own.live <= len(ids) and own.live + len(ids) <= FULL_SEGMENT * 1.5:
                    merged.append(own)
                    ids += store.members(own.name)
            is_small = len(merged) == len(segments) and len(ids) < MIN_SEGMENT
            data = b"" if is_small or not ids else self._segment(sorted(ids))
            with store.transaction():
                for own in merged:
                    store.remove_segment(own.name)
                if data:
                    store.add_segment(ids, data)
                elif is_small:
                    store.set("space", b"")

    def _segment(self, ids: list[int]) -> bytes:
        store = self._store
        if not store.setting("space"):
            router, first = tower_engine(self._runner).parts.router, self._photo(ids[0])
            space = Space.fit(router, with_namer=bool(first.candidates.namer))
            store.set("space", space.to_bytes())
        space = store.decoded(Space.from_bytes, store.setting("space"))
        return Segment.build(((id_, self._photo(id_)) for id_ in ids), space).to_bytes()

    def _photo(self, id_: int) -> Unpacked:
        return self._store.decoded(unpack, self._store.scene(id_))
