"""What frozen networks make of photos, computed once and kept on disk."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from synground.arrays import Array
from synground.errors import PhotoError, TrainingError
from synground.files import replacing
from synground.runtime.cache import cache_root

Features = dict[str, Array]


class FeatureCache:
    """One file of arrays for each photo. Processes may share it, and a kill loses one photo.

    Args:
        kind: Names the folder, for whoever clears the cache.
        identity: Changes with the networks and with how photos are shown to them.
    """

    def __init__(self, kind: str, identity: str) -> None:
        self.folder = cache_root() / "features" / f"{kind}-{_digest(identity.encode())[:16]}"

    def file(self, photo: Path, variant: str = "") -> Path:
        """Where a photo's features are kept. It follows the photo's content, not its name."""
        try:
            key = _digest(photo.read_bytes() + variant.encode())[:32]
        except OSError as error:
            raise PhotoError(f"cannot read {photo}: {error.strerror}") from error
        return self.folder / key[:2] / f"{key}.safetensors"

    def get(self, photo: Path, compute: Callable[[], Features], variant: str = "") -> Features:
        """A photo's features. `variant` holds whatever else they depend on, such as its boxes."""
        file = self.file(photo, variant)
        try:
            return load_file(file)
        except (OSError, SafetensorError):
            features = {k: np.require(v, requirements="C") for k, v in compute().items()}
        try:
            with replacing(file) as draft:
                save_file(features, draft)
        except (OSError, SafetensorError) as error:
            raise TrainingError(
                f"cannot keep features in {self.folder} (SYNGROUND_CACHE moves it): {error}"
            ) from error
        return features


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
