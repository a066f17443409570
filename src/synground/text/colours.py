"""The colours that a phrase gives its object.

Both towers score "blue motorcycle" nearly as high as "red motorcycle" on a red one, yet they rank
the colours rightly. So a named colour is checked against the others.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import takewhile

from synground import data
from synground.photos.colours import COLOURS
from synground.text.clauses import LINKS

# Each colour in English, German, Spanish, French and Chinese; model-written.
PATTERNS = {
    "red": "red|rot(e[mnrs]?)?|roj[oa]|rouge|红色?",
    "blue": "blue|blau(e[mnrs]?)?|azule?|bleue?|蓝色?",
    "green": "green|grün(e[mnrs]?)?|verde|verte?|绿色?",
    "yellow": "yellow|gelb(e[mnrs]?)?|amarill[oa]|jaune|黄色?",
    "black": "black|schwarz(e[mnrs]?)?|negr[oa]|noire?|黑色?",
    "white": "white|weiss(e[mnrs]?)?|blanc[oa]?|blanche|白色?",
    "brown": "brown|braun(e[mnrs]?)?|marrón|marron|棕色?",
    "pink": "pink|rosad[oa]|粉红?色",
    "purple": "purple|lila|morad[oa]|violett?(e[mnrs]?)?|紫色?",
    "orange": "orange|橙色",
    "grey": "gr[ae]y|grau(e[mnrs]?)?|grise?|灰色?",
}
# A colour's direction in a text space is its mean over these objects.
CARRIERS = "car shirt cup bag chair flower bird hat box umbrella ball dog".split()
JOINING_WORDS = ("and", "und", "y", "et")
_WORD = re.compile("|".join(f"(?P<{colour}>{pattern})" for colour, pattern in PATTERNS.items()))
_PART = re.compile(r"[a-z]{2,}ed")  # "haired", but not "bed" or "two-wheeled"
_CHINESE_COLOUR = re.compile(r"^(\w{1,2}色)的?(?=.)")


def colour_phrases() -> list[str]:
    """Every colour on every carrier, colour by colour."""
    return [f"{colour} {carrier}" for colour in COLOURS for carrier in CARRIERS]


def colour_of(word: str) -> str | None:
    """Which of `COLOURS` a word is, in any of the languages."""
    match = _WORD.fullmatch(word)
    return match.lastgroup if match else None


def named_colours(phrase: str) -> tuple[int, ...]:
    """Positions in `COLOURS` of the colours of a normalised phrase's own object.

    Not counted: other objects' colours ("man in red shirt"), those of parts ("red haired woman")
    and those within a name ("blue whale").
    """
    return tuple(_colours_by_place(_words(phrase)).values())


def attribute(colours: Sequence[int]) -> str:
    """Positions in `COLOURS` as the words before a noun: "red and white"."""
    return " and ".join(COLOURS[colour] for colour in colours)


def without_colours(phrase: str) -> str:
    """What is left of a phrase without its `named_colours`: "red and white bus" gives "bus"."""
    words = _words(phrase)
    places = _colours_by_place(words)
    joining = {at + 1 for at in places if at + 2 in places and words[at + 1] in JOINING_WORDS}
    return " ".join(word for at, word in enumerate(words) if at not in {*places, *joining})


def _words(phrase: str) -> list[str]:
    return _CHINESE_COLOUR.sub(r"\1 ", phrase).replace(",", " ").split()


def _colours_by_place(words: list[str]) -> dict[int, int]:
    group = list(takewhile(lambda word: word not in LINKS, words))
    found = {}
    for place, word in enumerate(group):
        following = group[place + 1 : place + 2]
        if (
            (colour := colour_of(word))
            and (following or (place and word not in COLOURS))  # "coche rojo", but "egg white"
            and not any(_PART.fullmatch(other) for other in following)
            and not any(" ".join(group[place : place + n]) in _coloured_names() for n in (2, 3))
        ):
            found[place] = COLOURS.index(colour)
    return found


@cache
def _coloured_names() -> frozenset[str]:
    return frozenset((data.FOLDER / "coloured_names.txt").read_text(encoding="utf-8").splitlines())
