"""The caller's strings as vectors."""

import threading
from collections import OrderedDict
from collections.abc import Iterable

from synground.errors import QueryError
from synground.text.spelling import is_empty, normalise
from synground.text.understanding import Interpreter, Query

Queries = str | Iterable[str]

MAX_QUERIES = 20_000
MAX_CHARACTERS = 1000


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

    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter = interpreter
        self._remembered: OrderedDict[str, Query] = OrderedDict()
        self._lock = threading.Lock()

    def encode(self, texts: tuple[str, ...]) -> list[Query]:
        """Encode what `check_queries` returned."""
        with self._lock:
            for text in texts:
                if text not in self._remembered:
                    self._remembered[text] = self.interpreter.understand(normalise(text))
                self._remembered.move_to_end(text)
            while len(self._remembered) > MAX_QUERIES:
                self._remembered.popitem(last=False)
            return [self._remembered[text] for text in texts]
