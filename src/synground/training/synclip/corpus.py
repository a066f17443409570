"""Enriched texts: a class's name with its synonyms and definition."""

import logging
from collections.abc import Sequence
from pathlib import Path

import msgspec

from synground.errors import DataError
from synground.files import read_json
from synground.lexicon.index import Lexicon, term_key
from synground.training.synclip.settings import Enriched, Variant

logger = logging.getLogger(__name__)
FALLBACK_NAMES = ("object", "background")  # stand in for the names of a photo with none


class Entry(msgspec.Struct, frozen=True):
    """A class in SEViC. Its translations are not used."""

    synonyms: tuple[str, ...]
    definition: str = ""

    def phrases(self, enriched: Enriched, variant: Variant) -> list[str]:
        """What follows the name in an enriched text."""
        synonyms = self.synonyms if enriched in ("synonyms", "both") else ()
        definition = (self.definition,) if enriched in ("definition", "both") else ()
        ordered = synonyms + definition if variant == "paper" else definition + synonyms
        return list(filter(None, ordered))


def read_sevic(file: Path) -> dict[str, Entry]:
    """The entries of a file shaped as the release's `sevic.json`, by class name."""
    return read_json(file, dict[str, Entry], "a SEViC vocabulary")


def read_entries(names: Sequence[str], sevic: Path | None) -> list[Entry]:
    """Each name's entry in a `sevic.json`, or without one in the built-in lexicon.

    A name that has none gets an empty one, and is reported.
    """
    if sevic is None:
        logger.warning("No SEViC file (--sevic): synonyms and definitions are the built-in ones")
        lexicon = Lexicon()
        found = [_from_lexicon(name, lexicon) for name in names]
    else:
        exact = read_sevic(sevic)
        respelled = {term_key(name): entry for name, entry in reversed(exact.items())}
        found = [exact.get(name) or respelled.get(term_key(name)) for name in names]
    classes = {n: entry for n, entry in zip(names, found, strict=True) if n not in FALLBACK_NAMES}
    if missing := [name for name, entry in classes.items() if entry is None]:
        lack = (
            f"{sevic or 'the built-in lexicon'} lacks {len(missing)} of {len(classes)} classes, "
            f"such as {missing[0]!r}"
        )
        if len(missing) == len(classes):
            raise DataError(f"{lack}: describe them in a file for --sevic, or use --no-ssa")
        logger.warning("%s: the teacher reads their bare names", lack)
    return [entry or Entry(()) for entry in found]


def _from_lexicon(name: str, lexicon: Lexicon) -> Entry | None:
    """A name of several senses has no entry: the wrong one would mislead the teacher."""
    matches = lexicon.lookup(name)
    if len(matches) != 1:
        return None
    concept = matches[0].concept
    synonyms = (term for term in (concept.name, *concept.synonyms) if term != name)
    return Entry(tuple(synonyms), concept.definition)
