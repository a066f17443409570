"""The trainable weights of `heads.attention` and `heads.ovvg`, as PyTorch modules."""

import torch
from torch import Tensor, nn

from synground.heads.attention import Module
from synground.heads.ovvg import lgfa


def weights_of(module: nn.Module) -> Module:
    """A module's parameters, for the functions in `heads`."""
    return Module(dict(module.named_parameters()))


def attention(width: int) -> nn.ModuleDict:
    """Weights for `heads.attention.attend`."""
    return nn.ModuleDict({n: nn.Linear(width, width) for n in ("query", "key", "value", "out")})


class Lgfa(nn.Module):
    """Language-guided feature attention: see `heads.ovvg.lgfa`."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.attention = heads, attention(width)
        self.image, self.text = nn.Linear(width, width), nn.Linear(width, width)
        self.amplitude = nn.Parameter(torch.tensor([1.0]))
        self.sigma = nn.Parameter(torch.tensor([0.5]))

    def forward(self, image: Tensor, text: Tensor, real: Tensor) -> Tensor:
        return lgfa(weights_of(self), image, text, real, self.heads)
