"""One spelling for a query, whatever its case, spacing, articles, plurals or final stop."""

import re
import unicodedata
from functools import cache

from synground import data

SPELLING_VERSION = 2  # raise it with any change to `normalise`, so that indexes are built again
ARTICLES = frozenset({"a", "an", "the"})
# Dropped only at the start: further on, most of these are other words.
OPENING_ARTICLES = frozenset(
    "some der die das ein eine einen el la los las un una unos unas le les une il".split()
)
EDGE_MARKS = " .,;:!?¡¿。、…\"'“”„‘’«»"
# Underscores, control characters, zero-width spaces, byte order marks and lone surrogates.
SPACES = re.compile(r"[_\x00-\x1f\x7f\u200b\ufeff\ud800-\udfff]")
ENGLISH_WORD = re.compile(r"(?<![\w'])[a-z]{2,}(?![\w'])")


def normalise(text: str) -> str:
    """The spelling that the model reads: `"The Red_Cars."` becomes `"red car"`."""
    words = _words(text)
    if len(words) > 1 and words[0] in OPENING_ARTICLES and words[1] != "cast":
        del words[0]
    words = [word for word in words[:-1] if word not in ARTICLES] + words[-1:]  # keeps "letter a"
    return ENGLISH_WORD.sub(_singular, " ".join(words))


def is_empty(text: str) -> bool:
    """Whether nothing but spaces and punctuation is there."""
    return not _words(text)


def _words(text: str) -> list[str]:
    # By way of upper case, so that "STRASSE" and "Straße" meet.
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).upper().lower())
    return " ".join(SPACES.sub(" ", text).replace("’", "'").split()).strip(EDGE_MARKS).split()


def _singular(match: re.Match[str]) -> str:
    word, exceptions = match[0], _exceptions()
    before = match.string[: match.start()].split()[-1:]
    after = match.string[match.end() :].split()[:1]
    # Neighbours can settle a word: "glasses" stays, "wine glasses" and "glasses of" do not.
    for key in (" ".join([*before, f"[{word}]"]), " ".join([f"[{word}]", *after]), word):
        if key in exceptions:
            return exceptions[key]
    return regular_singular(word)


def regular_singular(word: str) -> str:
    """Undo a regular English plural ending."""
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "zzes", "ches", "shes")):
        return word[:-2]
    if word.endswith("s") and not word.endswith(("ss", "us", "is")) and len(word) > 3:
        return word[:-1]
    return word


@cache
def _exceptions() -> dict[str, str]:
    lines = (data.FOLDER / "plurals.tsv").read_text(encoding="utf-8").splitlines()
    return dict(line.split("\t") for line in lines)
