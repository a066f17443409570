"""The lists in a JSON object, an entry at a time: COCO's training labels are 450 MB."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

CHUNK = 1 << 20
_BLANK = re.compile(r"[ \t\r\n]*")
_FIND_END = json.JSONDecoder(parse_float=len).raw_decode  # `len` is cheaper than `float`


def lists_in(file: TextIO) -> Iterator[tuple[str, Iterator[str]]]:
    """The name of each list in an object, and its entries' JSON. Raises `ValueError`."""
    text = _Text(file)
    for _ in text.members("{", "}"):
        name = json.loads(text.value())
        text.expect(":")
        if text.peek() != "[":
            text.value()
            continue
        entries = (text.value() for _ in text.members("[", "]"))
        yield str(name), entries
        for _ in entries:  # those that the caller did not want
            pass
    text.expect("")


class _Text:
    """A window on a file. The standard decoder says where each value ends."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._window, self._at, self._passed = file, "", 0, 0

    def peek(self) -> str:
        """The next character that is not blank, or "" at the end."""
        while True:
            self._at = _BLANK.match(self._window, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._window) or not self._read():
                return self._window[self._at : self._at + 1]

    def expect(self, sign: str) -> None:
        if self.peek() != sign:
            wanted = repr(sign) if sign else "the end"
            raise ValueError(f"expected {wanted} at character {self._passed + self._at}")
        self._at += 1

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stop before each member of an object or list, for the caller to read it."""
        self.expect(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self.expect(closing)

    def value(self) -> str:
        self.peek()
        while True:
            try:
                _, end = _FIND_END(self._window, self._at)
            except json.JSONDecodeError as error:
                if not self._read():
                    cause = error.msg.removesuffix(" at").lower()
                    raise ValueError(f"{cause} at character {self._passed + error.pos}") from None
                continue
            # The window may cut a number short, as late as after "1e+".
            if end + 2 < len(self._window) or not self._read():
                start, self._at = self._at, end
                return self._window[start:end]

    def _read(self) -> bool:
        if more := self._file.read(max(CHUNK, len(self._window) - self._at)):
            self._passed += self._at
            self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)
