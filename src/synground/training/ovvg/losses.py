"""OV-VG's loss (arXiv 2310.14374): L1, GIoU and a contrastive term, after Hungarian matching."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

L1, GIOU, CONTRASTIVE = 5, 2, 2


class Truth(NamedTuple):
    """Sentences' boxes as xyxy shares (B, T, 4), and which of P texts names each, or -1 (B, T)."""

    boxes: Tensor
    texts: Tensor


def generalised_iou(first: Tensor, second: Tensor) -> Tensor:
    """GIoU (...) of xyxy boxes (..., 4) that broadcast together."""

    def area(start: Tensor, end: Tensor) -> Tensor:
        return (end - start).clamp(min=0).prod(-1)

    (a0, a1), (b0, b1) = first.split(2, -1), second.split(2, -1)
    shared = area(a0.maximum(b0), a1.minimum(b1))
    union = (area(a0, a1) + area(b0, b1) - shared).clamp(min=1e-9)
    hull = area(a0.minimum(b0), a1.maximum(b1)).clamp(min=1e-9)
    return shared / union - 1 + union / hull


def box_costs(boxes: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """The weighted box terms (...) for xyxy boxes (..., 4); L1 is on centres and sides."""
    start, end = (boxes - truth).split(2, -1)
    l1 = ((start + end).abs() / 2 + (end - start).abs()).sum(-1)
    return {"l1": L1 * l1, "giou": GIOU * (1 - generalised_iou(boxes, truth))}


def ovvg_losses(boxes: Tensor, log_shares: Tensor, truth: Truth) -> dict[str, Tensor]:
    """Each sentence's weighted losses (B,) at one layer: means over its matched boxes, or 0.

    Args:
        boxes: The Q queries' xyxy shares, (B, Q, 4).
        log_shares: For each text, the log-softmax over the queries of their similarity to it,
            (B, P, Q). For a text of several tokens, its mean over them.
        truth: What to match them with.
    """
    terms = box_costs(boxes[:, None], truth.boxes[:, :, None])
    surprise = -log_shares[np.arange(len(boxes))[:, None], truth.texts]
    # As in DETR, matching weighs the share and not its log, which would outweigh any box.
    costs = sum(terms.values(), -CONTRASTIVE * torch.exp(-surprise)).detach().float().nan_to_num()
    weights = np.zeros(costs.shape, np.float32)
    for own, table, texts in zip(weights, costs.cpu().numpy(), truth.texts.cpu(), strict=True):
        real = np.flatnonzero(texts >= 0)
        rows, columns = linear_sum_assignment(table[real])
        own[real[rows], columns] = 1 / max(len(rows), 1)
    terms["contrastive"], matched = (
        CONTRASTIVE * surprise,
        torch.from_numpy(weights).to(boxes.device),
    )
    return {name: (term * matched).sum((1, 2)) for name, term in terms.items()}
