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
        found = self.read(photo, variant)
        return self.write(photo, compute(), variant) if found is None else found

    def read(self, photo: Path, variant: str = "") -> Features | None:
        """A photo's features, or None if they are absent or damaged."""
        try:
            return load_file(self.file(photo, variant))
        except (OSError, SafetensorError):
            return None

    def write(self, photo: Path, features: Features, variant: str = "") -> Features:
        """Keep a photo's features, and return them as `read` will."""
        features = {name: np.require(value, requirements="C") for name, value in features.items()}
        try:
            with replacing(self.file(photo, variant)) as draft:
                save_file(features, draft)
        except (OSError, SafetensorError) as error:
            raise TrainingError(
                f"cannot keep features in {self.folder} (SYNGROUND_CACHE moves it): {error}"
            ) from error
        return features


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
