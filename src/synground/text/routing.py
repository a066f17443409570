"""Carry the namer's understanding of a phrase over to the proposer, which knows only English."""

from dataclasses import dataclass

import numpy as np

from synground.arrays import Array, product, softmax, unit
from synground.photos.colours import COLOURS
from synground.text.colours import CARRIERS

# Chosen on the tuning half of the COCO sample; see docs/model.md.
TEMPERATURE = 0.01
RIDGE = 0.1
REMAINDER_WEIGHT = 0.5
AGREEMENT_RANGE = (0.3, 0.55)
LAST_LATIN = "\u024f"


@dataclass(frozen=True)
class Router:
    """The concept bank in both text spaces, and a linear map between the spaces.

    Attributes:
        namer: The anchor phrases' vectors, the bank's N concepts first, (A, Dn).
        proposer: The same phrases, (A, Dp).
        concepts: Holds N.
        bridge: Maps a difference in the namer's space to the proposer's, (Dn, Dp).
        namer_mean: (Dn,).
        proposer_mean: (Dp,).
        namer_colours: The direction of each colour, (C, Dn).
        proposer_colours: Likewise, (C, Dp).
    """

    namer: Array
    proposer: Array
    concepts: Array
    bridge: Array
    namer_mean: Array
    proposer_mean: Array
    namer_colours: Array
    proposer_colours: Array

    @classmethod
    def fit(cls, namer: Array, proposer: Array, concepts: int) -> "Router":
        """Fit by ridge regression on the vectors of `anchor_phrases` in both spaces."""
        namer_mean, proposer_mean = namer.mean(axis=0), proposer.mean(axis=0)
        inputs = namer - namer_mean
        gram = inputs.T @ inputs + RIDGE * np.eye(len(namer_mean), dtype=np.float32)
        bridge = np.linalg.solve(gram, inputs.T @ (proposer - proposer_mean))
        colours = (
            space[-len(COLOURS) * len(CARRIERS) :].reshape(len(COLOURS), len(CARRIERS), -1).mean(1)
            for space in (namer, proposer)
        )
        count = np.array([concepts])
        return cls(namer, proposer, count, bridge, namer_mean, proposer_mean, *colours)

    @property
    def bank(self) -> tuple[Array, Array]:
        """The concepts' vectors, (N, Dn) and (N, Dp)."""
        return self.namer[: int(self.concepts[0])], self.proposer[: int(self.concepts[0])]

    def agreement(self, phrase: str, namer: Array, proposer: Array | None) -> float:
        """How alike the towers read a phrase, as a cosine; low for all but English."""
        if any(sign.isalpha() and sign > LAST_LATIN for sign in phrase):
            return 0.0
        if proposer is None:
            return AGREEMENT_RANGE[1]
        mapped = product(namer - self.namer_mean, self.bridge)
        return float(unit(mapped) @ unit(proposer - self.proposer_mean))

    def route(self, phrase: str, namer: Array, proposer: Array | None) -> tuple[Array, Array]:
        """Settle the vectors (Dn,) and (Dp,) of a phrase that is not a concept.

        Where the towers read the phrase alike, each keeps its own vector, so new objects and
        attributes survive. Otherwise it moves to the nearest concepts, plus what they leave out.
        """
        if proposer is None:
            return namer, unit(self.proposer_mean + product(namer - self.namer_mean, self.bridge))
        concept_namers, concept_proposers = self.bank
        weights = softmax(product(concept_namers, namer) / TEMPERATURE)
        nearest = product(weights, concept_namers)
        remainder = product(namer - nearest, self.bridge)
        routed = unit(product(weights, concept_proposers) + REMAINDER_WEIGHT * remainder)
        trust = float(np.interp(self.agreement(phrase, namer, proposer), AGREEMENT_RANGE, (0, 1)))
        return unit(namer + (1 - trust) * nearest), unit(trust * proposer + (1 - trust) * routed)
