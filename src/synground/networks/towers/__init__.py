"""SigLIP 2 and EVA02-CLIP behind one interface, for SynCLIP and F-ViT."""

from synground.networks.last_blocks import LAST_BLOCKS, LastBlock
from synground.networks.towers.base import Dense, Grid, Origin, Tower
from synground.networks.towers.loading import SHORT_NAMES, load_tower

__all__ = [
    "LAST_BLOCKS",
    "SHORT_NAMES",
    "Dense",
    "Grid",
    "LastBlock",
    "Origin",
    "Tower",
    "load_tower",
]
