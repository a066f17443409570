"""One interface to the image and text towers that SynCLIP trains and F-ViT reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synground.arrays import Array
from synground.networks.last_blocks import LAST_BLOCKS, LastBlock
from synground.provenance import Part

Grid = tuple[int, int]  # rows and columns of patches
TEXT_BATCH = 64


@dataclass(frozen=True)
class Origin:
    """Where a tower's weights come from.

    Attributes:
        base: The pretrained checkpoint: a folder, or "hub id@revision".
        identity: Changes whenever the weights do.
        parts: The stages that trained it after pretraining.
        updates: What they added to the base.
    """

    base: str
    identity: str
    parts: tuple[Part, ...] = ()
    updates: dict[str, Array] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Dense:
    """A tower's outputs for each patch. Class tokens are left out.

    Attributes:
        tokens: After the final norm, (B, rows, columns, C). `Tower.project` maps them, or means
            of them, to the joint space.
        q: The last block's queries, heads side by side, unrotated, (B, rows * columns, C).
        k: Its keys, likewise.
        taps: The outputs of the chosen blocks, each (B, C, rows, columns).
    """

    tokens: Tensor
    q: Tensor
    k: Tensor
    taps: tuple[Tensor, ...]


@dataclass(frozen=True)
class TextTower:
    """Token ids (N, T) from strings, and the network that embeds them. Copies share it."""

    tokenise: Callable[[list[str]], Tensor]
    network: nn.Module

    def __deepcopy__(self, memo: Any) -> "TextTower":
        return self


class Tower(nn.Module):
    """A vision transformer with a text tower. Its parameters are the image side's alone.

    Pixels are uint8 RGB, (B, H, W, 3), with sides in multiples of the patch size.

    Attributes:
        patch_size: In pixels.
        width: C, of the blocks.
        heads: Of attention.
        joint_dim: D, of the space that photos and texts share.
        image_size: The side of the square photos that it was pretrained on.
        class_tokens: How many precede the patches.
        last_block: The mode that it was trained for, and runs unless told otherwise.
    """

    patch_size: int
    width: int
    heads: int
    joint_dim: int
    image_size: int
    class_tokens: int
    last_block: LastBlock = "ordinary"
    origin: Origin
    text: TextTower
    blocks: nn.Sequential
    norm: nn.Module

    @property
    def depth(self) -> int:
        """The number of blocks."""
        return len(self.blocks)

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return next(self.parameters()).device

    def grid(self, pixels: Tensor) -> Grid:
        """The rows and columns of patches in pixels (..., H, W, 3)."""
        return pixels.shape[-3] // self.patch_size, pixels.shape[-2] // self.patch_size

    def forward(
        self, pixels: Tensor, last_block: LastBlock | None = None, taps: Sequence[int] = ()
    ) -> Dense:
        """Read photos densely. `taps` are blocks, counted from 0, whose outputs are wanted too."""
        return self.finish(self.begin(pixels, 0), self.grid(pixels), 0, last_block, taps)

    def begin(self, pixels: Tensor, blocks: int) -> Tensor:
        """The tokens (B, T, C) after the first so many blocks, for `finish`."""
        x = self._embed(pixels)
        for number in range(blocks):
            x = self._run(self.blocks[number], x, self.grid(pixels))
        return x

    def finish(
        self,
        x: Tensor,
        grid: Grid,
        done: int,
        last_block: LastBlock | None = None,
        taps: Sequence[int] = (),
    ) -> Dense:
        """Take tokens (B, T, C) that have passed `done` blocks through the others."""
        outputs = {}
        for number in range(done, self.depth - 1):
            x = self._run(self.blocks[number], x, grid)
            if number in taps:
                outputs[number] = x
        x, q, k = self._run_last(x, grid, last_block or self.last_block)
        outputs[self.depth - 1] = x
        first = self.class_tokens
        return Dense(
            self.norm(x[:, first:]).unflatten(1, grid),
            q[:, first:],
            k[:, first:],
            tuple(outputs[number][:, first:].mT.unflatten(2, grid) for number in taps),
        )

    def embed_images(self, pixels: Tensor) -> Tensor:
        """The pretrained model's own embedding of whole photos, as unit vectors (B, D)."""
        return F.normalize(self._pool(self.norm(self.begin(pixels, self.depth))), dim=-1)

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors (N, D) of strings in lower case, with no prompt, cut to the token limit."""
        network = self.text.network.to(self.device)
        batches = self.text.tokenise(list(texts)).to(self.device).split(TEXT_BATCH)
        vectors = torch.cat([network(ids) for ids in batches])
        network.cpu()  # it is needed seldom, and may be larger than the image tower
        return F.normalize(vectors.float(), dim=-1)

    def _run_last(self, x: Tensor, grid: Grid, mode: LastBlock) -> tuple[Tensor, Tensor, Tensor]:
        block, rule = self.blocks[-1], LAST_BLOCKS[mode]
        parts = self._qkv(block, x)
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        if mode == "ordinary":
            q, k = self._rotate(q, grid), self._rotate(k, grid)
        sides, scale = {"q": q, "k": k}, None if rule.scaled else 1.0
        mixes = [
            F.scaled_dot_product_attention(sides[a], sides[b], v, scale=scale)
            for a, b in rule.products
        ] or [v]
        out = self._merge(block, sum(mixes[1:], mixes[0]).transpose(1, 2).flatten(2))
        if rule.whole:
            x = x + out
            out = x + self._feed_forward(block, x)
        return out, parts[0], parts[1]

    def project(self, tokens: Tensor) -> Tensor:
        """Map `Dense.tokens`, or means of them, (..., C) to the joint space (..., D), unscaled."""
        raise NotImplementedError

    def _embed(self, pixels: Tensor) -> Tensor:
        """The first block's input, (B, T, C)."""
        raise NotImplementedError

    def _run(self, block: Any, x: Tensor, grid: Grid) -> Tensor:
        return block(x)

    def _qkv(self, block: Any, x: Tensor) -> Sequence[Tensor]:
        """Queries, keys and values, each (B, T, C), from a block's input."""
        raise NotImplementedError

    def _rotate(self, heads: Tensor, grid: Grid) -> Tensor:
        """Apply rotary positions, if there are any, to (B, heads, T, C / heads)."""
        return heads

    def _merge(self, block: Any, mixed: Tensor) -> Tensor:
        """The attention's output from its heads side by side, (B, T, C)."""
        raise NotImplementedError

    def _feed_forward(self, block: Any, x: Tensor) -> Tensor:
        """A block's MLP on the normed tokens (B, T, C)."""
        raise NotImplementedError

    def _pool(self, tokens: Tensor) -> Tensor:
        """Whole photos' embeddings (B, D) from all normed tokens (B, T, C)."""
        raise NotImplementedError
