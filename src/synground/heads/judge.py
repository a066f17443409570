"""All of a model's heads together: regions to candidates, and a query's senses to their chances."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from synground.arrays import Array, sigmoid
from synground.heads.cues import Votes
from synground.heads.region import RegionHead, meet
from synground.heads.taught import Classes, TaughtHead, taught_inputs
from synground.lexicon.index import term_key
from synground.scene import EXPERT, OPEN, TAUGHT, Candidates, Regions
from synground.text.colours import without_colours
from synground.text.example import Example
from synground.text.understanding import Query, Vectors, stack_vectors


class Judge:
    """Without any head, it gives the towers' verdict on the proposer's boxes.

    Args:
        region: The region head, if the proposer has one.
        taught: A user's classes, if any.
        vectors: Gives a concept's text vectors.
    """

    def __init__(
        self,
        region: RegionHead | None,
        taught: TaughtHead | None,
        vectors: Callable[[str], Vectors],
    ) -> None:
        self.region, self.taught = region, taught
        phrases = region.expert_phrases if region else ()
        self._expert_classes = {phrase: number for number, phrase in enumerate(phrases)}
        self.expert_texts = stack_vectors(list(map(vectors, phrases))) if phrases else None
        self._by_name: dict[str, list[int]] = defaultdict(list)
        self._by_concept: dict[str, list[int]] = defaultdict(list)
        listed = zip(taught.classes.names, taught.classes.phrases, strict=True) if taught else ()
        for number, (name, senses) in enumerate(listed):
            self._by_name[term_key(name)].append(number)
            # A lexicon given later may make a concept of a name that was jargon.
            for phrase in senses or {name, term_key(name)}:
                self._by_concept[phrase].append(number)

    def candidates(self, regions: Regions) -> Candidates:
        """Apply every head that needs no query."""
        if self.region is None:
            candidates = Candidates(regions.boxes, regions.proposer, regions.namer)
        else:
            candidates = self.region.refine(regions)
            if regions.expert and self.expert_texts:
                meeting = meet(regions, candidates, self.expert_texts)
                candidates = self.region.consult(candidates, meeting)
        if self.taught is None:
            return candidates
        inputs = self.taught_inputs(regions, candidates, self.taught.classes)
        return replace(candidates, taught=self.taught.opinion(inputs))

    def taught_inputs(
        self, regions: Regions, candidates: Candidates, classes: Classes
    ) -> dict[str, Array]:
        """What a taught head for some classes reads: see `heads.taught.taught_inputs`."""
        votes = Votes.of(candidates.proposer, candidates.namer, classes.texts)
        phrases = [next(iter(senses), "") for senses in classes.phrases]
        logits, sources = self._untaught(candidates, votes, phrases)
        places = np.arange(len(candidates.boxes))
        boxes = candidates.box_sets()[sources[logits.argmax(axis=0)], places]
        return taught_inputs(regions, candidates, votes, logits, boxes)

    def chances(
        self, candidates: Candidates, texts: Sequence[str], queries: Sequence[Query]
    ) -> tuple[Array, Array]:
        """The chances (S, R) of every query's senses, and each sense's set of boxes (S,)."""
        vectors = (
            np.concatenate([query.namer for query in queries]),
            np.concatenate([query.proposer for query in queries]),
        )
        votes = Votes.of(candidates.proposer, candidates.namer, vectors)
        phrases = [phrase for query in queries for phrase in query.phrases]
        logits, sources = self._untaught(candidates, votes, phrases)
        chances = sigmoid(logits)
        if candidates.taught:
            meant = (own for pair in zip(texts, queries, strict=True) for own in self.meant(*pair))
            for row, classes in enumerate(meant):
                if classes:
                    chances[row] = candidates.taught.chances[classes].sum(axis=0)
                    sources[row] = TAUGHT
        return chances, sources

    def meant(self, text: str, query: Query) -> list[list[int]]:
        """The taught classes that each of a query's senses is. A class's name means it alone."""
        key = "" if isinstance(text, Example) else term_key(text)  # its label means nothing
        own = self._by_name.get(key) or (query.colours and self._by_name.get(without_colours(key)))
        if own:
            return [own] * len(query.phrases)
        meant = [self._by_concept.get(concept, []) for concept in query.concepts]
        senses = len(query.reading.senses)
        if query.weights is None and all(meant[:senses]):  # a synonym: its narrower concepts too
            meant[senses:] = [meant[0]] * (len(meant) - senses)
        return meant

    def is_named(self, text: str) -> bool:
        """Whether a query is a taught class's own name."""
        return (
            bool(self._by_name)
            and not isinstance(text, Example)
            and term_key(text) in self._by_name
        )

    def _untaught(
        self, candidates: Candidates, votes: Votes, phrases: Sequence[str]
    ) -> tuple[Array, Array]:
        known = self._expert_classes if candidates.expert else {}
        classes = np.array([known.get(phrase, -1) for phrase in phrases])
        logits = self.region.logits(candidates, votes, classes) if self.region else votes.logits()
        return logits, np.where(classes >= 0, EXPERT, OPEN)
