"""The pre-norm transformer that every image and text tower is made of."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class QuickGelu(nn.Module):
    """CLIP's sigmoid approximation of GELU."""

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(1.702 * x)


ACTIVATIONS = {
    "quick_gelu": QuickGelu(),
    "gelu": nn.GELU(),
    "gelu_pytorch_tanh": nn.GELU(approximate="tanh"),
}


class Attention(nn.Module):
    """Multi-head attention without projections: packed q, k, v (B, T, 3C) to (B, T, C)."""

    def __init__(self, heads: int, *, causal: bool) -> None:
        super().__init__()
        self.heads = heads
        self.causal = causal

    def forward(self, qkv: Tensor) -> Tensor:
        return self.attend(*qkv.chunk(3, dim=-1))

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Queries (B, T, C) read keys and values (B, M, C)."""
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in (q, k, v))
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=self.causal)
        return mixed.transpose(1, 2).flatten(2)


class Block(nn.Module):
    """Attention, then an MLP, each on a normed copy of the residual stream (B, T, C).

    Args:
        layer: A CLIP-style encoder layer from transformers, whose weights this block takes over.
        config: That layer's tower configuration.
        causal: Whether a token attends only to itself and earlier ones.
    """

    def __init__(self, layer: Any, config: Any, *, causal: bool) -> None:
        super().__init__()
        source = layer.self_attn
        parts = (source.q_proj, source.k_proj, source.v_proj)
        self.norm1: nn.LayerNorm = layer.layer_norm1
        self.qkv = linear_from(
            torch.cat([part.weight for part in parts]), torch.cat([part.bias for part in parts])
        )
        self.attention = Attention(config.num_attention_heads, causal=causal)
        self.proj: nn.Linear = source.out_proj
        self.norm2: nn.LayerNorm = layer.layer_norm2
        self.fc1: nn.Linear = layer.mlp.fc1
        self.activation = ACTIVATIONS[config.hidden_act]
        self.fc2: nn.Linear = layer.mlp.fc2

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.proj(self.attention(self.qkv(self.norm1(x))))
        return x + self.fc2(self.activation(self.fc1(self.norm2(x))))


class Transformer(nn.Sequential):
    """A stack of blocks, (B, T, C) to (B, T, C). Its output must pass through a LayerNorm."""

    @classmethod
    def from_layers(cls, layers: Iterable[Any], config: Any, *, causal: bool) -> "Transformer":
        """Take over the encoder layers of a transformers tower."""
        return cls(*(Block(layer, config, causal=causal) for layer in layers))


def linear_from(weight: Tensor, bias: Tensor) -> nn.Linear:
    """Make a linear layer from a weight (out, in) and a bias (out,)."""
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight = nn.Parameter(weight.detach())
    layer.bias = nn.Parameter(bias.detach())
    return layer
