"""The caller's strings as vectors."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass

from synground.arrays import Array
from synground.errors import QueryError
from synground.text.colours import named_colours
from synground.text.concepts import senses
from synground.text.routing import Router
from synground.text.spelling import is_empty, normalise
from synground.text.towers import TextTowers

Queries = str | Iterable[str]

MAX_QUERIES = 20_000
MAX_CHARACTERS = 1000


@dataclass(frozen=True)
class Query:
    """One query in both text spaces.

    Attributes:
        namer: A row for each of its S senses, (S, Dn).
        proposer: Likewise, (S, Dp).
        colours: Positions in `COLOURS` of the colours that it asks for.
    """

    namer: Array
    proposer: Array
    colours: tuple[int, ...] = ()


def check_queries(queries: Queries) -> tuple[str, ...]:
    """The distinct queries, in order. Raises `QueryError` for any that cannot be one."""
    if isinstance(queries, str | bytes) or not isinstance(queries, Iterable):
        queries = [queries]
    distinct: dict[str, None] = {}
    for count, text in enumerate(queries, 1):
        if not isinstance(text, str):
            raise QueryError(f"a query must be a string, not {type(text).__name__}")
        if len(text) > MAX_CHARACTERS:
            raise QueryError(
                f"the query {text[:40]!r}... is too long: {len(text)} characters, "
                f"and the limit is {MAX_CHARACTERS}"
            )
        if count > MAX_QUERIES:
            raise QueryError(f"too many queries: the limit is {MAX_QUERIES}")
        if is_empty(text):
            raise QueryError(f"the query {text!r} is empty")
        distinct[text] = None
    if not distinct:
        raise QueryError("no query given: name at least one thing to find")
    return tuple(distinct)


class QueryEncoder:
    """Turns strings into `Query` vectors, each on its own, and remembers the latest."""

    def __init__(self, towers: TextTowers, router: Router) -> None:
        self._towers = towers
        self._router = router
        self._remembered: OrderedDict[str, Query] = OrderedDict()
        self._lock = threading.Lock()

    def encode(self, texts: tuple[str, ...]) -> list[Query]:
        """Encode what `check_queries` returned."""
        with self._lock:
            new = {text: normalise(text) for text in texts if text not in self._remembered}
            encoded = self._encode_phrases(list(dict.fromkeys(new.values())))
            self._remembered.update((text, encoded[phrase]) for text, phrase in new.items())
            for text in texts:
                self._remembered.move_to_end(text)
            while len(self._remembered) > MAX_QUERIES:
                self._remembered.popitem(last=False)
            return [self._remembered[text] for text in texts]

    def _encode_phrases(self, phrases: list[str]) -> dict[str, Query]:
        router = self._router
        encoded = {
            phrase: Query(router.namer[rows], router.proposer[rows])
            for phrase in phrases
            if (rows := senses().get(phrase))
        }
        if unknown := [phrase for phrase in phrases if phrase not in encoded]:
            namers = self._towers.namer_vectors(unknown)
            proposers = self._towers.proposer_vectors(unknown)
            for phrase, namer, proposer in zip(unknown, namers, proposers, strict=True):
                namer, proposer = router.route(namer, proposer)
                encoded[phrase] = Query(namer[None], proposer[None], named_colours(phrase))
        return encoded
