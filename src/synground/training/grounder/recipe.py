"""OV-VG's loss on the enhancer's proposals and on every decoder layer."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from synground.heads.grounder import Batch, Proposal, batch_of
from synground.networks.grounder import Grounder
from synground.training.grounder.lessons import Lesson
from synground.training.ovvg.losses import Truth, generalised_iou, ovvg_losses
from synground.training.trainer import Recipe

LOSSES = ("l1", "giou", "contrastive")
DROPOUT = 0.3
REACH = 0.25  # the GIoU from which a layer is taught to move a query to a box


class GrounderRecipe(Recipe[list[Lesson]]):
    """Each loss is a mean over lessons."""

    def __init__(self, network: Grounder) -> None:
        super().__init__()
        self.network = network

    def counts(self, items: Sequence[list[Lesson]]) -> Mapping[str, float]:
        return dict.fromkeys(LOSSES, sum(map(len, items)))

    def forward(self, items: Sequence[list[Lesson]]) -> dict[str, Tensor]:
        device = self.network.trust.device
        if not (lessons := [lesson for item in items for lesson in item]):
            return {name: torch.zeros((), device=device) for name in LOSSES}
        arrays = batch_of([lesson.inputs for lesson in lessons], self.network.regions.in_features)
        batch = Batch(*(torch.from_numpy(part).to(device) for part in arrays))
        # So that it leans on the scores, which hold for any word, more than on what it has seen.
        regions, texts = (
            F.dropout1d(part.flatten(1)[None], DROPOUT, self.training).view_as(part)
            for part in (batch.regions, batch.texts)
        )
        truth = pad_sequence([torch.from_numpy(own.truth) for own in lessons], batch_first=True)
        # The network is tiny, and its boxes need more digits than half precision has.
        with torch.autocast(device.type, enabled=False):
            proposals = self.network(batch._replace(regions=regions, texts=texts))
            each = [_losses(proposal, truth.to(device)) for proposal in proposals]
        return {name: torch.stack([own[name] for own in each]).sum() for name in LOSSES}


def _losses(proposal: Proposal, truth: Tensor) -> dict[str, Tensor]:
    """`truth` (B, T, 4) is padded with empty boxes, which no query reaches."""
    overlaps = generalised_iou(proposal.boxes.detach()[:, None], truth[:, :, None])
    texts = torch.where(overlaps.amax(-1) >= REACH, 0, -1)
    return ovvg_losses(
        proposal.boxes, proposal.logits.log_softmax(-1)[:, None], Truth(truth, texts)
    )
