"""Export the networks as int8 ONNX graphs for `CompiledRuntime`."""

from pathlib import Path
from typing import get_args

import torch

from synground.networks.pretrained import Networks, quiet
from synground.progress import progress
from synground.runtime.base import Network
from synground.runtime.quantise import quantise


@torch.no_grad()
def export_networks(networks: Networks, folder: Path) -> None:
    """Write one graph per network, for batches of one. The networks are used up."""
    shapes, free = networks.shapes, torch.export.Dim.DYNAMIC

    def pixels(patch: int) -> torch.Tensor:
        return torch.zeros(1, 2 * patch, 3 * patch, 3, dtype=torch.uint8)

    examples = {
        "proposer_image": ((pixels(shapes.proposer_patch),), ({1: free, 2: free},)),
        "proposer_text": ((torch.ones(1, 5, dtype=torch.long),), ({1: free},)),
        "namer_image": (
            (pixels(shapes.namer_patch), torch.zeros(1, 5, 4)),
            ({1: free, 2: free}, {1: free}),
        ),
        "namer_text": ((torch.ones(1, shapes.namer_tokens, dtype=torch.long),), None),
    }
    for name in progress(get_args(Network), "Compiling"):
        module = networks.modules.pop(name)
        quantise(module)
        inputs, dynamic_shapes = examples[name]
        with quiet("torch.onnx"):
            torch.onnx.export(
                module.eval(),
                inputs,
                folder / f"{name}.onnx",
                dynamic_shapes=dynamic_shapes,
                opset_version=23,
                dynamo=True,
                external_data=True,  # mapped from disk, so only the token rows in use are read
                optimize=False,  # ONNX Runtime does it faster when it opens the graph
                verbose=False,
            )
