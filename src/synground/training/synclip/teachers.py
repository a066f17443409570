"""The frozen networks, run for whatever the cache did not hold."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from synground.arrays import Array
from synground.networks.similarity import cosines
from synground.networks.towers import Grid, Tower
from synground.networks.vfm import Vfm
from synground.training.synclip.cache import Output, OutputCache
from synground.training.synclip.settings import SynclipSettings
from synground.training.synclip.source import Item

CROP_BATCH = 64


class Teachers(nn.Module):
    """The original tower and the VFM.

    Args:
        tower: Frozen.
        vfm: None if the run needs none.
        enriched: The vectors of `Texts.enriched`, (N, D).
        settings: The run's.
        cache: Takes what is computed.

    Attributes:
        frozen_blocks: How many of the first blocks the student shares with the tower.
    """

    def __init__(
        self,
        tower: Tower,
        vfm: Vfm | None,
        enriched: Tensor,
        settings: SynclipSettings,
        cache: OutputCache,
    ) -> None:
        super().__init__()
        self.tower, self.vfm, self.enriched = tower, vfm, nn.Buffer(enriched)
        self.frozen_blocks = frozen_blocks(tower, settings)
        self._last_block, self._cache = settings.last_block, cache

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    @torch.no_grad()
    def complete(self, items: Sequence[Item], grid: Grid) -> None:
        """Fill in the outputs of items of one grid, rounded as cached ones are."""
        for kind in ("start", "maps", "vfm", "crops"):
            lacking = [i for i in items if kind in i.variants and kind not in i.outputs]
            values = self._compute(kind, lacking, grid) if lacking else []
            for item, value in zip(lacking, values, strict=True):
                array = item.outputs[kind] = value.half().numpy(force=True)
                self._cache.write(kind, item.number, item.path, item.variants[kind], array)

    def start(self, items: Sequence[Item]) -> Tensor:
        """The input (B, T, C) of the first block that trains."""
        if "start" in items[0].outputs:
            return self.stack([item.outputs["start"] for item in items]).float()
        return self.tower.begin(self.stack([item.pixels for item in items]), self.frozen_blocks)

    def stack(self, arrays: Sequence[Array]) -> Tensor:
        """One tensor on the networks' device."""
        return torch.from_numpy(np.stack(arrays)).to(self.tower.device)

    def _compute(self, kind: Output, items: Sequence[Item], grid: Grid) -> Sequence[Tensor]:
        tower = self.tower
        if kind == "start":
            return self.start(items).unbind()
        if kind == "maps":
            dense = tower.finish(self.start(items), grid, self.frozen_blocks, self._last_block)
            features = tower.project(dense.tokens.flatten(1, 2))
            pairs = zip(items, features, strict=True)
            return [cosines(self.enriched[item.classes], patches) for item, patches in pairs]
        if kind == "vfm":
            assert self.vfm
            pixels = [item.vfm_pixels for item in items if item.vfm_pixels is not None]
            return self.vfm(self.stack(pixels)).unbind()
        crops = [item.crops for item in items if item.crops is not None]
        batches = self.stack([crop for group in crops for crop in group]).split(CROP_BATCH)
        return torch.cat([*map(tower.embed_images, batches)]).split([*map(len, crops)])


def frozen_blocks(tower: Tower, settings: SynclipSettings) -> int:
    """How many of the first blocks do not train."""
    return tower.depth - (settings.trained_blocks or tower.depth)
