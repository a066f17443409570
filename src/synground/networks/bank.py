"""How well a box matches any of a fixed bank of concepts: the bar that a query must clear."""

import torch
from torch import Tensor, nn

from synground.networks.transformer import linear_from


class Bank(nn.Module):
    """The log-sum-exp (B, R) of box vectors (B, R, D) times every concept's text vector."""

    def fill(self, concepts: Tensor) -> None:
        """Set the concepts' text vectors, (N, D)."""
        self.concepts = linear_from(concepts, concepts.new_zeros(len(concepts)))

    def forward(self, vectors: Tensor) -> Tensor:
        logits = self.concepts(vectors).float()
        peak = logits.amax(dim=-1, keepdim=True)
        return torch.exp((logits - peak).clamp(min=-30)).sum(dim=-1).log() + peak[..., 0]
