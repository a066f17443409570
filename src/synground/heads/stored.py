"""Heads as the tensors and settings of a weights file."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from synground.arrays import Array
from synground.errors import ModelError
from synground.heads.grounder import Design, GrounderHead
from synground.heads.region import RegionHead
from synground.heads.taught import Classes, TaughtHead
from synground.weights import Weights


class _Region(msgspec.Struct, forbid_unknown_fields=True):
    layers: tuple[str, ...]
    scales: dict[str, tuple[float, float]]
    expert_phrases: tuple[str, ...]


class _Taught(msgspec.Struct, forbid_unknown_fields=True):
    names: tuple[str, ...]
    phrases: tuple[tuple[str, ...], ...]


class _Settings(msgspec.Struct, forbid_unknown_fields=True):
    region: _Region | None = None
    taught: _Taught | None = None
    grounder: Design | None = None


@dataclass(frozen=True)
class Heads:
    """A model's heads. Any may be missing."""

    region: RegionHead | None = None
    taught: TaughtHead | None = None
    grounder: GrounderHead | None = None

    @classmethod
    def of(cls, weights: Weights, name: object) -> "Heads":
        """Take them from a file's content; `name` is the file's, for errors."""
        region = taught = grounder = None
        try:
            settings = msgspec.convert(weights.header.settings, _Settings)
            if own := settings.region:
                layers = {part: _single(weights.under(f"region.{part}")) for part in own.layers}
                region = RegionHead(dict(layers), own.scales, own.expert_phrases)
            if listed := settings.taught:
                tensors = _single(weights.under("taught"))
                texts = tensors.pop("namer_texts"), tensors.pop("proposer_texts")
                taught = TaughtHead(Classes(listed.names, listed.phrases, texts), tensors)
            if design := settings.grounder:
                grounder = GrounderHead(design, _single(weights.under("grounder")))
        except (msgspec.ValidationError, KeyError) as error:
            raise ModelError(f"{name} is damaged: {error}") from error
        return cls(region, taught, grounder)

    def settings(self) -> dict[str, Any]:
        """For the file's header."""
        region, taught = self.region, self.taught
        settings = _Settings(
            _Region(tuple(region.layers), region.scales, region.expert_phrases) if region else None,
            _Taught(taught.classes.names, taught.classes.phrases) if taught else None,
            self.grounder.design if self.grounder else None,
        )
        return dict(msgspec.to_builtins(settings))

    def tensors(self) -> dict[str, Array]:
        """For the file's body."""
        groups = {f"region.{k}": v for k, v in (self.region.layers if self.region else {}).items()}
        if self.taught:
            namer, proposer = self.taught.classes.texts
            groups["taught"] = {
                **self.taught.weights,
                "namer_texts": namer,
                "proposer_texts": proposer,
            }
        if self.grounder:
            groups["grounder"] = self.grounder.weights
        return {f"{group}.{k}": v for group, own in groups.items() for k, v in own.items()}


def _single(tensors: dict[str, Array]) -> dict[str, Array]:
    if not tensors:
        raise KeyError("some of its tensors are missing")
    return {name: value.astype(np.float32) for name, value in tensors.items()}
