"""The words at which a phrase turns from its object to other things; model-written lists."""

from itertools import takewhile

FOREIGN_LINKS = {
    "mit": "with", "auf": "on", "im": "in", "am": "at", "neben": "beside", "ohne": "without",
    "con": "with", "en": "in", "de": "of", "del": "of", "sin": "without", "sobre": "on",
    "avec": "with", "sur": "on", "dans": "in", "sans": "without",
}  # fmt: skip
# What follows one of these words describes something else, or denies it.
LINKS = frozenset(FOREIGN_LINKS) | frozenset(
    "in on at with without of near next by beside behind under above over from to for not no non "
    "that which who wearing holding carrying riding eating like but except".split()
)
# A clause about the head begins at these.
CLAUSE_OPENERS = LINKS | frozenset(
    "where whose when you we they it is are has have as into onto inside outside between around "
    "along across through against among atop below beneath underneath up down off out toward "
    "towards containing pulling towing showing worn held kept made used full".split()
)


def first_group(phrase: str) -> list[str]:
    """The words of a normalised phrase before its first clause or comma."""
    return list(takewhile(lambda word: word not in CLAUSE_OPENERS, phrase.split(",")[0].split()))
