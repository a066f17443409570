"""Frozen networks' outputs on disk, within a budget. Photos are not augmented, so they repeat."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from synground.arrays import Array
from synground.training.features import FeatureCache

logger = logging.getLogger(__name__)
Output = Literal["crops", "maps", "start", "vfm"]
DEFAULT_GIGABYTES = 20.0


class Need(NamedTuple):
    """What one kind of output depends on, besides the photo, and a photo's bytes of it."""

    identity: str
    size: float


class OutputCache:
    """Keeps the smallest kinds first, and of a kind that does not fit whole, the first photos.

    Args:
        needs: The outputs of a run.
        photos: How many it has.
        gigabytes: The most to keep for it, and never more than half of the disk's free space.
    """

    def __init__(self, needs: Mapping[Output, Need], photos: int, gigabytes: float) -> None:
        self._caches = {k: FeatureCache(f"synclip-{k}", need.identity) for k, need in needs.items()}
        budget = min(gigabytes * 1e9, self._room()) if gigabytes else 0
        self._kept: dict[Output, int] = {}
        wanted = used = 0.0
        for kind, need in sorted(needs.items(), key=lambda entry: entry[1].size):
            self._kept[kind] = min(photos, int((budget - used) // need.size))
            used += self._kept[kind] * need.size
            wanted += photos * need.size
        logger.info("Caching about %.2f of %.2f GB of frozen outputs", used / 1e9, wanted / 1e9)

    def keeps(self, kind: Output, number: int) -> bool:
        """Whether a photo's output is within the budget."""
        return number < self._kept[kind]

    def read(self, kind: Output, number: int, photo: Path, variant: str) -> Array | None:
        """A photo's output, if it is there."""
        found = self._caches[kind].read(photo, variant) if self.keeps(kind, number) else None
        return found[kind] if found else None

    def write(self, kind: Output, number: int, photo: Path, variant: str, value: Array) -> None:
        """Keep a photo's output, if it is within the budget."""
        if self.keeps(kind, number):
            self._caches[kind].write(photo, {kind: value}, variant)

    def _room(self) -> float:
        """Half of the space that would be free without these outputs."""
        folders = [cache.folder for cache in self._caches.values()]
        held = sum(f.stat().st_size for folder in folders for f in folder.glob("*/*.safetensors"))
        disk = next(folder for folder in folders[0].absolute().parents if folder.exists())
        return (shutil.disk_usage(disk).free + held) / 2
