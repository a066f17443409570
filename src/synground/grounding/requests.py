"""A parsed text with the vectors of its things: all that is needed of it, whatever the photo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from synground.arrays import Array
from synground.lexicon.index import Lexicon
from synground.text.groups import Thing, concepts_of, is_common
from synground.text.linking import Link
from synground.text.queries import MAX_QUERIES, QueryEncoder
from synground.text.readings import Reading
from synground.text.sentences import Parsed, Span, parse_sentence
from synground.text.spelling import normalise
from synground.text.understanding import Query, Vectors

MAX_BROADER = 4  # steps up from "umpire" to "person" and the like
LOOSE = ("acts", "is")  # relations that boxes can neither prove nor rule out


@dataclass(frozen=True)
class Term:
    """A text and its vectors.

    Attributes:
        text: A taught head may know it by name.
        query: All its senses.
        vectors: One in each text space: a paraphrase's mean, or else the first sense's.
        meaning: The namer's, less the mean of all concepts', (Dn,).
    """

    text: str
    query: Query
    vectors: Vectors
    meaning: Array


@dataclass(frozen=True)
class Sought:
    """One thing of a text.

    Attributes:
        thing: Its grammar.
        noun: What it is; None for "the red one".
        broader: The commoner kind that it belongs to, such as "person" for "umpire".
        description: All that is said of its looks, if that is more than `noun`.
        is_findable: Whether it is an everyday thing, so that not finding it means something.
    """

    thing: Thing
    noun: Term | None
    broader: Term | None = None
    description: Term | None = None
    is_findable: bool = False


@dataclass(frozen=True)
class Request:
    """A text's things and the links between them. `subject` is the number of the one asked for."""

    things: tuple[Sought, ...]
    links: tuple[Link, ...]
    subject: int

    @property
    def reading(self) -> Reading:
        """The subject's, with what is asked of it."""
        own = self.things[self.subject]
        term = own.noun or own.description
        conditions = [str(place) for place in own.thing.places if place.firm or place.rank > 1]
        for link in self.links:
            if link.first == self.subject:
                other = self.things[link.second].thing.words
                conditions.append(f"{'not ' * link.negated}{link.relation} {other}".strip())
        reading = term.query.reading if term else Reading("as written", ())
        return replace(reading, conditions=tuple(conditions), seen=reading.seen and not conditions)


