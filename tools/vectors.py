"""The default text towers behind a cache on disk, so that a second run takes seconds."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

import synground
from synground.runtime.cache import cache_root
from synground.runtime.wording import embed
from synground.text.understanding import Interpreter
from synground.training.wording import Embed, remembering


@contextmanager
def default_towers() -> Iterator[tuple[Interpreter, Embed]]:
    """The default model's text side, and a function that gives both towers' vectors."""
    interpreter = synground.load(device="cpu").engine.queries.interpreter
    file, memory = cache_root() / "phrase-vectors.npz", {}
    if file.exists():
        phrases, namers, proposers = np.load(file).values()
        memory.update(zip(phrases.tolist(), zip(namers, proposers, strict=True), strict=True))
    try:
        yield interpreter, remembering(partial(embed, interpreter.towers), memory)
    finally:
        if memory:
            np.savez(file, list(memory), *zip(*memory.values(), strict=True))
