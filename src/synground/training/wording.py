"""Train the text side on the lexicon: which concept a paraphrase means, and when it means none.

The towers stay frozen, so with their vectors at hand this takes about two minutes on a CPU.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from synground import data
from synground.arrays import Array, unit
from synground.lexicon.file import Concept
from synground.lexicon.index import Lexicon, Match
from synground.progress import progress
from synground.text.grammar import parse
from synground.text.paraphrases import Table, Weights, concept_texts, probe_cues, shortlist
from synground.text.routing import Router
from synground.text.spelling import normalise

# Both towers' vectors of phrases, (N, Dn) and (N, Dp); zeros where the proposer cannot read one.
Embed = Callable[[Sequence[str]], tuple[Array, Array]]

MATCHING_WIDTH = 320
ADAPTER_RIDGE = 0.5
PROBE_DECAY = 2e-5
# The share of queries outside the lexicon that each kind is taken to be.
SHARES = {
    "paraphrase": 0.4,
    "translation": 0.08,
    "refined": 0.16,
    "novel": 0.16,
    "unlisted name": 0.08,
    "described": 0.05,
    "unlisted description": 0.03,
    "general": 0.04,
}
DEMAND = {1: 1.0, 2: 1.0, 3: 3.0}  # how often a description is asked for, by commonness
NAMING_KINDS = ("refined", "novel", "general", "unlisted name")


class Example(NamedTuple):
    """A training phrase.

    Attributes:
        kind: One of `SHARES`.
        phrase: Normalised.
        concept: The position of the concept that it comes from, if any.
        row: Its own row in the table, if any.
    """

    kind: str
    phrase: str
    concept: int | None = None
    row: int | None = None


@dataclass(frozen=True)
class Corpus:
    """All training text.

    Attributes:
        concepts: The bank.
        texts: Each concept's texts.
        others: Queries that mean no concept as it stands, each after its kind.
    """

    concepts: Sequence[Concept]
    texts: list[list[str]]
    others: list[tuple[str, str]]

    @classmethod
    def of(cls, concepts: Sequence[Concept], fits: Callable[[str], bool]) -> "Corpus":
        """The texts of some concepts that the towers can read, and the package's other queries."""
        texts = [list(filter(fits, concept_texts(concept))) for concept in concepts]
        return cls(concepts, texts, [(kind, normalise(q)) for kind, q in data.other_queries()])

    def examples(self) -> Iterator[Example]:
        """Each description stands once for its concept, and some also for one that is missing."""
        row = 0
        for number, (concept, texts) in enumerate(zip(self.concepts, self.texts, strict=True)):
            descriptions = set(map(normalise, concept.descriptions))
            yield Example("unlisted name", texts[0], number)
            yield Example("unlisted description", texts[-1], number)
            for place, text in enumerate(texts):
                if text in descriptions:
                    yield Example("paraphrase", text, number, row + place)
            if concept.commonness == 3:
                for terms in list(concept.translations.values())[number % 2 :: 2]:
                    yield Example("translation", normalise(terms[0]), number)
            row += len(texts)
        yield from (Example(kind, phrase) for kind, phrase in self.others)


class _Without(Lexicon):
    """A lexicon in which no term leads to one of the concepts."""

    def __init__(self, lexicon: Lexicon, hidden: Concept) -> None:
        self.own, self.built_in, self._hidden = lexicon.own, lexicon.built_in, hidden.key

    def lookup(self, text: str) -> list[Match]:
        return [match for match in super().lookup(text) if match.concept.key != self._hidden]


def remembering(embed: Embed, memory: dict[str, tuple[Array, Array]]) -> Embed:
    """The same function, which keeps each phrase's vectors in `memory` and computes them once."""

    def remembered(phrases: Sequence[str]) -> tuple[Array, Array]:
        if new := [phrase for phrase in dict.fromkeys(phrases) if phrase not in memory]:
            memory.update(zip(new, zip(*embed(new), strict=True), strict=True))
        namers, proposers = zip(*(memory[phrase] for phrase in phrases), strict=True)
        return np.stack(namers), np.stack(proposers)

    return remembered


