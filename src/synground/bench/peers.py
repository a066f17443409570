"""Other detectors as their documentation runs them: transformers, float32, default resolution."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from synground.networks.pretrained import quiet
from synground.runtime.checkpoints import DEFAULT_DINO, DEFAULT_PROPOSER, PROPOSER, locate

OWL_VIT, GROUNDING_DINO, OWL_V2 = "OWL-ViT B/32", "Grounding DINO-T", "OWLv2-B"
HUB_IDS = {
    OWL_VIT: DEFAULT_PROPOSER,
    GROUNDING_DINO: DEFAULT_DINO,
    OWL_V2: "google/owlv2-base-patch16-ensemble",
}


@dataclass(frozen=True)
class Peer:
    """A transformers detector with its processor."""

    model: Any
    processor: Any
    pretrained: bool

    @torch.inference_mode()
    def run(self, photo: Path, queries: Sequence[str]) -> tuple[Any, tuple[int, int]]:
        """The network's raw outputs, and the photo's height and width."""
        with Image.open(photo) as file:
            image = file.convert("RGB")
        inputs = self.processor(images=image, text=[list(queries)], return_tensors="pt")
        return self.model(**inputs.to(self.model.device)), (image.height, image.width)

    def find(self, photo: Path, queries: Sequence[str]) -> list[list[float]]:
        """From file to boxes. Random weights pass every box, so for them none is kept."""
        outputs, size = self.run(photo, queries)
        keep = {} if self.pretrained else {"threshold": 1.0}
        with quiet("transformers"):
            results = self.processor.post_process_grounded_object_detection(
                outputs, target_sizes=[size], **keep
            )
        return results[0]["boxes"].tolist()


def load_peer(name: str, device: str) -> Peer:
    """Load a peer, or its architecture with seeded random weights if the hub does not serve it."""
    source = locate(DEFAULT_PROPOSER, PROPOSER) if name == OWL_VIT else HUB_IDS[name]
    with quiet("transformers"):
        try:
            model = transformers.AutoModelForZeroShotObjectDetection.from_pretrained(
                source, dtype=torch.float32
            )
            return Peer(model.to(device), transformers.AutoProcessor.from_pretrained(source), True)
        except OSError:
            torch.manual_seed(0)
            model, processor = (
                _random_grounding_dino() if name == GROUNDING_DINO else _random_owlv2()
            )
            return Peer(model.eval().to(device), processor, False)


def _random_grounding_dino() -> tuple[Any, Any]:
    """The default configuration is the published tiny model. Each word is one token, as in BERT."""
    specials = {"[PAD]": 0, "[UNK]": 100, "[CLS]": 101, "[SEP]": 102, "[MASK]": 103, ".": 1012}
    return (
        transformers.GroundingDinoForObjectDetection(transformers.GroundingDinoConfig()),
        transformers.GroundingDinoProcessor(
            transformers.GroundingDinoImageProcessorPil(), transformers.BertTokenizer(specials)
        ),
    )


def _random_owlv2() -> tuple[Any, Any]:
    config = transformers.Owlv2Config(vision_config={"image_size": 960, "patch_size": 16})
    tokenizer = transformers.AutoTokenizer.from_pretrained(locate(DEFAULT_PROPOSER, PROPOSER))
    return (
        transformers.Owlv2ForObjectDetection(config),
        transformers.Owlv2Processor(transformers.Owlv2ImageProcessorPil(), tokenizer),
    )
