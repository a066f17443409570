"""Build the networks from pretrained checkpoints."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from synground import data
from synground.errors import ModelError
from synground.networks.expert import ExpertImage
from synground.networks.namer import NamerImage, NamerText
from synground.networks.proposer import ProposerImage, ProposerText
from synground.networks.sam import SamBox, SamImage
from synground.networks.updates import apply_updates
from synground.runtime.base import Network, Shapes
from synground.runtime.checkpoints import Checkpoints


@dataclass(frozen=True)
class Networks:
    """The networks in float32 on the CPU, and the input sizes they expect."""

    modules: dict[Network, nn.Module]
    shapes: Shapes

    def fill_banks(self, proposer: Tensor, namer: Tensor) -> None:
        """Give each image network the concepts' text vectors (N, D) in its own space."""
        cast(ProposerImage, self.modules["proposer_image"]).bank.fill(proposer)
        cast(NamerImage, self.modules["namer_image"]).bank.fill(namer)


@torch.no_grad()
def load_networks(checkpoints: Checkpoints) -> Networks:
    """Read both checkpoints. The image networks' concept banks are still empty."""
    detector = load_pretrained(
        transformers.AutoModelForZeroShotObjectDetection, checkpoints.proposer
    )
    siglip = load_pretrained(transformers.SiglipModel, checkpoints.namer)
    shapes = Shapes(
        proposer_side=detector.config.vision_config.image_size,
        proposer_patch=detector.config.vision_config.patch_size,
        proposer_pads=detector.config.model_type == "owlv2",
        proposer_tokens=detector.config.text_config.max_position_embeddings,
        namer_patch=siglip.config.vision_config.patch_size,
        namer_tokens=siglip.config.text_config.max_position_embeddings,
    )
    namer = NamerImage(siglip)
    apply_updates(namer, checkpoints.updates)
    modules: dict[Network, nn.Module] = {
        "proposer_image": ProposerImage(detector),
        "proposer_text": ProposerText(detector),
        "namer_image": namer,
        "namer_text": NamerText(siglip),
    }
    return Networks({name: part.eval() for name, part in modules.items()}, shapes)


@torch.no_grad()
def load_expert(folder: Path) -> ExpertImage:
    """Read DETR, to report COCO's 80 classes in their usual order."""
    try:
        labels = json.loads((folder / "config.json").read_bytes())["id2label"]
        rows = {name: int(row) for row, name in labels.items()}
        tensors = load_file(folder / "model.safetensors")
        return ExpertImage(tensors, [rows[name] for name in data.coco_classes()]).eval()
    except (OSError, KeyError, SafetensorError) as error:
        raise ModelError(f"cannot read DETR's weights in {folder}: {error!r}") from error


@torch.no_grad()
def load_sam(folder: Path, side: int) -> tuple[SamImage, SamBox]:
    """Read SAM 2, for square inputs of `side` pixels."""
    sam = load_pretrained(transformers.Sam2Model, folder)
    return SamImage(sam, side).eval(), SamBox(sam, side).eval()


def load_pretrained(model_class: Any, folder: Path) -> Any:
    """A transformers model in float32. Missing weights are an error."""
    try:
        with quiet("transformers"):
            model, report = model_class.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True
            )
    except Exception as error:  # each weight format has its own errors
        raise ModelError(f"cannot read the weights in {folder}: {error}") from error
    if missing := sorted(report["missing_keys"]):
        raise ModelError(f"{folder} lacks {len(missing)} weights, such as {missing[0]}")
    return model


@contextmanager
def quiet(library: str) -> Iterator[None]:
    """Hide a library's warnings and bars about its own internals, on which no user can act."""
    logger, hub = logging.getLogger(library), transformers.utils.logging
    level, had_bars = logger.level, hub.is_progress_bar_enabled()
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            hub.disable_progress_bar()
            yield
    finally:
        logger.setLevel(level)
        if had_bars:
            hub.enable_progress_bar()
