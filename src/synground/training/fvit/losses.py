"""F-ViT's losses on one photo. Each is a mean over what was sampled in it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from synground.extras import papers_extra
from synground.networks.fvit import MASK_CELLS, Anchors, Head, Levels
from synground.training.fvit.presets import Preset
from synground.training.fvit.samples import Objects

with papers_extra("F-ViT"):
    from torchvision import ops
    from torchvision.models.detection._utils import Matcher


@dataclass(frozen=True)
class Sampler:
    """Matches boxes to objects, and draws some with at most a share of them on an object."""

    matcher: Matcher
    positive_share: float

    def draw(
        self, boxes: Tensor, objects: Tensor, count: int, random: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """Rows (S,) of boxes (R, 4), the P positive ones first, and those ones' objects (P,)."""
        owners = torch.full((len(boxes),), Matcher.BELOW_LOW_THRESHOLD, device=boxes.device)
        if len(objects):
            owners = self.matcher(ops.box_iou(objects, boxes))

        def some(eligible: Tensor, most: int) -> Tensor:
            rows = torch.where(eligible)[0]
            picks = random.choice(len(rows), min(most, len(rows)), replace=False)
            return rows[torch.from_numpy(picks).to(rows.device)]

        positive = some(owners >= 0, int(count * self.positive_share))
        negative = some(owners == Matcher.BELOW_LOW_THRESHOLD, count - len(positive))
        return torch.cat([positive, negative]), owners[positive]


ANCHORS = Sampler(Matcher(0.7, 0.3, allow_low_quality_matches=True), 0.5)
REGIONS = Sampler(Matcher(0.5, 0.5), 0.25)


def photo_losses(
    head: Head,
    levels: Levels,
    size_hw: tuple[int, int],
    objects: Objects,
    texts: Tensor,
    preset: Preset,
    random: np.random.Generator,
) -> dict[str, Tensor]:
    """Every loss. All parameters take part, also on a photo without objects.

    Args:
        head: What is trained.
        levels: The photo's pyramid.
        size_hw: Of the photo within the input.
        objects: Those of base classes.
        texts: The base classes and then the background, (K + 1, D). Leaving novel classes out
            equals the paper's logits of minus infinity.
        preset: How much is sampled, and the background's weight.
        random: For the sampling.
    """
    anchors = head.rpn(levels)
    losses = _rpn_losses(head, anchors, objects.boxes, preset.anchors, random)
    candidates = torch.cat([objects.boxes, head.rpn.propose(anchors, size_hw)])
    rows, owners = REGIONS.draw(candidates, objects.boxes, preset.regions, random)
    regions, positives = candidates[rows], len(owners)

    vectors, deltas = head.box(levels, regions)
    classes = F.pad(objects.classes[owners], (0, len(rows) - positives), value=len(texts) - 1)
    each = F.cross_entropy(head.box.logits(vectors, texts), classes, reduction="none")
    total = each[:positives].sum() + preset.background_weight * each[positives:].sum()
    wanted = head.box.coder.encode_single(objects.boxes[owners], regions[:positives])
    losses["class"] = total / max(len(rows), 1)
    losses["box"] = (deltas[:positives] - wanted).abs().sum() / max(len(rows), 1)

    if head.mask is not None:
        outlined = torch.where(objects.outlined[owners])[0]
        # With no mask to learn, one region passes through for a gradient of zero.
        logits = head.mask(levels, regions[outlined] if len(outlined) else regions[:1])
        wanted = mask_targets(objects, owners[outlined], regions[outlined])
        total = F.binary_cross_entropy_with_logits(logits[: len(wanted)], wanted, reduction="sum")
        losses["mask"] = total / max(wanted.numel(), 1)
    return losses


def _rpn_losses(
    head: Head, anchors: Anchors, objects: Tensor, count: int, random: np.random.Generator
) -> dict[str, Tensor]:
    rows, owners = ANCHORS.draw(anchors.boxes, objects, count, random)
    positive = rows[: len(owners)]
    holds_object = (torch.arange(len(rows), device=rows.device) < len(owners)).float()
    wanted = head.rpn.coder.encode_single(objects[owners], anchors.boxes[positive])
    return {
        "objectness": F.binary_cross_entropy_with_logits(anchors.logits[rows], holds_object),
        "proposal": (anchors.deltas[positive] - wanted).abs().sum() / len(rows),
    }


def mask_targets(objects: Objects, owners: Tensor, regions: Tensor) -> Tensor:
    """The masks of some objects (P,) as regions (P, 4) frame them: 0 or 1, (P, 28, 28)."""
    frames = objects.frames[owners]
    corner, size = frames[:, :2].repeat(1, 2), (frames[:, 2:] - frames[:, :2]).repeat(1, 2)
    within = (regions - corner) / size * objects.masks.shape[-1]
    rois = torch.column_stack([owners.float(), within])
    shares = ops.roi_align(objects.masks[:, None] / 255, rois, 2 * MASK_CELLS, aligned=True)
    return (shares[:, 0] >= 0.5).float()
