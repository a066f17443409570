"""Build the four networks from pretrained checkpoints."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import torch
import transformers
from torch import Tensor, nn

from synground.errors import ModelError
from synground.networks.namer import NamerImage, NamerText
from synground.networks.proposer import ProposerImage, ProposerText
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
    detector = _load(transformers.AutoModelForZeroShotObjectDetection, checkpoints.proposer)
    siglip = _load(transformers.SiglipModel, checkpoints.namer)
    shapes = Shapes(
        proposer_side=detector.config.vision_config.image_size,
        proposer_patch=detector.config.vision_config.patch_size,
        proposer_pads=detector.config.model_type == "owlv2",
        proposer_tokens=detector.config.text_config.max_position_embeddings,
        namer_patch=siglip.config.vision_config.patch_size,
        namer_tokens=siglip.config.text_config.max_position_embeddings,
    )
    modules: dict[Network, nn.Module] = {
        "proposer_image": ProposerImage(detector),
        "proposer_text": ProposerText(detector),
        "namer_image": NamerImage(siglip),
        "namer_text": NamerText(siglip),
    }
    return Networks({name: part.eval() for name, part in modules.items()}, shapes)


def _load(model_class: Any, folder: Path) -> Any:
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
