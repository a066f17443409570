"""SynCLIP's losses. Each is a sum over what the paper averages over; the trainer divides."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from synground.networks.similarity import cosines

HUBER_DELTA = 0.1
KL_WEIGHT = 0.1


def content_loss(regions: Tensor, crops: Tensor) -> Tensor:
    """One less the cosine of the student's region and the teacher's crop (R, D), over regions."""
    return (1 - F.cosine_similarity(regions.float(), crops.float(), dim=-1)).sum()


def context_loss(streams: Sequence[Tensor], similarity: Tensor) -> Tensor:
    """A patch's mean distance between two sets of patch similarities, over photos.

    Args:
        streams: The student's queries and perhaps keys, each (B, M, C); their cosines are averaged.
        similarity: The cosines of the VFM's patches, (B, M, M).
    """
    own = sum(cosines(stream, stream) for stream in streams) / len(streams)
    return torch.linalg.vector_norm(similarity - own, dim=-1).mean(-1).sum()


def refine(maps: Tensor, similarity: Tensor, k: int, alpha: float) -> Tensor:
    """SAR: mix each map (n, M) with the VFM's mean similarity (M, M) to its k highest patches."""
    peaks = maps.topk(min(k, maps.shape[-1]), dim=-1).indices
    return alpha * similarity[peaks].mean(1) + (1 - alpha) * maps


def paper_semantic_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """One photo's mean absolute difference between maps (n, M)."""
    return (maps - targets).abs().mean()


def release_semantic_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """A map's summed Huber loss, and its softmax's divergence from its target's, over n maps."""
    own, wanted = maps.log_softmax(-1), targets.log_softmax(-1)
    huber = F.huber_loss(maps, targets, reduction="sum", delta=HUBER_DELTA)
    return huber + KL_WEIGHT * (own.exp() * (own - wanted)).sum()
