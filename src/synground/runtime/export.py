"""Export the networks as int8 ONNX graphs for `CompiledRuntime`."""

from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn

from synground import data
from synground.networks.expert import ExpertImage, ResNet
from synground.networks.pretrained import Networks, load_sam, quiet
from synground.photos.reading import read_photo
from synground.photos.views import proportional_view
from synground.progress import progress
from synground.runtime.base import EXPERT_CELL, Network
from synground.runtime.quantise import quantise, quantise_plainly
from synground.runtime.quantise_resnet import OnnxInt8ResNet

FREE = torch.export.Dim.DYNAMIC


@torch.no_grad()
def export_networks(networks: Networks, folder: Path) -> None:
    """Write one graph per network, for batches of one. The networks are used up."""
    shapes = networks.shapes

    def pixels(patch: int) -> Tensor:
        return torch.zeros(1, 2 * patch, 3 * patch, 3, dtype=torch.uint8)

    examples: dict[Network, tuple[tuple[Tensor, ...], Any]] = {
        "proposer_image": ((pixels(shapes.proposer_patch),), ({1: FREE, 2: FREE},)),
        "proposer_text": ((torch.ones(1, 5, dtype=torch.long),), ({1: FREE},)),
        "namer_image": (
            (pixels(shapes.namer_patch), torch.zeros(1, 5, 4)),
            ({1: FREE, 2: FREE}, {1: FREE}),
        ),
        "namer_text": ((torch.ones(1, shapes.namer_tokens, dtype=torch.long),), None),
    }
    for name, (inputs, dynamic_shapes) in progress(examples.items(), "Compiling"):
        quantise(module := networks.modules.pop(name))
        _export(module, inputs, dynamic_shapes, folder / f"{name}.onnx")


@torch.no_grad()
def export_expert(expert: ExpertImage, folder: Path) -> None:
    """Write the expert's graph. Ranges come from the sample photo: plain, inverted and tiled."""
    image = read_photo(data.SAMPLE_PHOTO, min_side=512).image
    large, small = (
        torch.tensor(proportional_view(image, cells, EXPERT_CELL).pixels)[None]
        for cells in (250, 15)
    )
    samples = map(expert.normalise, (large, 255 - large.flip(1), small.repeat(1, 4, 4, 1)))
    expert.backbone = OnnxInt8ResNet(cast(ResNet, expert.backbone), samples)
    quantise(expert)
    _export(expert, (small,), ({1: FREE, 2: FREE},), folder / "expert_image.onnx")


@torch.no_grad()
def export_sam(checkpoint: Path, side: int, folder: Path) -> None:
    """Write the graphs of SAM's two halves, for one photo and one box."""
    image, box = load_sam(checkpoint, side)
    pixels = torch.zeros(1, side, side, 3, dtype=torch.uint8)
    features = tuple(part.contiguous() for part in image(pixels))
    quantise_plainly(image.blocks)
    quantise_plainly(box)
    _export(image, (pixels,), None, folder / "sam_image.onnx")
    _export(box, (*features, torch.zeros(1, 4)), None, folder / "sam_box.onnx")


def _export(module: nn.Module, inputs: tuple[Tensor, ...], dynamic_shapes: Any, path: Path) -> None:
    with quiet("torch.onnx"):
        torch.onnx.export(
            module.eval(),
            inputs,
            path,
            dynamic_shapes=dynamic_shapes,
            opset_version=23,
            dynamo=True,
            external_data=True,  # mapped from disk, so only the token rows in use are read
            optimize=False,  # ONNX Runtime does it faster when it opens the graph
            verbose=False,
        )
