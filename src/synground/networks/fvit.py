"""F-ViT's head (Wu et al., arXiv 2310.01403): a Mask R-CNN on four blocks of a frozen tower.

It takes one photo at a time. Boxes are xyxy pixels of the square input, in float32 also under
autocast. Group norms stand where the paper has batch norms.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from synground.extras import papers_extra
from synground.networks.fvit_settings import Design
from synground.networks.similarity import cosines

with papers_extra("F-ViT"):
    from torchvision import ops
    from torchvision.models.detection._utils import BoxCoder
    from torchvision.models.detection.anchor_utils import AnchorGenerator
    from torchvision.models.detection.faster_rcnn import FastRCNNConvFCHead
    from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
    from torchvision.models.detection.rpn import RPNHead
    from torchvision.ops.feature_pyramid_network import LastLevelMaxPool
    from torchvision.ops.poolers import LevelMapper

TAPS = {12: (3, 5, 7, 11), 24: (6, 10, 14, 23)}  # by a tower's depth
STRIDES = (0.25, 0.5, 1, 2, 4)  # of the pyramid's levels, in patches
ANCHOR_STRIDES = 8
ANCHOR_RATIOS = (0.5, 1.0, 2.0)
PROPOSAL_IOU = 0.7
BOX_CELLS, MASK_CELLS = 7, 14
FIRST_SCALE = 50.0


def tapped_blocks(depth: int) -> tuple[int, ...]:
    """The four blocks that feed the pyramid, from 0. Other depths than the paper's follow B's."""
    return TAPS.get(depth) or tuple(math.ceil((tap + 1) * depth / 12) - 1 for tap in TAPS[12])


def group_norm(channels: int) -> nn.GroupNorm:
    """32 groups, or fewer where they would have under eight channels."""
    return nn.GroupNorm(math.gcd(32, channels, channels // 8), channels)


@dataclass(frozen=True)
class Levels:
    """A photo's feature pyramid: five maps (1, C, H, W), finest first, and their strides."""

    maps: list[Tensor]
    strides: list[float]

    def pool(self, boxes: Tensor, cells: int) -> Tensor:
        """Aligned RoIAlign of boxes (R, 4) on the level for their size, (R, C, cells, cells)."""
        chosen = LevelMapper(k_min=2, k_max=5)([boxes])
        pooled = boxes.new_zeros(len(boxes), self.maps[0].shape[1], cells, cells)
        for level, (features, stride) in enumerate(zip(self.maps[:4], self.strides, strict=False)):
            rows = torch.where(chosen == level)[0]
            pooled[rows] = ops.roi_align(features, [boxes[rows]], cells, 1 / stride, aligned=True)
        return pooled


class Pyramid(nn.Module):
    """Rescales four maps of one size by 4, 2, 1 and 1/2, and joins them in an FPN."""

    def __init__(self, width: int, channels: int, patch_size: int) -> None:
        super().__init__()
        self.strides = [stride * patch_size for stride in STRIDES]

        def doubling() -> nn.Module:
            return nn.ConvTranspose2d(width, width, 2, stride=2)

        quadrupling = nn.Sequential(doubling(), group_norm(width), nn.GELU(), doubling())
        self.rescale = nn.ModuleList([quadrupling, doubling(), nn.Identity(), nn.MaxPool2d(2)])
        self.fpn = ops.FeaturePyramidNetwork([width] * 4, channels, LastLevelMaxPool(), group_norm)

    def forward(self, taps: Sequence[Tensor]) -> Levels:
        """From the outputs (1, width, H, W) of four blocks, the earliest first."""
        scaled = (rescale(tap) for rescale, tap in zip(self.rescale, taps, strict=True))
        maps = self.fpn({str(level): features for level, features in enumerate(scaled)})
        return Levels([features.float() for features in maps.values()], self.strides)


@dataclass(frozen=True)
class Anchors:
    """A photo's A anchors, level by level, and what the RPN makes of them.

    Attributes:
        boxes: (A, 4).
        logits: Of holding an object, (A,).
        deltas: Towards that object, (A, 4).
        counts: How many each level has.
    """

    boxes: Tensor
    logits: Tensor
    deltas: Tensor
    counts: list[int]


