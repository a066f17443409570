"""The trainable weights of `heads.grounder`."""

from typing import TypeVar

import torch
from torch import nn

from synground.heads.grounder import Batch, Design, Proposal, answer
from synground.networks.ovvg import Lgfa, attention, weights_of

Layer = TypeVar("Layer", bound=nn.Module)
ENHANCER = ("image_text", "text_image", "text", "image")  # each layer's attention blocks
DECODER = ("self", "image", "text")


class Grounder(nn.Module):
    """Untrained, it answers as reasoning alone does.

    Args:
        design: Its sizes.
        example: Gives the sizes of the inputs.
        roles: The kinds of text token.
    """

    def __init__(self, design: Design, example: Batch, roles: int) -> None:
        super().__init__()
        self.design, width = design, design.width
        self.objects = nn.Linear(example.objects.shape[-1], width)
        self.start = nn.Linear(1, width)
        self.regions = _zero(nn.Linear(example.regions.shape[-1], width))
        self.texts = _zero(nn.Linear(example.texts.shape[-1], width))
        self.layout = nn.Linear(example.layout.shape[-1], design.heads)
        self.roles = nn.Parameter(0.5 * torch.randn(roles, width))
        scores = 0.2 * torch.randn(roles, example.scores.shape[-1], 1 + width)
        self.role_scores = nn.Parameter(scores * (torch.arange(1 + width) > 0))
        self.prior = _zero(nn.Linear(example.objects.shape[-1], 1))
        self.norm, self.mlp = nn.LayerNorm(width), _mlp(width, width)
        self.enhancer = nn.ModuleList(_layer(width, ENHANCER) for _ in range(design.enhancers))
        self.decoder = nn.ModuleList(_layer(width, DECODER) for _ in range(design.decoders))
        if design.lgfa:
            self.lgfa = Lgfa(width, design.heads)
        if design.tiqs:
            self.selection = nn.Parameter(torch.zeros(1))
        self.query_norm, self.text_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query_out, self.text_out = nn.Linear(width, width), nn.Linear(width, width)
        self.box = _mlp(width, 4)
        _zero(self.box[2])
        self.trust, self.contrast = nn.Parameter(torch.ones(1)), nn.Parameter(torch.zeros(1))

    def forward(self, batch: Batch) -> list[Proposal]:
        return answer(weights_of(self), self.design, batch)


def _zero(layer: Layer) -> Layer:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def _mlp(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, outputs))


def _layer(width: int, blocks: tuple[str, ...]) -> nn.ModuleDict:
    parts = {
        name: nn.ModuleDict({"norm": nn.LayerNorm(width), "attention": attention(width)})
        for name in blocks
    }
    return nn.ModuleDict({**parts, "norm": nn.LayerNorm(width), "mlp": _mlp(width, width)})
