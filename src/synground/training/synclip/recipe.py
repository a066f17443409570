"""The student and its losses. One pass of the student serves all three."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn

from synground.networks.similarity import cosines
from synground.networks.towers import Dense, Grid, Tower
from synground.networks.updates import add_adapters
from synground.training.synclip import losses, regions
from synground.training.synclip.settings import SynclipSettings
from synground.training.synclip.source import Item
from synground.training.synclip.teachers import Teachers
from synground.training.trainer import Recipe


class SynclipRecipe(Recipe[Item]):
    """Trains a copy of the teachers' tower.

    Args:
        teachers: The frozen networks.
        labels: The vectors of `Texts.names`, (N, D).
        settings: The run's.

    Attributes:
        steps: Counts the steps, for whoever times them.
    """

    def __init__(self, teachers: Teachers, labels: Tensor, settings: SynclipSettings) -> None:
        super().__init__()
        self.teachers, self.labels, self.settings = teachers, nn.Buffer(labels), settings
        self.student: Tower = copy.deepcopy(teachers.tower)
        blocks = self.student.blocks[teachers.frozen_blocks :]
        if settings.rank:
            generator = torch.Generator().manual_seed(settings.schedule.seed)
            add_adapters(blocks, settings.rank, generator)
        else:
            blocks.requires_grad_()
        self.steps = 0

    def counts(self, items: Sequence[Item]) -> Mapping[str, float]:
        self.steps += 1
        counts = {"content": sum(len(item.boxes) for item in items)}
        if self.settings.variant == "release":
            counts["semantic"] = sum(len(item.drawn_classes) for item in items)
        return counts

    def forward(self, items: Sequence[Item]) -> dict[str, Tensor]:
        groups, size = defaultdict(list), self.student.patch_size
        for item in items:
            groups[item.pixels.shape[0] // size, item.pixels.shape[1] // size].append(item)
        totals: dict[str, Tensor] = {}
        for grid, group in groups.items():
            for name, loss in self._losses(group, grid):
                totals[name] = totals.get(name, 0) + loss
        return totals

    def read(self, items: Sequence[Item], grid: Grid) -> Dense:
        """The student's pass over items of one grid."""
        start, done = self.teachers.start(items), self.teachers.frozen_blocks
        return self.student.finish(start, grid, done, self.settings.last_block)

    def features(self, items: Sequence[Item], dense: Dense) -> Tensor:
        """The student's patches in the joint space, (B, M, D)."""
        return self.student.project(dense.tokens.flatten(1, 2))

    def _losses(self, items: Sequence[Item], grid: Grid) -> Iterator[tuple[str, Tensor]]:
        settings, stack = self.settings, self.teachers.stack
        self.teachers.complete(items, grid)
        dense = self.read(items, grid)
        pooled = [
            regions.pool(tokens, stack([*item.boxes]), settings.pooling)
            for item, tokens in zip(items, dense.tokens, strict=True)
        ]
        crops = stack([row for item in items for row in item.outputs["crops"][item.drawn_regions]])
        content = losses.content_loss(self.student.project(torch.cat(pooled)), crops)
        yield "content", settings.content_weight * content
        if settings.uses_vfm:
            patches = stack([item.outputs["vfm"] for item in items])
            similarity = cosines(patches, patches)
        if settings.context_weight:
            streams = [dense.q] if settings.last_block == "qq" else [dense.q, dense.k]
            yield "context", settings.context_weight * losses.context_loss(streams, similarity)
        if not settings.uses_names:
            return
        paper = settings.variant == "paper"
        distance = losses.paper_semantic_loss if paper else losses.release_semantic_loss
        for number, features in enumerate(self.features(items, dense)):
            item = items[number]
            maps = cosines(self.labels[item.classes[item.drawn_classes]], features)
            targets = stack([*item.outputs["maps"][item.drawn_classes]]).float()
            if settings.sar:
                targets = losses.refine(targets, similarity[number], settings.k, settings.alpha)
            yield "semantic", settings.semantic_weight * distance(maps, targets)
