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


@dataclass(frozen=True)
class Router:
    """The concept bank in both text spaces, and a linear map between the spaces.

    Attributes:
        namer: Concept vectors, (N, Dn).
        proposer: The same concepts, (N, Dp).
        bridge: Maps a difference in the namer's space to the proposer's, (Dn, Dp).
        namer_mean: (Dn,).
        proposer_mean: (Dp,).
        namer_colours: The direction of each colour, (C, Dn).
        proposer_colours: Likewise, (C, Dp).
    """

    namer: Array
    proposer: Array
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
        return cls(
            namer[:concepts], proposer[:concepts], bridge, namer_mean, proposer_mean, *colours
        )

    def route(self, namer: Array, proposer: Array | None) -> tuple[Array, Array]:
        """Settle the vectors (Dn,) and (Dp,) of a phrase that is not a concept.

        Where the towers read the phrase alike, each keeps its own vector, so new objects and
        attributes survive. Otherwise it moves to the nearest concepts, plus what they leave out.
        """
        mapped = product(namer - self.namer_mean, self.bridge)
        if proposer is None:
            return namer, unit(self.proposer_mean + mapped)
        weights = softmax(product(self.namer, namer) / TEMPERATURE)
        nearest = product(weights, self.namer)
        remainder = product(namer - nearest, self.bridge)
        routed = unit(product(weights, self.proposer) + REMAINDER_WEIGHT * remainder)
        agreement = unit(mapped) @ unit(proposer - self.proposer_mean)
        trust = float(np.interp(agreement, AGREEMENT_RANGE, (0, 1)))
        return unit(namer + (1 - trust) * nearest), unit(trust * proposer + (1 - trust) * routed)