class Rpn(nn.Module):
    """The region proposal network.

    torchvision's whole RPN rounds strides to integers, and a 14-pixel patch gives one of 3.5.
    """

    def __init__(self, channels: int, strides: list[float], proposals: int) -> None:
        super().__init__()
        self.proposals = proposals
        self.head = RPNHead(channels, len(ANCHOR_RATIOS), conv_depth=2)
        sizes = tuple((ANCHOR_STRIDES * stride,) for stride in strides)
        self.grid = AnchorGenerator(sizes, (ANCHOR_RATIOS,) * len(strides))
        self.coder = BoxCoder((1.0, 1.0, 1.0, 1.0))

    def forward(self, levels: Levels) -> Anchors:
        """Judge every anchor."""
        self.grid.set_cell_anchors(torch.float32, levels.maps[0].device)
        boxes = self.grid.grid_anchors(
            [features.shape[-2:] for features in levels.maps], [(s, s) for s in levels.strides]
        )
        logits, deltas = (
            torch.cat([output.permute(0, 2, 3, 1).flatten() for output in outputs]).float()
            for outputs in self.head(levels.maps)
        )
        return Anchors(torch.cat(boxes), logits, deltas.view(-1, 4), list(map(len, boxes)))

    @torch.no_grad()
    def propose(self, anchors: Anchors, size_hw: tuple[float, float]) -> Tensor:
        """The likeliest boxes (R, 4), best first, within a photo at the input's top left."""
        found, columns = [], (anchors.boxes, anchors.logits, anchors.deltas)
        for boxes, logits, deltas in zip(*(c.split(anchors.counts) for c in columns), strict=True):
            logits, best = logits.topk(min(2 * self.proposals, len(logits)))
            boxes = self.coder.decode_single(deltas[best], boxes[best])
            rows = torch.column_stack([ops.clip_boxes_to_image(boxes, size_hw), logits])
            rows = rows[ops.remove_small_boxes(rows[:, :4], 1e-2)]
            found.append(rows[ops.nms(rows[:, :4], rows[:, 4], PROPOSAL_IOU)])
        rows = torch.cat(found)
        return rows[rows[:, 4].argsort(descending=True, stable=True)[: self.proposals], :4]


class BoxHead(nn.Module):
    """Compares regions with class texts, and refines their boxes whatever the class."""

    def __init__(self, channels: int, embed_dim: int) -> None:
        super().__init__()
        self.shared = FastRCNNConvFCHead(
            (channels, BOX_CELLS, BOX_CELLS), [channels] * 4, [embed_dim] * 2, group_norm
        )
        self.embed = nn.Sequential(nn.Linear(embed_dim, embed_dim), nn.ReLU())
        self.scale = nn.Parameter(torch.tensor(FIRST_SCALE))
        deltas = nn.Linear(embed_dim, 4)
        nn.init.normal_(deltas.weight, std=0.001)
        nn.init.zeros_(deltas.bias)
        self.refine = nn.Sequential(nn.Linear(embed_dim, embed_dim), nn.ReLU(), deltas)
        self.coder = BoxCoder((10.0, 10.0, 5.0, 5.0))

    def forward(self, levels: Levels, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """For boxes (R, 4): vectors in the text space (R, D), and deltas (R, 4)."""
        features = self.shared(levels.pool(boxes, BOX_CELLS))
        return self.embed(features), self.refine(features).float()

    def logits(self, vectors: Tensor, texts: Tensor) -> Tensor:
        """Of vectors (R, D) for unit texts (K, D), (R, K)."""
        return self.scale * cosines(vectors, texts)


class MaskHead(nn.Module):
    """One mask for a box, whatever its class."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convs = MaskRCNNHeads(channels, [channels] * 4, dilation=1, norm_layer=group_norm)
        self.predictor = MaskRCNNPredictor(channels, channels, num_classes=1)
        # torchvision scales this layer by its outputs, which is far too wide for a single one.
        nn.init.normal_(self.predictor.mask_fcn_logits.weight, std=0.001)

    def forward(self, levels: Levels, boxes: Tensor) -> Tensor:
        """Logits (R, 28, 28) over boxes (R, 4)."""
        return self.predictor(self.convs(levels.pool(boxes, MASK_CELLS)))[:, 0].float()


class Head(nn.Module):
    """All that F-ViT trains, for a tower of some width, text space and patch size."""

    def __init__(self, design: Design, width: int, embed_dim: int, patch_size: int) -> None:
        super().__init__()
        self.pyramid = Pyramid(width, design.channels, patch_size)
        self.rpn = Rpn(design.channels, self.pyramid.strides, design.proposals)
        self.box = BoxHead(design.channels, embed_dim)
        self.mask = MaskHead(design.channels) if design.masks else None
