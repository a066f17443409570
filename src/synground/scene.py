"""A photo as the towers saw it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from synground.arrays import Array, product
from synground.photos.reading import PhotoSource

PROPOSER_CONTRAST_WEIGHT = 3


@dataclass(frozen=True)
class Evidence:
    """One tower's view of R boxes.

    Attributes:
        vectors: A box's logit for a query is its vector (R, D) times the query's, plus its offset.
        offsets: (R,).
        bank: The log-sum-exp of each box's logits over the concept bank, (R,).
    """

    vectors: Array
    offsets: Array
    bank: Array

    @classmethod
    def gather(cls, parts: Sequence["Evidence"], kept: Array) -> "Evidence":
        """Join several views' boxes, and keep those that a mask marks."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column)[kept] for column in columns))

    def logits(self, texts: Array) -> Array:
        """Logits (Q, R) for unit text vectors (Q, D)."""
        return product(texts, self.vectors.T) + self.offsets


@dataclass(frozen=True, eq=False)
class Scene:
    """An encoded photo. It holds no text, so any number of queries can be put to it cheaply.

    Attributes:
        boxes: Candidate objects, xyxy pixels of the upright original, (R, 4).
        proposer: What the proposer makes of them.
        namer: What the namer makes of them; None at `detail="fast"`.
        colours: Log-odds of each of `COLOURS` against a box's likeliest one, (R, C).
        width: Of the upright original, in pixels.
        height: Likewise.
        photo: The photo's path as given, or None if it did not come from a file.
        backdrop: What results are drawn on: the file, or the pixels if there is none.
        weights: Identifies the weights that encoded it; no others can read it.
    """

    boxes: Array = field(repr=False)
    proposer: Evidence = field(repr=False)
    namer: Evidence | None = field(repr=False)
    colours: Array = field(repr=False)
    width: int
    height: int
    photo: str | None
    backdrop: PhotoSource = field(repr=False)
    weights: str = field(repr=False)


def contrast(
    namer: Evidence | None, proposer: Evidence, namer_texts: Array, proposer_texts: Array
) -> Array:
    """Both towers' joint logits (K, R) for text directions (K, Dn) and (K, Dp).

    Only differences between them mean anything, such as "red" against "blue".
    """
    logits = PROPOSER_CONTRAST_WEIGHT * product(proposer_texts, proposer.vectors.T)
    return logits + product(namer_texts, namer.vectors.T) if namer else logits