class Requests:
    """Makes requests.

    Args:
        queries: Encodes and remembers texts.
        lexicon: The known terms.
        expert_phrases: The concepts that are found best, which makes them good broader kinds.
    """

    def __init__(self, queries: QueryEncoder, lexicon: Lexicon, expert_phrases: Sequence[str]):
        self._queries, self._lexicon, self._expert = queries, lexicon, set(expert_phrases)
        self.query = lru_cache(maxsize=MAX_QUERIES)(self._query)

    def sentence(self, text: str) -> Request:
        """For `ground`. Only the subject is described to the towers, so they read once."""
        parsed = parse_sentence(text, self._lexicon)
        things = [self._sought(thing) for thing in parsed.things]
        own, described = things[parsed.subject], self._term(parsed.description)
        if described and self._is_paraphrase(parsed, described):
            thing = replace(own.thing, colours=described.query.colours)
            return Request((Sought(thing, described),), (), 0)
        things[parsed.subject] = _described(own, described)
        return Request(tuple(things), parsed.links, parsed.subject)

    def caption(self, text: str, spans: Sequence[Span]) -> tuple[Request, list[int]]:
        """For `phrases`; with the number of each span's thing."""
        parsed = parse_sentence(text, self._lexicon, spans)
        things = [_described(self._sought(t), self._term(t.words)) for t in parsed.things]

        def nearness(number: int, span: Span) -> tuple[int, int]:
            start, end = parsed.things[number].span
            return min(end, span[1]) - max(start, span[0]), start - end

        numbers = [max(range(len(things)), key=lambda n: nearness(n, span)) for span in spans]
        return Request(tuple(things), parsed.links, parsed.subject), numbers

    def _query(self, text: str) -> Request | None:
        """For `find`: None unless a query has a place or relation that boxes can settle."""
        lexicon = self._lexicon
        if lexicon.lookup(text) and not self._has_denial(text):
            return None
        parsed = parse_sentence(text, lexicon)
        own = parsed.things[parsed.subject]
        is_placed = any(place.firm or place.rank > 1 for place in own.places)
        links = self._settled(parsed)
        if not is_placed and not links:
            return None
        if own.kind != "person" and (described := self._term(parsed.description)):
            if self._is_paraphrase(parsed, described, any_head=True):
                return Request((Sought(own, described),), (), 0) if is_placed else None
            if not links:
                return Request((Sought(own, described),), (), 0)
        linked = {parsed.subject, *(end for link in links for end in (link.first, link.second))}
        things = (
            Sought(thing, self._term(thing.words) if thing.noun and number in linked else None)
            for number, thing in enumerate(parsed.things)
        )
        return Request(tuple(things), links, parsed.subject)

    def _has_denial(self, text: str) -> bool:
        words = normalise(text).split()
        return len(words) > 2 and not {"without", "no", "not"}.isdisjoint(words)

    def _settled(self, parsed: Parsed) -> tuple[Link, ...]:
        """The links that reach the subject through things that can be found."""
        reached, links = {parsed.subject}, []
        for _ in parsed.links:
            for link in parsed.links:
                other = parsed.things[link.second]
                is_known = bool(other.colours) or self._lexicon.knows(other.noun or "-")
                is_plain = link.negated or (link.relation not in LOOSE and is_known)
                if link.first in reached and link.second not in reached and is_plain:
                    reached.add(link.second)
                    links.append(link)
        return tuple(links)

    def _is_paraphrase(self, parsed: Parsed, described: Term, *, any_head: bool = False) -> bool:
        """Whether the description is another way to name a kind: "thing to sit on"."""
        reading, noun = described.query.reading, parsed.things[parsed.subject].noun
        if any(link.negated for link in parsed.links):
            return False
        own = sum(s.weight for s in reading.senses if s.phrase == described.text)
        means_more = reading.how in ("definition", "description", "paraphrase") and own < 0.5
        concepts = concepts_of(noun, self._lexicon) if noun else []
        is_vague = not is_common(noun or "-", self._lexicon) or any(c.includes for c in concepts)
        return means_more and (any_head or (is_vague and not parsed.things[0].is_alive))

    def _sought(self, thing: Thing) -> Sought:
        concepts = concepts_of(thing.noun, self._lexicon) if thing.noun else []
        broader = "person" if thing.kind == "person" else None
        if len(concepts) == 1 and not broader:
            kinds = list(self._lexicon.ancestors(concepts).values())[:MAX_BROADER]
            known = [kind.name for kind in kinds if kind.name in self._expert]
            common = [kind.name for kind in kinds if kind.commonness > 1 and not kind.includes]
            broader = next(iter(known + common * (not concepts[0].commonness)), None)
        is_findable = any(concept.commonness > 1 or not concept.id for concept in concepts)
        return Sought(thing, self._term(thing.noun), self._term(broader or ""), None, is_findable)

    def _term(self, text: str) -> Term | None:
        if not text:
            return None
        query = self._queries.encode((text,))[0]
        weights = (
            np.eye(1, len(query.namer), dtype="f")[0] if query.weights is None else query.weights
        )
        namer, proposer = weights @ query.namer, weights @ query.proposer
        return Term(
            text, query, (namer, proposer), namer - self._queries.interpreter.router.namer_mean
        )


def _described(sought: Sought, description: Term | None) -> Sought:
    is_new = description and description.text != sought.thing.noun
    return replace(sought, description=description) if is_new else sought
