"""The region head's three kinds of small network, each with its loss."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synground.arrays import Array
from synground.heads.layers import mixed, moved, perceptron
from synground.training.features import Features
from synground.training.targets import looseness, paired_iou, tightness
from synground.training.trainer import Recipe

Rows = Mapping[str, Tensor]
Losses = Callable[[Tensor, Rows], dict[str, Tensor]]  # outputs and rows to each row's losses


def refiner_losses(outputs: Tensor, rows: Rows) -> dict[str, Tensor]:
    """Four moves towards the truth, and a guess at how tightly the moved box fits."""
    overlaps = paired_iou(moved(rows["boxes"], outputs[:, :4]), rows["truth"])
    fit = torch.as_tensor(tightness(overlaps.detach()))
    quality = F.binary_cross_entropy_with_logits(outputs[:, 4], fit, reduction="none")
    return {"box": looseness(overlaps), "quality": 2 * quality}


def mixer_losses(outputs: Tensor, rows: Rows) -> dict[str, Tensor]:
    """Each edge's leaning from the proposer's box to the expert's."""
    boxes = mixed(rows["boxes"], rows["others"], outputs.reshape(-1, 4))
    return {"box": looseness(paired_iou(boxes, rows["truth"]))}


def scorer_losses(outputs: Tensor, rows: Rows) -> dict[str, Tensor]:
    """A correction to each pair's logit."""
    logits = rows["start"] + outputs[:, 0]
    return {"score": F.binary_cross_entropy_with_logits(logits, rows["targets"], reduction="none")}


class Perceptron(Recipe[Features]):
    """Learns from rows of "cues" and "weights", and whatever else its losses read.

    Args:
        sizes: Of the hidden layers and the output, which starts at zero.
        mean: Of the cues, (C,).
        scale: What the centred cues are multiplied by, (C,).
        losses: Gives each row's.
        seed: Of the first weights.
    """

    def __init__(
        self, sizes: Sequence[int], mean: Array, scale: Array, losses: Losses, seed: int
    ) -> None:
        super().__init__()
        self.mean, self.scale = nn.Buffer(torch.tensor(mean)), nn.Buffer(torch.tensor(scale))
        self.losses, self.layers = losses, first_layers((len(mean), *sizes), seed)

    def counts(self, items: Sequence[Features]) -> Mapping[str, float]:
        total = sum(float(item["weights"].sum()) for item in items)
        return dict.fromkeys(("box", "quality", "score"), total)

    def forward(self, items: Sequence[Features]) -> dict[str, Tensor]:
        rows = {
            name: torch.from_numpy(np.concatenate([item[name] for item in items])).to(self.mean)
            for name in items[0]
        }
        cues = (rows["cues"] - self.mean) * self.scale
        outputs = perceptron(dict(self.layers), cues, torch.matmul).float()
        return {name: (v * rows["weights"]).sum() for name, v in self.losses(outputs, rows).items()}

    def export(self, shares: Array | float = 1.0) -> dict[str, Array]:
        """Layers that take raw cues, with each output multiplied by its share."""
        layers = {name: value.numpy(force=True) for name, value in self.layers.items()}
        first = layers["weight0"] * self.scale.numpy(force=True)[:, None]
        layers |= {"weight0": first, "bias0": layers["bias0"] - self.mean.numpy(force=True) @ first}
        last = len(layers) // 2 - 1
        layers |= {name: layers[name] * shares for name in (f"weight{last}", f"bias{last}")}
        return {name: value.astype(np.float32) for name, value in layers.items()}


def first_layers(sizes: Sequence[int], seed: int) -> nn.ParameterDict:
    """Weights for `perceptron` that give zeros at first."""
    generator, layers = torch.Generator().manual_seed(seed), nn.ParameterDict()
    for depth, (inputs, outputs) in enumerate(pairwise(sizes)):
        spread = 0 if depth == len(sizes) - 2 else (2 * inputs) ** -0.5
        layers[f"weight{depth}"] = spread * torch.randn(inputs, outputs, generator=generator)
        layers[f"bias{depth}"] = torch.zeros(outputs)
    return layers
