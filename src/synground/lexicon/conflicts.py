"""Terms that a lexicon gives more than one meaning, and links that lead nowhere."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from synground.lexicon.file import Concept
from synground.lexicon.index import Lexicon, term_key

STRICT_KINDS = ("name", "synonym", "plural")


class Conflict(NamedTuple):
    """A problem with a term. One that is no fault may be what the file's author wants."""

    term: str
    problem: str
    is_fault: bool = True


def find_conflicts(concepts: Sequence[Concept], lexicon: Lexicon) -> Iterator[Conflict]:
    """Check a file's concepts against each other and against the built-in lexicon."""
    keys = {concept.key for concept in concepts}
    claims: dict[str, dict[str, bool]] = defaultdict(dict)
    for concept in concepts:
        for link in (*concept.parents, *concept.includes):
            if link not in keys and not lexicon.concept(link):
                yield Conflict(concept.name, f"links to the unknown concept {link!r}")
        for kind, term in concept.terms():
            if kind in STRICT_KINDS:
                claims[term_key(term)].setdefault(concept.key, kind == "name")
    by_key = {concept.key: concept for concept in concepts}
    for term, owners in claims.items():
        if len(owners) > 1 and not all(owners.values()):  # senses may share a name
            yield Conflict(term, f"is a strict term of {' and '.join(map(repr, owners))}")
        meant = {sense.key for key in owners for sense in lexicon.resolve(by_key[key])}
        usual = [match.concept for match in lexicon.built_in.matches(term)]
        if usual and not meant & {sense.key for sense in usual}:
            problem = f"now means {by_key[next(iter(owners))].name!r}, not {usual[0].definition!r}"
            yield Conflict(term, problem, is_fault=False)
