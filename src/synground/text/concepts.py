"""The fixed bank of concepts, and the phrases on which the two text spaces are aligned."""

from functools import cache

from synground import data
from synground.text.spelling import normalise

CONCEPTS_FILE = data.FOLDER / "concepts.tsv"
ATTRIBUTES = (
    "red blue green yellow black white brown pink purple orange grey "
    "wooden metal plastic small large striped broken old"
).split()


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
    """The concept names, then every other name again with an attribute."""
    names = concept_names()
    return names + [
        f"{ATTRIBUTES[number % len(ATTRIBUTES)]} {name}" for number, name in enumerate(names[::2])
    ]
