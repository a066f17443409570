"""Phrases through the two text towers."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from synground.arrays import Array, unit
from synground.errors import QueryError
from synground.runtime.base import Runtime, Shapes

PROMPT = "a photo of a {}."
PROPOSER_TOKENIZER = "proposer_tokenizer.json"
NAMER_TOKENIZER = "namer_tokenizer.model"


class TextTowers:
    """Tokenises and embeds phrases. Nothing is ever cut to fit.

    Args:
        runtime: Runs the towers.
        shapes: Their token limits.
        folder: Holds both tokenizers.
    """

    def __init__(self, runtime: Runtime, shapes: Shapes, folder: Path) -> None:
        self._runtime = runtime
        self._shapes = shapes
        self._folder = folder

    @cached_property
    def _proposer_tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._folder / PROPOSER_TOKENIZER))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "<|endoftext|>" in a query is only text
        return tokenizer

    @cached_property
    def _namer_tokenizer(self) -> Any:
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_proto=(self._folder / NAMER_TOKENIZER).read_bytes())

    def fits(self, phrase: str) -> bool:
        """Whether the namer can read all of a phrase."""
        ids = self._namer_tokenizer.encode(PROMPT.format(phrase), add_eos=True)
        return len(ids) <= self._shapes.namer_tokens

    def namer_tokens(self, phrase: str) -> list[int]:
        """The namer's padded input. Raises `QueryError` if the phrase does not fit."""
        tokenizer, limit = self._namer_tokenizer, self._shapes.namer_tokens
        ids: list[int] = tokenizer.encode(PROMPT.format(phrase), add_eos=True)
        if len(ids) > limit:
            room = limit - len(tokenizer.encode(PROMPT.format("x"), add_eos=True)) + 1
            raise QueryError(
                f"the query {phrase[:40]!r}... is too long: {len(ids) - limit + room} tokens, "
                f"and the limit is {room} (about as many words)"
            )
        return ids + [tokenizer.pad_id()] * (limit - len(ids))

    def namer_vectors(self, phrases: Sequence[str]) -> Array:
        """Unit vectors, (N, D)."""
        ids = np.array([self.namer_tokens(phrase) for phrase in phrases], dtype=np.int64)
        return self._runtime.run("namer_text", ids)[0]

    def proposer_vectors(self, phrases: Sequence[str]) -> list[Array | None]:
        """A unit vector (D,) for each phrase, or None where it is too long for the proposer.

        The proposer was trained on both bare and prompted names, and their mean scores best.
        """
        by_length: dict[int, list[tuple[int, list[int]]]] = defaultdict(list)
        for number, phrase in enumerate(phrases):
            for text in (phrase, PROMPT.format(phrase)):
                ids = self._proposer_tokenizer.encode(text).ids
                if len(ids) <= self._shapes.proposer_tokens:
                    by_length[len(ids)].append((number, ids))
        sums: dict[int, Array] = {}
        for group in by_length.values():
            batch = np.array([ids for _, ids in group], dtype=np.int64)
            vectors = self._runtime.run("proposer_text", batch)[0]
            for (number, _), vector in zip(group, vectors, strict=True):
                sums[number] = sums.get(number, 0) + vector
        return [unit(sums[number]) if number in sums else None for number in range(len(phrases))]