def train(corpus: Corpus, embed: Embed, router: Router, lexicon: Lexicon) -> tuple[Weights, Table]:
    """Fit all weights. The router's first rows must be the corpus's concepts."""
    namer, proposer = embed([text for texts in corpus.texts for text in texts])
    counts = [len(texts) for texts in corpus.texts]
    mean, nothing = namer.mean(axis=0), np.zeros(0)
    axes = np.linalg.eigh(np.cov(unit(namer - mean).T))[1][:, ::-1][:, :MATCHING_WIDTH]
    names = np.hstack([router.namer, router.proposer])[np.repeat(range(len(counts)), counts)]
    readable = proposer.any(axis=1)
    adapter = _ridge(np.hstack([namer, proposer])[readable], names[readable])
    weights = Weights(mean, axes.astype(np.float32), nothing, nothing, nothing, *adapter)
    table = Table(corpus.concepts, weights.project(namer), np.cumsum([0, *counts[:-1]]))
    return _fit_choices(weights, table, list(corpus.examples()), embed, router, lexicon), table


def _ridge(inputs: Array, outputs: Array) -> tuple[Array, Array]:
    means = np.stack([inputs.mean(axis=0), outputs.mean(axis=0)])
    inputs = inputs - means[0]
    gram = inputs.T @ inputs + ADAPTER_RIDGE * np.eye(inputs.shape[1], dtype=np.float32)
    return np.linalg.solve(gram, inputs.T @ (outputs - means[1])), means


def _fit_choices(
    weights: Weights,
    table: Table,
    examples: list[Example],
    embed: Embed,
    router: Router,
    lexicon: Lexicon,
) -> Weights:
    namer, proposer = embed([example.phrase for example in examples])
    points, kinds = weights.project(namer), [example.kind for example in examples]
    parses = [
        parse(phrase, _Without(lexicon, table.concepts[concept]))
        if concept is not None and kind.startswith("unlisted")
        else parse(phrase, lexicon)
        for kind, phrase, concept, _ in examples
    ]
    importance = torch.tensor(_importance(examples, table))

    cues = torch.tensor(np.stack(list(map(probe_cues, points, parses))))
    describes = torch.tensor([kind not in (*NAMING_KINDS, "translation") for kind in kinds])
    probe = _minimise(
        cues.shape[1],
        lambda w: (
            importance
            @ F.binary_cross_entropy_with_logits(cues @ w, describes.double(), reduction="none")
            + PROBE_DECAY * w.square().sum()
        ),
    )
    weights = replace(weights, probe=probe)

    spellings = {normalise(text): text for c in table.concepts for text in c.descriptions}
    lists, answers = [], []
    for at, (kind, phrase, concept, row) in enumerate(progress(examples, "Training on wordings")):
        similarities = table.similarities(points[at], row)
        if kind.startswith("unlisted"):
            similarities[:, concept] = -1
        candidates = shortlist(
            parses[at],
            similarities,
            table,
            lexicon,
            descriptiveness=weights.descriptiveness(points[at], parses[at]),
            agreement=router.agreement(
                phrase, namer[at], proposer[at] if proposer[at].any() else None
            ),
            unsaid=spellings.get(phrase, ""),
        )
        numbers = [table.numbers[candidate.key] for candidate in candidates.concepts]
        lists.append(candidates)
        answers.append(numbers.index(concept) if concept in numbers else len(numbers))
    own = torch.tensor(np.stack([candidates.cues for candidates in lists]))
    other = torch.tensor(np.stack([candidates.other for candidates in lists]))
    width = own.shape[-1]

    def loss(w: Tensor) -> Tensor:
        logits = torch.column_stack([own @ w[:width], other @ w[width:]])
        return importance @ F.cross_entropy(logits, torch.tensor(answers), reduction="none")

    fitted = _minimise(width + other.shape[-1], loss)
    return replace(weights, candidate=fitted[:width], other=fitted[width:])


def _importance(examples: list[Example], table: Table) -> Array:
    """Each example's weight: its kind's share, of which common concepts get the most."""
    weights = np.array(
        [
            DEMAND[int(table.commonness[concept])] if kind == "paraphrase" else 1.0
            for kind, _, concept, _ in examples
        ]
    )
    kinds = np.array([example.kind for example in examples])
    for kind, share in SHARES.items():
        weights[kinds == kind] *= share / weights[kinds == kind].sum()
    return weights


@torch.enable_grad()
def _minimise(size: int, loss: Callable[[Tensor], Tensor]) -> Array:
    weights = torch.zeros(size, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=300, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        value = loss(weights)
        value.backward()
        return value

    optimiser.step(step)
    return weights.detach().float().numpy()
