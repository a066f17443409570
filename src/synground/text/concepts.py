"""The phrases whose vectors are computed in advance: the concept bank, and the towers' anchors."""

from collections.abc import Sequence

from synground.lexicon.file import Concept
from synground.photos.colours import COLOURS
from synground.text.colours import colour_phrases

ATTRIBUTES = (*COLOURS, "wooden", "metal", "plastic", "small", "large", "striped", "broken", "old")


def anchor_phrases(bank: Sequence[Concept]) -> list[str]:
    """The bank's names, their opposites, every other name with an attribute, and the colours."""
    names = [concept.name for concept in bank]
    opposites = sorted({phrase for concept in bank for phrase in concept.opposites} - set(names))
    described = [f"{ATTRIBUTES[n % len(ATTRIBUTES)]} {name}" for n, name in enumerate(names[::2])]
    return [*names, *opposites, *described, *colour_phrases()]
