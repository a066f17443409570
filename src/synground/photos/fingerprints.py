"""Recognise a photo after it was renamed, re-encoded or resized.

A fingerprint is the signs of the 16x16 lowest cosine frequencies of the grey photo, about their
median. Provenance files store them, so a change here needs a new version of that format.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from synground.arrays import Array
from synground.photos.reading import PhotoSource, read_photo

SIDE, FREQUENCIES = 64, 16
MAX_DISTANCE = 40  # of 256 bits
_COSINES = np.cos(np.pi / SIDE * np.outer(np.arange(FREQUENCIES), np.arange(SIDE) + 0.5))


def fingerprint(photo: PhotoSource) -> str:
    """64 hexadecimal digits that stay nearly the same for copies of a photo."""
    grey = read_photo(photo, min_side=4 * SIDE).image.convert("L")
    spectrum = (
        _COSINES @ np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.LANCZOS)) @ _COSINES.T
    )
    return np.packbits(spectrum > np.median(spectrum)).tobytes().hex()


def have_copies(fingerprints: Sequence[str], known: Sequence[str]) -> list[bool]:
    """For each fingerprint, whether it is that of one of the known photos."""
    columns = np.ascontiguousarray(_words(known).T)
    return [
        bool((np.bitwise_count(columns ^ row[:, None]).sum(0, np.uint16) <= MAX_DISTANCE).any())
        for row in _words(fingerprints)
    ]


def _words(fingerprints: Sequence[str]) -> Array:
    return np.frombuffer(bytes.fromhex("".join(fingerprints)), np.uint64).reshape(-1, 4)
