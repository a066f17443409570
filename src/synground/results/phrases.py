"""What `phrases` returns: each phrase of a caption, with its boxes."""

from typing import NamedTuple

from synground.results.found import Found


class Phrase(NamedTuple):
    """One noun phrase: `caption[slice(*span)] == text`."""

    text: str
    span: tuple[int, int]
    found: Found
