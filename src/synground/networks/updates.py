"""Changes to pretrained weights: low-rank adapters (LoRA, arXiv 2106.09685) and their stored form.

An update to the parameter NAME is a difference `NAME.delta`, or a pair `NAME.up` (out, rank) and
`NAME.down` (rank, in) whose product is one, or both.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synground.arrays import Array
from synground.errors import ModelError

PARTNERS = {"up": "down", "down": "up"}


class LowRank(nn.Module):
    """A linear layer plus a trained product of two thin matrices, which starts at zero."""

    def __init__(self, base: nn.Linear, rank: int, generator: torch.Generator) -> None:
        super().__init__()
        self.base = base
        down = torch.randn(rank, base.in_features, generator=generator) / base.in_features**0.5
        self.down = nn.Parameter(down.to(base.weight))
        self.up = nn.Parameter(base.weight.new_zeros(base.out_features, rank))

    def forward(self, x: Tensor) -> Tensor:
        return self.base(x) + F.linear(F.linear(x, self.down), self.up)


def add_adapters(module: nn.Module, rank: int, generator: torch.Generator) -> None:
    """Wrap each linear layer within a module in a `LowRank`."""
    for name, child in list(module.named_children()):
        if isinstance(child, nn.Linear):
            setattr(module, name, LowRank(child, rank, generator))
        else:
            add_adapters(child, rank, generator)


def collect_updates(trained: nn.Module, original: nn.Module, share: float = 1) -> dict[str, Array]:
    """The updates that take `original` a share of the way to its trained copy."""
    before, updates = dict(original.named_parameters()), {}
    for name, value in trained.named_parameters():
        layer, _, part = name.rpartition(".")
        if not value.requires_grad:
            continue
        if name not in before:
            updates[f"{layer}.weight.{part}"] = share * value if part == "up" else value
        elif (change := value - before[name].to(value)).any():  # a last block may skip layers
            updates[f"{name}.delta"] = share * change
    return {name: value.numpy(force=True).copy() for name, value in updates.items()}


def join_updates(first: Mapping[str, Array], second: Mapping[str, Array]) -> dict[str, Array]:
    """Updates with the effect of both."""
    joined = {**first, **second}
    for name in first.keys() & second.keys():
        if name.endswith(".delta"):
            joined[name] = first[name] + second[name]
        else:
            joined[name] = np.concatenate([first[name], second[name]], int(name.endswith(".up")))
    return joined


@torch.no_grad()
def apply_updates(module: nn.Module, tensors: Mapping[str, Array]) -> None:
    """Add stored updates to a module's weights. Raises `ModelError` at one that does not fit."""
    parameters = dict(module.named_parameters())
    for key, value in tensors.items():
        name, _, part = key.rpartition(".")
        try:
            weight, change = parameters[name], torch.tensor(value).float()
            if part != "delta":
                partner = tensors[f"{name}.{PARTNERS[part]}"]
                if part == "down":
                    continue
                change = change @ torch.tensor(partner).float()
        except (KeyError, RuntimeError) as error:
            raise ModelError(f"the update {key} does not fit this network") from error
        if change.shape != weight.shape:
            raise ModelError(f"the update {key} was made for a network of another size")
        weight.data = weight + change.to(weight)  # not in place: it may be mapped from a file
