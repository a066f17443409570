"""What a phrase outside the lexicon describes. `training/wording.py` fits the weights."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from synground.arrays import Array, product, sigmoid, softmax, unit
from synground.lexicon.file import Concept
from synground.lexicon.index import Lexicon
from synground.text.grammar import GROUP_ENDS, Parse
from synground.text.spelling import ARTICLES, normalise

CANDIDATES = 6
COMMONNESS_BONUS = 0.03  # only shortlists; the weights then judge commonness for themselves
# Ridge regression pulls its answers towards the mean, which this undoes.
ADAPTER_GAIN = 1.5
# The chance of a paraphrase is stretched from a range to 0..1, so that most phrases go one way.
VAGUE_RANGE = (0.25, 0.65)
SPECIFIC_RANGE = (0.35, 0.75)  # where the head noun itself names something
MISFIT_ODDS = 0.3
MIN_WEIGHT = 0.05
MIN_CLASS_SIZE = 4
_WORD = re.compile(r"[^\W\d_]{2,}")
_FUNCTION_WORDS = GROUP_ENDS | ARTICLES


def concept_texts(concept: Concept) -> list[str]:
    """The English texts that a paraphrase is compared with, the name first."""
    kinds = ("name", "synonym", "definition", "description")
    return list(dict.fromkeys(normalise(term) for kind, term in concept.terms() if kind in kinds))


@dataclass(frozen=True)
class Table:
    """The texts of N concepts as unit vectors in the matching space.

    Attributes:
        concepts: The N concepts.
        vectors: All their texts, concept by concept, (T, M).
        starts: Each concept's first row, (N,).
    """

    concepts: Sequence[Concept]
    vectors: Array
    starts: Array

    def __add__(self, other: "Table") -> "Table":
        return Table(
            [*self.concepts, *other.concepts],
            np.concatenate([self.vectors, other.vectors]),
            np.concatenate([self.starts, other.starts + len(self.vectors)]),
        )

    @cached_property
    def centres(self) -> Array:
        """The direction of the mean of each concept's texts, (N, M)."""
        return unit(np.add.reduceat(self.vectors, self.starts))

    @cached_property
    def commonness(self) -> Array:
        """(N,). A user's own concepts count as common."""
        return np.array([concept.commonness or 3 for concept in self.concepts])

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each concept's position, by id."""
        return {concept.key: number for number, concept in enumerate(self.concepts)}

    def similarities(self, point: Array, without: int | None = None) -> Array:
        """Cosines (2, N) of a point (M,) with each concept's nearest text and with their mean.

        Training leaves out the row `without`, which is the point itself.
        """
        cosines, centres = product(self.vectors, point), product(self.centres, point)
        if without is not None:
            cosines[without] = -1
            number = int(np.searchsorted(self.starts, without, "right")) - 1
            texts = np.split(self.vectors, self.starts[number : number + 2])[1]
            centres[number] = unit(texts.sum(axis=0) - self.vectors[without]) @ point
        return np.stack([np.maximum.reduceat(cosines, self.starts), centres])


@dataclass(frozen=True)
class Weights:
    """The trained text side.

    Attributes:
        mean: Of the namer's text vectors, (Dn,).
        projection: To the matching space, (Dn, M).
        probe: Tells descriptions from names; weights for a point, two cues and a bias, (M + 3,).
        candidate: Weights of a candidate's cues.
        other: Weights of the cues that the phrase means none of the candidates.
        adapter: Both towers' vectors of a description to those of its name, (Dn + Dp, Dn + Dp);
            empty if it was trained for another proposer.
        adapter_means: Of the adapter's inputs and of its outputs, (2, Dn + Dp).
    """

    mean: Array
    projection: Array
    probe: Array
    candidate: Array
    other: Array
    adapter: Array
    adapter_means: Array

    def project(self, namer: Array) -> Array:
        """The namer's vectors (..., Dn) as points (..., M)."""
        return unit(product(namer - self.mean, self.projection))

    def descriptiveness(self, point: Array, parsed: Parse) -> float:
        """Log-odds that a phrase describes a thing rather than naming it."""
        return float(probe_cues(point, parsed) @ self.probe)

    def adapt(self, namer: Array, proposer: Array, descriptiveness: float) -> tuple[Array, Array]:
        """Move a description's vectors (Dn,) and (Dp,) towards those that its name would have."""
        if not self.adapter.size:
            return namer, proposer
        joined, (before, after) = np.concatenate([namer, proposer]), self.adapter_means
        named = after + ADAPTER_GAIN * product(joined - before, self.adapter)
        share = float(sigmoid(np.array(descriptiveness)))
        return (
            unit((1 - share) * namer + share * unit(named[: len(namer)])),
            unit((1 - share) * proposer + share * unit(named[len(namer) :])),
        )

    def chances(self, shortlist: "Shortlist") -> Array:
        """The chance of each candidate, then of none of them, (K + 1,)."""
        return softmax(np.append(shortlist.cues @ self.candidate, shortlist.other @ self.other))


