"""OV-VG's loss (arXiv 2310.14374): L1, GIoU and a contrastive term, after Hungarian matching."""

from typing import NamedTuple

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

L1, GIOU, CONTRASTIVE = 5, 2, 2
TEMPERATURE = 0.07  # of cosines between queries and text


class Truth(NamedTuple):
    """One sentence's T boxes as xyxy shares (T, 4), and which of P texts names each (T,)."""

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
    """One sentence's weighted losses at one layer, each a mean over its matched boxes.

    Args:
        boxes: The Q queries' xyxy shares, (Q, 4).
        log_shares: For each text, the log-softmax over the queries of their similarity to it,
            (P, Q). For a text of several tokens, its mean over them.
        truth: What to match them with.
    """
    terms = box_costs(boxes[None], truth.boxes[:, None])
    surprise = -log_shares[truth.texts]
    with torch.no_grad():
        # As in DETR, matching weighs the share and not its log, which would outweigh any box.
        costs = sum(terms.values(), -CONTRASTIVE * torch.exp(-surprise))
        matched = linear_sum_assignment(costs.float().nan_to_num().cpu().numpy())
    terms["contrastive"] = CONTRASTIVE * surprise
    return {name: term[matched].mean() for name, term in terms.items()}
