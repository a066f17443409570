"""The strings of the semantic loss, and their vectors."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from synground.arrays import Array
from synground.networks.towers import Tower
from synground.runtime.cache import cached_folder
from synground.training.synclip.corpus import FALLBACK_NAMES, read_entries
from synground.training.synclip.settings import SynclipSettings


class Texts:
    """A row for each class.

    Attributes:
        names: What the student is shown.
        enriched: What the teacher is shown.
        words: Every name, synonym and definition in those.
    """

    def __init__(self, names: Iterable[str], settings: SynclipSettings, sevic: Path | None) -> None:
        self.names = sorted({*names, *FALLBACK_NAMES})
        rows = [[name] for name in self.names]
        if settings.uses_corpus:
            for row, entry in zip(rows, read_entries(self.names, sevic), strict=True):
                row += entry.phrases(settings.enriched, settings.variant)
        self.enriched = [", ".join(row) for row in rows]
        self.words = sorted({phrase for row in rows for phrase in row})
        self._rows = {name: row for row, name in enumerate(self.names)}

    def rows(self, names: Sequence[str]) -> Array:
        """The rows (N,) of a photo's classes."""
        return np.array([self._rows[name] for name in names or FALLBACK_NAMES])


def embed(tower: Tower, texts: Sequence[str], identity: str | None) -> Tensor:
    """Unit vectors (N, D), which are kept on disk if the tower's identity is given."""
    if identity is None:
        return tower.embed_texts(texts)
    file = "vectors.safetensors"

    def build(folder: Path) -> None:
        save_file({"vectors": tower.embed_texts(texts).cpu()}, folder / file)

    folder = cached_folder("synclip-texts", repr((identity, list(texts))), build)
    return torch.as_tensor(load_file(folder / file)["vectors"], device=tower.device)
