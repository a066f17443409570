"""The expert knows COCO's 80 classes well: DETR with a ResNet-50 (arXiv 2005.12872).

transformers builds this checkpoint through timm and torchvision, and a torchvision that does not
match the installed PyTorch breaks transformers itself. So its few layers are put together here.
"""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synground.networks.transformer import Attention, linear_from

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
BACKBONE = "model.backbone.conv_encoder.model"
STAGE_DEPTHS = (3, 4, 6, 3)
HEADS, DEPTH = 8, 6
Tensors = Mapping[str, Tensor]


def _convolution(tensors: Tensors, name: str, norm: str, stride: int = 1) -> nn.Conv2d:
    """A convolution with its batch norm folded in."""
    gain = tensors[f"{norm}.weight"] * (tensors[f"{norm}.running_var"] + 1e-5).rsqrt()
    weight = tensors[f"{name}.weight"] * gain[:, None, None, None]
    outputs, inputs, side, _ = weight.shape
    layer = nn.Conv2d(inputs, outputs, side, stride, side // 2, device="meta")
    layer.weight = nn.Parameter(weight)
    layer.bias = nn.Parameter(tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"])
    return layer


def _linear(tensors: Tensors, name: str) -> nn.Linear:
    return linear_from(tensors[f"{name}.weight"].flatten(1), tensors[f"{name}.bias"])


def _norm(tensors: Tensors, name: str) -> nn.LayerNorm:
    norm = nn.LayerNorm(len(tensors[f"{name}.bias"]))
    norm.load_state_dict({part: tensors[f"{name}.{part}"] for part in ("weight", "bias")})
    return norm


class Bottleneck(nn.Module):
    """A residual block of three convolutions."""

    def __init__(self, tensors: Tensors, name: str, stride: int) -> None:
        super().__init__()
        self.narrow = _convolution(tensors, f"{name}.conv1", f"{name}.bn1")
        self.mix = _convolution(tensors, f"{name}.conv2", f"{name}.bn2", stride)
        self.widen = _convolution(tensors, f"{name}.conv3", f"{name}.bn3")
        self.shortcut: nn.Module = nn.Identity()
        if f"{name}.downsample.0.weight" in tensors:
            parts = (f"{name}.downsample.0", f"{name}.downsample.1")
            self.shortcut = _convolution(tensors, *parts, stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.widen(self.mix(self.narrow(x).relu()).relu()) + self.shortcut(x)).relu()


class ResNet(nn.Module):
    """Normalised pixels (B, 3, H, W) to features (B, 2048, H / 32, W / 32)."""

    def __init__(self, tensors: Tensors) -> None:
        super().__init__()
        self.stem = _convolution(tensors, f"{BACKBONE}.conv1", f"{BACKBONE}.bn1", 2)
        self.blocks = nn.Sequential(
            *(
                Bottleneck(tensors, f"{BACKBONE}.layer{stage}.{n}", 2 if stage > 1 and not n else 1)
                for stage, depth in enumerate(STAGE_DEPTHS, 1)
                for n in range(depth)
            )
        )

    def forward(self, pixels: Tensor) -> Tensor:
        return self.blocks(F.max_pool2d(self.stem(pixels).relu(), 3, 2, 1))


class Reading(nn.Module):
    """Attention of tokens (B, T, C) to a memory (B, M, C), then the residual and its norm."""

    def __init__(self, tensors: Tensors, name: str) -> None:
        super().__init__()
        self.q, self.k, self.v, self.out = (
            _linear(tensors, f"{name}.{part}_proj") for part in ("q", "k", "v", "out")
        )
        self.attention = Attention(HEADS, causal=False)
        self.norm = _norm(tensors, f"{name}_layer_norm")

    def forward(self, x: Tensor, places: Tensor, memory: Tensor, memory_places: Tensor) -> Tensor:
        parts = (self.q(x + places), self.k(memory + memory_places), self.v(memory))
        return self.norm(x + self.out(self.attention.attend(*parts)))


class Layer(nn.Module):
    """A post-norm encoder layer, or with cross-attention a decoder layer."""

    def __init__(self, tensors: Tensors, name: str, *, decodes: bool) -> None:
        super().__init__()
        self.own = Reading(tensors, f"{name}.self_attn")
        self.cross = Reading(tensors, f"{name}.encoder_attn") if decodes else None
        self.fc1, self.fc2 = _linear(tensors, f"{name}.fc1"), _linear(tensors, f"{name}.fc2")
        self.norm = _norm(tensors, f"{name}.final_layer_norm")

    def forward(self, x: Tensor, places: Tensor, *memory: Tensor) -> Tensor:
        x = self.own(x, places, x, places)
        if self.cross is not None:
            x = self.cross(x, places, *memory)
        return self.norm(x + self.fc2(self.fc1(x).relu()))


class ExpertImage(nn.Module):
    """DETR from its checkpoint's tensors. `classes` are the rows of its classifier to report."""

    def __init__(self, tensors: Tensors, classes: Sequence[int]) -> None:
        super().__init__()
        self.mean = nn.Buffer(255 * torch.tensor(IMAGENET_MEAN)[:, None, None])
        self.std = nn.Buffer(255 * torch.tensor(IMAGENET_STD)[:, None, None])
        self.classes = nn.Buffer(torch.tensor(classes))
        self.backbone: nn.Module = ResNet(tensors)
        self.projection = _linear(tensors, "model.input_projection")
        self.encoder, self.decoder = (
            nn.ModuleList(
                Layer(tensors, f"model.{part}.layers.{n}", decodes=part == "decoder")
                for n in range(DEPTH)
            )
            for part in ("encoder", "decoder")
        )
        self.slots = nn.Parameter(tensors["model.query_position_embeddings.weight"])
        self.norm = _norm(tensors, "model.decoder.layernorm")
        self.classifier = _linear(tensors, "class_labels_classifier")
        first, second, last = (_linear(tensors, f"bbox_predictor.layers.{n}") for n in range(3))
        self.box_head = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last)

    def normalise(self, pixels: Tensor) -> Tensor:
        """uint8 RGB (B, H, W, 3) as the backbone's input, (B, 3, H, W)."""
        return (pixels.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) / self.std

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Map uint8 RGB (B, H, W, 3) to xyxy shares (B, 100, 4) and chances (B, 100, K)."""
        features = self.backbone(self.normalise(pixels))
        memory = self.projection(features.permute(0, 2, 3, 1).flatten(1, 2))
        places = sine_places(features.shape[2], features.shape[3], self.slots)
        for layer in self.encoder:
            memory = layer(memory, places)
        found = torch.zeros_like(self.slots).expand(memory.shape[0], -1, -1)
        for layer in self.decoder:
            found = layer(found, self.slots, memory, places)
        found = self.norm(found)
        centres, sides = self.box_head(found).sigmoid().chunk(2, dim=-1)
        boxes = torch.cat([centres - sides / 2, centres + sides / 2], dim=-1).clamp(0, 1)
        return boxes, self.classifier(found).softmax(dim=-1).index_select(-1, self.classes)


def sine_places(rows: int, columns: int, like: Tensor) -> Tensor:
    """DETR's position codes (rows * columns, C), with the width, type and device of `like`."""
    count = like.shape[-1] // 4
    speeds = 2 * math.pi * 10000 ** (-torch.arange(count, device=like.device) / count)

    def codes(cells: int) -> Tensor:
        steps = torch.arange(1, cells + 1, device=like.device).float()
        angles = (steps / steps[-1])[:, None] * speeds
        return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)

    down, across = codes(rows)[:, None].expand(-1, columns, -1), codes(columns).expand(rows, -1, -1)
    return torch.cat([down, across], dim=-1).flatten(0, 1).to(like.dtype)
