"""SEViC's second step: keep a candidate only if it would select exactly the concept's objects."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from synground.arrays import Array
from synground.lexicon import prompts
from synground.lexicon.file import AMBIGUOUS, Concept
from synground.lexicon.index import Lexicon, term_key
from synground.lexicon.language_models import Ask

# Phrases to unit vectors (N, D), whose cosines say how alike their meanings are.
Meanings = Callable[[Sequence[str]], Array]

BROADER, NARROWER, DIFFERENT, SHARED = "broader", "narrower", "different", "shared"
UNVERIFIED = "unverified"
# Cosines between a new term and a known one; benchmarks/validator.py measures the choice.
MIN_SIMILARITY = 0.8
MIN_JUDGED_SIMILARITY = 0.15  # only stops a weak judge from accepting what is unrelated


class Validator:
    """Checks candidates against the built-in lexicon, then by their form, then by meaning.

    Args:
        lexicon: Says what known terms mean.
        meanings: Measures how near a new term is to the known ones.
        judge: A language model that decides on terms that the lexicon does not know.
    """

    def __init__(self, lexicon: Lexicon, meanings: Meanings, judge: Ask | None = None):
        self._lexicon = lexicon
        self._meanings = meanings
        self._judge = judge

    def sort(self, proposals: Iterable[tuple[Concept, Sequence[str]]]) -> None:
        """Add each concept's candidates to its `synonyms`, or with a reason to its `rejected`."""
        proposals = list(proposals)
        claims = Counter(
            term
            for concept, candidates in proposals
            for term in set(map(term_key, [concept.name, *concept.synonyms, *candidates]))
        )
        for concept, candidates in proposals:
            settled = {term_key(term) for _, term in concept.terms()}
            accepted = []
            for candidate in candidates:
                if (term := term_key(candidate)) in settled:
                    continue
                settled.add(term)
                if reason := self.objection(concept, candidate, shared=claims[term] > 1):
                    concept.rejected.setdefault(candidate, reason)
                else:
                    accepted.append(candidate)
            concept.synonyms += accepted

    def objection(self, concept: Concept, candidate: str, *, shared: bool = False) -> str | None:
        """Why a candidate is no strict synonym, or None if it is one."""
        term = term_key(candidate)
        if senses := self._senses(term):
            return self.relation(concept, senses)
        if self._lexicon.is_ambiguous(term):
            return AMBIGUOUS
        if shared:
            return SHARED
        known = [term_key(other) for other in (concept.name, *concept.synonyms)]
        if term.replace(" ", "") in (other.replace(" ", "") for other in known):
            return None
        if self._judge is None and (reason := self._objection_to_form(concept, term, known)):
            return reason
        vectors = self._meanings([term, *known])
        similarity = (vectors[1:] @ vectors[0]).max()
        if self._judge is None:
            return None if similarity >= MIN_SIMILARITY else UNVERIFIED
        if similarity < MIN_JUDGED_SIMILARITY:
            return UNVERIFIED
        verdict = prompts.judge(self._judge, concept, candidate) or UNVERIFIED
        return None if verdict == "same" else verdict

    def _senses(self, term: str) -> list[Concept]:
        matches = self._lexicon.built_in.matches(term)
        return [concept for concept, kind in matches if kind in ("name", "synonym", "homonym")]

    def relation(self, concept: Concept, senses: Sequence[Concept]) -> str | None:
        """How a term with these senses stands to a concept; None if it means just that."""
        keys = {sense.key for sense in senses}
        if concept.key in keys:
            return None if len(keys) == 1 else AMBIGUOUS
        if keys & self._lexicon.ancestors([concept]).keys():
            return BROADER
        return NARROWER if concept.key in self._lexicon.ancestors(senses) else DIFFERENT

    def _objection_to_form(self, concept: Concept, term: str, known: list[str]) -> str | None:
        """English compounds end in their head: "racing bicycle" is a kind, "bicycle frame" not."""
        if any(term.endswith(f" {other}") for other in (*known, *concept.homonyms)):
            return NARROWER
        heads = {other.split()[-1] for other in known}
        for ancestor in self._lexicon.ancestors([concept]).values():
            heads.update(
                term_key(other).split()[-1] for other in (ancestor.name, *ancestor.synonyms)
            )
        if term.split()[-1] not in heads:
            return DIFFERENT if any(f" {other} " in f" {term} " for other in known) else UNVERIFIED
        if any(other.endswith(f" {term}") for other in known):
            return BROADER
        return None
