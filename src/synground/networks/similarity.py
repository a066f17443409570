"""Cosines between sets of vectors."""

import torch
from torch import Tensor
from torch.nn import functional as F


def cosines(first: Tensor, second: Tensor) -> Tensor:
    """Between the rows of (..., N, D) and of (..., M, D): (..., N, M).

    They are float32 also under autocast, as half precision is too coarse for them.
    """
    with torch.autocast(first.device.type, enabled=False):
        first, second = (F.normalize(rows.float(), dim=-1, eps=1e-8) for rows in (first, second))
        return first @ second.mT
