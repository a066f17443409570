"""Sequences of records that stay on disk, so that a set of any size takes little memory."""

import filecmp
import hashlib
import json
import os
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, TypeVar, overload

import numpy as np
from msgspec import msgpack

from synground.arrays import Array
from synground.errors import DataError
from synground.runtime.cache import cache_root

T = TypeVar("T")
KEEP_SECONDS = 30 * 86400  # every run writes its files anew, so old ones serve none
ARRAY, PATH, SCALAR = range(3)


def store_folder() -> Path:
    """Where labels are kept while they are in use."""
    return cache_root().absolute() / "labels"


@contextmanager
def database(file: Path | None = None) -> Iterator[sqlite3.Connection]:
    """An SQLite file, by default a temporary one that not even a kill leaves behind."""
    try:
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(file or "", timeout=600)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            yield connection
    except (OSError, sqlite3.Error) as error:
        place = f"{file} (SYNGROUND_CACHE moves it)" if file else "the temporary folder"
        raise DataError(f"cannot keep labels in {place}: {error}") from error


@dataclass(frozen=True, eq=False)
class Stored(Sequence[T]):
    """Dataclass records in an SQLite file. Pickling it copies the file's name and `rows` alone."""

    kind: type[T]
    file: Path
    rows: range | Array

    @classmethod
    def write(cls, kind: type[T], records: Iterable[T]) -> Self:
        """Store records in a file named by its content, which processes may write at once."""
        folder, digest, count = store_folder(), hashlib.sha256(), 0
        for old in folder.glob("*"):
            with suppress(OSError):
                if time.time() - old.stat().st_mtime > KEEP_SECONDS:
                    old.unlink()
        draft = folder / f"{uuid.uuid4().hex}.partial"
        try:
            with database(draft) as connection:
                connection.execute("PRAGMA journal_mode = OFF")
                connection.execute("CREATE TABLE records (row INTEGER PRIMARY KEY, content)")
                for content in map(_encode, records):
                    connection.execute("INSERT INTO records VALUES (?, ?)", (count, content))
                    digest.update(content)
                    count += 1
                connection.commit()
            file = folder / f"{digest.hexdigest()[:32]}.sqlite"
            if file.exists() and filecmp.cmp(draft, file, shallow=False):
                file.touch()  # another process may have it open
            else:
                draft.replace(file)
                _open.cache_clear()
        finally:
            with suppress(OSError):
                draft.unlink()
        return cls(kind, file, range(count))

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> T | Self:
        if isinstance(index, slice):
            return replace(self, rows=self.rows[index])
        query = "SELECT content FROM records WHERE row = ?", (int(self.rows[index]),)
        try:
            [(content,)] = _open(self.file, os.getpid()).execute(*query)
        except sqlite3.Error as error:
            raise DataError(f"cannot read {self.file} ({error}): run the command again") from error
        values = _DECODER.decode(content)
        return self.kind(*(tuple(value) if isinstance(value, list) else value for value in values))

    def take(self, positions: Sequence[int] | Array) -> Self:
        """Some of the records, in the order given, from the same file."""
        return replace(self, rows=np.asarray(self.rows)[np.asarray(positions, dtype=int)])


@lru_cache(maxsize=4)
def _open(file: Path, process: int) -> sqlite3.Connection:
    """A connection for each process, as one must not cross a fork."""
    address = f"{file.as_uri()}?mode=ro&immutable=1"
    return sqlite3.connect(address, uri=True, check_same_thread=False)


def _encode(record: Any) -> bytes:
    return msgpack.encode([_pack(value) for value in vars(record).values()])


def _pack(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return msgpack.Ext(ARRAY, msgpack.encode([value.dtype.str, value.shape, value.tobytes()]))
    if isinstance(value, Path):
        return msgpack.Ext(PATH, os.fsencode(value))
    if isinstance(value, int | str):  # MessagePack lacks long ids, and names that are not UTF-8
        return msgpack.Ext(SCALAR, json.dumps(value).encode())
    return value


def _unpack(code: int, content: memoryview) -> Any:
    if code == ARRAY:
        dtype, shape, values = msgpack.decode(content)
        return np.frombuffer(values, dtype).reshape(shape).copy()
    return Path(os.fsdecode(bytes(content))) if code == PATH else json.loads(bytes(content))


_DECODER = msgpack.Decoder(ext_hook=_unpack)
