"""OV-VG's leak-free network: CLIP's ResNet and text tower under an untrained Grounding DINO."""

from types import SimpleNamespace
from typing import Any, Self

import transformers
from torch import Tensor, nn

from synground.dino.network import Dino
from synground.extras import papers_extra

STAGES = (2, 3, 4)  # at strides 8, 16 and 32


class ClipImage(nn.Module):
    """The ResNet without its pooling. Its batch norms stay as they are, as is usual for DETRs."""

    def __init__(self, resnet: Any) -> None:
        super().__init__()
        resnet.attnpool = None
        self.resnet = resnet.eval()
        for module in resnet.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, pixels: Tensor, **_: object) -> SimpleNamespace:
        levels = self.resnet.forward_intermediates(pixels, list(STAGES), intermediates_only=True)
        return SimpleNamespace(feature_maps=levels["image_intermediates"])


class ClipText(nn.Module):
    """The text tower's tokens. It is causal, so it needs no mask for padding."""

    def __init__(self, tower: Any) -> None:
        super().__init__()
        tower.output_tokens, tower.text_projection = True, None
        self.tower = tower

    def forward(self, ids: Tensor, *_: object, **__: object) -> SimpleNamespace:
        return SimpleNamespace(last_hidden_state=self.tower(ids)[1])


def new_clip(design: dict[str, Any]) -> Any:
    """open_clip's model for a checkpoint's "model_cfg", with random weights."""
    with papers_extra("CLIP's ResNet"):
        import open_clip
    return open_clip.CustomTextCLIP(**design)


def clip_config(design: dict[str, Any], **sizes: Any) -> Any:
    """Grounding DINO's configuration for these towers. Its own backbones only state the widths."""
    width, text = design["vision_cfg"]["width"], design["text_cfg"]
    return transformers.GroundingDinoConfig(
        backbone_config=transformers.ResNetConfig(
            hidden_sizes=[width * 4 * 2**stage for stage in range(4)],
            depths=[1] * 4,
            out_indices=list(STAGES),
        ),
        text_config=transformers.BertConfig(
            vocab_size=1, hidden_size=text["width"], num_hidden_layers=0, num_attention_heads=1
        ),
        max_text_len=text["context_length"],
        dropout=0.0,
        **sizes,
    )


def put_in(clip: Any, network: Dino, delimiters: list[int]) -> None:
    """Replace a network's backbones by CLIP's towers, and BERT's phrase delimiters by these."""
    core = network.detector.model
    network.backbone, core.text_backbone = ClipImage(clip.visual), ClipText(clip.text)
    core.special_tokens = core.special_tokens.new_tensor(delimiters)
