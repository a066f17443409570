"""Transformer arithmetic on named weights. It takes NumPy arrays or PyTorch tensors.

So a network is written once, trains in PyTorch, and answers without importing it.
"""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

HIDDEN = -1e4  # the logit of what is masked; finite, so that a row of them has a softmax


@dataclass(frozen=True)
class Module:
    """The weights whose names start with a prefix: `module["a"]["b"].weight("c")` is "a.b.c"."""

    weights: Mapping[str, Any]
    prefix: str = ""

    def __getitem__(self, name: str) -> "Module":
        return Module(self.weights, f"{self.prefix}{name}.")

    def weight(self, name: str) -> Any:
        """One of its own tensors."""
        return self.weights[self.prefix + name]


def library(x: Any) -> Any:
    """NumPy or PyTorch, whichever made `x`. Use only what they spell alike."""
    return np if isinstance(x, np.ndarray) else sys.modules["torch"]


def linear(layer: Module, x: Any) -> Any:
    """(..., in) to (..., out), by "weight" (out, in) and "bias", as `torch.nn.Linear` has them."""
    return x @ layer.weight("weight").T + layer.weight("bias")


def layer_norm(layer: Module, x: Any) -> Any:
    """As `torch.nn.LayerNorm` over the last axis."""
    xp = library(x)
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    spread = (xp.mean(centred * centred, axis=-1, keepdims=True) + 1e-5) ** 0.5
    return centred / spread * layer.weight("weight") + layer.weight("bias")


def feed_forward(layers: Module, x: Any) -> Any:
    """The linear layers "0" and "2" with a ReLU between them."""
    return linear(layers["2"], linear(layers["0"], x).clip(0))


def normalised(x: Any) -> Any:
    """Vectors (..., D) at length 1; zeros stay zeros."""
    return x / (library(x).sum(x * x, axis=-1, keepdims=True) + 1e-12) ** 0.5


def masked(logits: Any, real: Any) -> Any:
    """Logits with `HIDDEN` wherever the booleans `real`, which broadcast to them, are False."""
    return library(logits).where(real, logits, HIDDEN)


def attend(layer: Module, queries: Any, keys: Any, real: Any, heads: int, bias: Any = 0) -> Any:
    """Multi-head attention, with the linear layers "query", "key", "value" and "out".

    Args:
        layer: The weights.
        queries: (B, N, C).
        keys: Also the values, (B, M, C).
        real: False for keys that are padding, (B, M).
        heads: How many.
        bias: Added to the logits, (B, heads, N, M).
    """
    xp = library(queries)
    q, k, v = (
        linear(layer[name], x).reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)
        for name, x in (("query", queries), ("key", keys), ("value", keys))
    )
    logits = masked(q @ k.swapaxes(2, 3) / math.sqrt(q.shape[-1]) + bias, real[:, None, None])
    shares = xp.exp(logits - xp.amax(logits, axis=-1, keepdims=True))
    mixed = shares @ v / xp.sum(shares, axis=-1, keepdims=True)
    return linear(layer["out"], mixed.swapaxes(1, 2).reshape(*queries.shape[:2], -1))
