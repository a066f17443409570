"""The synonym test: the same sentence with another word for its head noun."""

import re
import zlib
from collections.abc import Mapping, Sequence
from functools import cache

from synground.datasets.describing import indefinite, plural
from synground.lexicon.index import Lexicon, term_key

Span = tuple[int, int]
ARTICLE = re.compile(r"\b(a)n?\s+$", re.IGNORECASE)


class Synonyms:
    """Picks terms from a lexicon. A sentence's pick does not depend on the other sentences."""

    def __init__(self, lexicon: Lexicon, seed: int) -> None:
        self._lexicon, self._seed = lexicon, seed
        self._options = cache(self._find)

    def pick(self, head: str, sentence: str) -> str:
        """A synonym in the same number, or "" if the head noun has none or has several senses."""
        options = self._options(head.lower())
        draw = zlib.crc32(ascii((self._seed, head, sentence)).encode())
        return options[draw % len(options)] if options else ""

    def _senses(self, term: str) -> list[str]:
        return [match.concept.key for match in self._lexicon.lookup(term)]

    def _find(self, head: str) -> list[str]:
        matches, key = self._lexicon.lookup(head), term_key(head)
        if len(matches) != 1:
            return []
        concept = matches[0].concept
        terms = [concept.name, *concept.synonyms]
        if key != " ".join(head.replace("-", " ").split()):
            terms = list(map(plural, terms))
        # "zebra animal" is no test of "zebra".
        return [
            term
            for term in terms
            if "(" not in term
            and f" {key} " not in f" {term_key(term)} "
            and self._senses(term) == [concept.key]
        ]


def reword(text: str, swaps: Mapping[Span, str], spans: Sequence[Span]) -> tuple[str, list[Span]]:
    """A text with words replaced and "a" or "an" before them set right, and `spans` moved too."""
    moved = list(spans)
    for (start, end), word in sorted(swaps.items(), reverse=True):
        opening = max((first for first, _ in spans if first <= start), default=0)
        if (article := ARTICLE.search(text, opening, start)) and indefinite(word) != word:
            start, word = article.start(), article[1] + indefinite(word)[1:]
        text, shift = text[:start] + word + text[end:], len(word) - (end - start)
        moved = [(a + shift * (a >= end), b + shift * (b >= end)) for a, b in moved]
    return text, moved
