"""F-ViT at test time: the head's and the tower's opinions of regions, fused and thinned out."""

import torch
from torch import Tensor
from torch.nn import functional as F

from synground.extras import papers_extra
from synground.networks.fvit_settings import Scoring

with papers_extra("F-ViT"):
    from torchvision import ops


def pool_dense(dense: Tensor, boxes: Tensor, patch_size: int) -> Tensor:
    """The mean (R, D) of unit-length patch features (1, D, H, W) over boxes (R, 4) in pixels."""
    patches = F.normalize(dense.float(), dim=1)
    return ops.roi_align(patches, [boxes], 1, 1 / patch_size, aligned=True).flatten(1)


def fuse(head_logits: Tensor, tower_cosines: Tensor, base: Tensor, scoring: Scoring) -> Tensor:
    """p^(1 - γ) u^γ, where p and u are the head's and the tower's softmax over the classes.

    Args:
        head_logits: For K classes and then the background, (R, K + 1).
        tower_cosines: Likewise.
        base: Which classes the head was trained on, bool (K,).
        scoring: Gives γ and the tower's temperature.

    Returns:
        Scores (R, K).
    """
    head = head_logits.log_softmax(-1)[:, :-1]
    tower = (scoring.tower_scale * tower_cosines).log_softmax(-1)[:, :-1]
    share = torch.where(base, scoring.base_share, scoring.novel_share)
    return ((1 - share) * head + share * tower).exp()


def select(boxes: Tensor, scores: Tensor, scoring: Scoring) -> tuple[Tensor, Tensor]:
    """Suppress within each class, and keep the best.

    Args:
        boxes: (R, 4).
        scores: (R, K).
        scoring: The lowest score, the greatest overlap and the most boxes.

    Returns:
        The region and the class of each detection, both (N,), best first.
    """
    regions, classes = torch.where(scores >= scoring.min_score)
    ranked, order = scores[regions, classes].sort(descending=True, stable=True)
    regions, classes = regions[order], classes[order]
    # LVIS can give a million candidates. Only better ones decide a box's fate, so the best few
    # are enough if they leave `max_boxes`.
    count = 4 * scoring.max_boxes
    while True:
        kept = ops.batched_nms(
            boxes[regions[:count]], ranked[:count], classes[:count], scoring.max_iou
        )
        if len(kept) >= scoring.max_boxes or count >= len(ranked):
            kept = kept.sort().values[: scoring.max_boxes]
            return regions[kept], classes[kept]
        count *= 4