@dataclass(frozen=True)
class Shortlist:
    """K concepts that a phrase may describe, their cues (K, F), and the cues against them all."""

    concepts: list[Concept]
    cues: Array
    other: Array


def probe_cues(point: Array, parsed: Parse) -> Array:
    """What `Weights.probe` weighs."""
    return np.append(point, [parsed.has_common_head, len(parsed.words) == 1, 1])


def shortlist(
    parsed: Parse,
    similarities: Array,
    table: Table,
    lexicon: Lexicon,
    *,
    descriptiveness: float,
    agreement: float,
    unsaid: str = "",
) -> Shortlist:
    """The nearest concepts that the phrase does not mention.

    A mentioned one is never what a paraphrase stands for: "dog on couch" does not ask for couches,
    and asks for more than "dog" does.

    Args:
        parsed: The phrase.
        similarities: From `Table.similarities`.
        table: The concepts.
        lexicon: Says what is a kind of what.
        descriptiveness: From `Weights.descriptiveness`.
        agreement: How alike the two towers read the phrase.
        unsaid: A text that training treats as absent from the lexicon.
    """
    nearness = similarities.mean(axis=0)
    heads = {concept.key for concept in parsed.head_concepts}
    mentioned = parsed.named_things()
    barred = [table.numbers[key] for key in mentioned if key in table.numbers]
    ranking = nearness + COMMONNESS_BONUS * table.commonness
    ranking[barred] = -np.inf
    numbers = np.argsort(-ranking, kind="stable")[:CANDIDATES]
    words, head = _words(" ".join(parsed.words)), _words(parsed.words[parsed.head])
    common_head = parsed.has_common_head
    cues, any_fits = [], False
    for number in numbers:
        concept = table.concepts[number]
        texts = [term for kind, term in concept.terms() if kind != "translation"]
        said = _words(" ".join(text for text in texts if text != unsaid))
        kinds = lexicon.ancestors([concept]).keys() if mentioned else set()
        fits_head = bool(heads & kinds) or not said.isdisjoint(head)
        any_fits |= fits_head
        cues.append(
            [
                *similarities[:, number],
                table.commonness[number] >= 2,
                table.commonness[number] == 3,
                len(words & said) / max(len(words), 1),
                fits_head,
                common_head and not fits_head,
                any(key in table.numbers for key in mentioned & kinds),
            ]
        )
    head_nearness = max(
        (nearness[table.numbers[k]] for k in heads if k in table.numbers), default=0
    )
    other = [
        1,
        nearness[numbers[0]],
        common_head,
        head_nearness,
        any_fits,
        not any_fits and lexicon.knows(parsed.words[parsed.head]),
        (nearness[barred] - nearness[numbers[0]]).max(initial=-0.1),
        len(parsed.words) == 1,
        np.clip(descriptiveness, -4, 4),
        agreement,
    ]
    return Shortlist([table.concepts[n] for n in numbers], np.array(cues), np.array(other))


def choose(
    parsed: Parse, candidates: Shortlist, weights: Weights, lexicon: Lexicon
) -> list[tuple[float, Concept]]:
    """The concepts that a phrase may mean, likeliest first, with weights that sum to at most 1.

    A phrase whose head names a common thing asks for that thing. To mean another it needs more
    evidence, above all if that one is never described by the same noun, as a zebra is by "horse".
    """
    chances, head = weights.chances(candidates), parsed.words[parsed.head]
    senses = parsed.head_concepts
    nouns = {head, *(term for sense in senses for term in sense.synonyms)}
    described = set().union(*map(lexicon.described_as, nouns))
    is_class = any(len(sense.includes) >= MIN_CLASS_SIZE for sense in senses)
    is_common = not is_class and any(sense.commonness for sense in senses)
    if is_common:
        fitting = [concept.key in described for concept in candidates.concepts]
        chances[:-1] *= np.where(fitting, 1, MISFIT_ODDS)
    chances = chances[:-1] / chances.sum()
    is_specific = is_common or (lexicon.knows(head) and not is_class and not described)
    share = np.interp(chances.sum(), SPECIFIC_RANGE if is_specific else VAGUE_RANGE, (0, 1))
    chances *= share * chances >= MIN_WEIGHT * chances.sum()
    order = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances)]
    return [(float(share * chances[n] / chances.sum()), candidates.concepts[n]) for n in order]


def _words(text: str) -> set[str]:
    """A text's content words, in the singular."""
    return set(map(_singular, _WORD.findall(text.lower()))) - _FUNCTION_WORDS


_singular = lru_cache(maxsize=50_000)(normalise)
