"""Text as Grounding DINO's input."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from synground.arrays import Array
from synground.errors import QueryError

logger = logging.getLogger(__name__)
Span = tuple[int, int]
UNKNOWN = "[UNK]"


class Prompt(NamedTuple):
    """A text's token ids (L,), and which of them each of its P phrases has, bool (P, L)."""

    ids: Array
    named: Array


class Prompter:
    """Tokenises texts, and cuts none.

    Args:
        tokenizer: Taken over.
        limit: The most tokens that the network reads.
    """

    def __init__(self, tokenizer: Tokenizer, limit: int) -> None:
        self.tokenizer, self._limit = tokenizer, limit
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a query is only text
        self._unknown = tokenizer.token_to_id(UNKNOWN)

    def delimiters(self) -> list[int]:
        """The ids that end a phrase: the tokenizer's own marks, "." and "?"."""
        return self.tokenizer.encode(". ?").ids

    def prompt(self, text: str, spans: Sequence[Span] | None = None) -> Prompt:
        """The text with the stop that the network expects. Without spans it is one phrase."""
        encoding = self.tokenizer.encode(f"{text.rstrip(' .?!')} .")
        ids, (starts, ends) = np.array(encoding.ids), np.array(encoding.offsets).T
        if len(ids) > self._limit:
            raise QueryError(
                f"{text[:40]!r}... is too long: {len(ids)} tokens, and the limit is {self._limit}"
            )
        is_word = ~np.array(encoding.special_tokens_mask, bool)
        is_word[np.flatnonzero(is_word)[-1]] = False  # the stop
        places = [(0, len(text))] if spans is None else spans
        named = np.array([is_word & (starts < end) & (ends > start) for start, end in places])
        unknown = ids == self._unknown
        for (start, end), own in zip(places, named, strict=True):
            if not (own & ~unknown).any():
                raise QueryError(f"this model cannot read {text[start:end]!r}: use English words")
        for start, end in zip(starts[unknown], ends[unknown], strict=True):
            logger.warning("This model cannot read %r in %r", text[start:end], text)
        # A whole text is scored over every token, as transformers does.
        return Prompt(ids, np.ones_like(named) if spans is None else named)
