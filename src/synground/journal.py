"""Finished photos on disk, so that a killed run resumes."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from synground.errors import SyngroundError
from synground.runtime.cache import cache_root

logger = logging.getLogger(__name__)
VERSION = 1


class Journal:
    """Bytes by key. An entry is written whole or not at all."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB)")

    def __contains__(self, key: str) -> bool:
        query = self._database.execute("SELECT 1 FROM entries WHERE key = ?", (key,))
        return query.fetchone() is not None

    def __getitem__(self, key: str) -> bytes:
        query = self._database.execute("SELECT value FROM entries WHERE key = ?", (key,))
        return query.fetchone()[0]

    def __setitem__(self, key: str, value: bytes) -> None:
        self._database.execute("REPLACE INTO entries VALUES (?, ?)", (key, value))

    def clear(self) -> None:
        """Forget every entry."""
        self._database.execute("DELETE FROM entries")


@contextmanager
def open_journal(job: object, folder: str = "evaluations") -> Iterator[Journal]:
    """The journal of a job, which any JSON value describes. It is deleted if the block succeeds.

    `folder` is its place in the cache.
    """
    name = hashlib.sha256(json.dumps([VERSION, job]).encode()).hexdigest()[:16]
    path = cache_root() / folder / f"{name}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        try:
            with closing(sqlite3.connect(path, isolation_level=None)) as database:
                yield Journal(database)
        except sqlite3.Error as error:
            raise SyngroundError(f"cannot keep progress in {path} ({error}): delete it") from error
        path.unlink()


def report_resuming(done: int, total: int) -> None:
    """Tell the user that a journal was found."""
    logger.info("Resuming: %d of %d photos are done", done, total)


def photo_key(photo: Path) -> str:
    """A photo's key in a journal, which changes with its file."""
    stat = photo.stat()
    return json.dumps([str(photo.resolve()), stat.st_size, stat.st_mtime_ns])
