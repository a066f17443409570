"""The fixed bank of concepts, and the phrases on which the two text spaces are aligned."""

from functools import cache

from synground import data
from synground.photos.colours import COLOURS
from synground.text.colours import colour_phrases
from synground.text.spelling import normalise

CONCEPTS_FILE = data.FOLDER / "concepts.tsv"
ATTRIBUTES = (*COLOURS, "wooden", "metal", "plastic", "small", "large", "striped", "broken", "old")


@cache
def _rows() -> list[list[str]]:
    return [line.split("\t") for line in CONCEPTS_FILE.read_text(encoding="utf-8").splitlines()]


def concept_names() -> list[str]:
    """Each concept's name, as the towers read it."""
    return [row[0] for row in _rows()]


@cache
def senses() -> dict[str, list[int]]:
    """For each normalised term, the concepts that it can mean."""
    index: dict[str, list[int]] = {}
    for number, terms in enumerate(_rows()):
        for term in set(map(normalise, terms)):
            index.setdefault(term, []).append(number)
    return index


def anchor_phrases() -> list[str]:
    """The concept names, every other name again with an attribute, then the colour phrases."""
    names = concept_names()
    described = [f"{ATTRIBUTES[n % len(ATTRIBUTES)]} {name}" for n, name in enumerate(names[::2])]
    return [*names, *described, *colour_phrases()]
