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
    return _signs(_spectrum(photo)).hex()


def turned_fingerprints(photo: PhotoSource) -> Array:
    """A photo's fingerprint, then those of its mirror images and quarter turns, uint64 (8, 4)."""
    spectrum = _spectrum(photo)
    mirror = (-1.0) ** np.arange(FREQUENCIES)  # mirroring negates the odd frequencies
    views = [spectrum, spectrum * mirror, (spectrum.T * mirror).T, (spectrum.T * mirror).T * mirror]
    return _words([_signs(view).hex() for view in (*views, *(view.T for view in views))])


def _spectrum(photo: PhotoSource) -> Array:
    grey = read_photo(photo, min_side=4 * SIDE).image.convert("L")
    return _COSINES @ np.asarray(grey.resize((SIDE, SIDE), Image.Resampling.LANCZOS)) @ _COSINES.T


def _signs(spectrum: Array) -> bytes:
    return np.packbits(spectrum > np.median(spectrum)).tobytes()


def have_copies(fingerprints: Sequence[str], known: Sequence[str]) -> list[bool]:
    """For each fingerprint, whether it is that of one of the known photos."""
    columns = np.ascontiguousarray(_words(known).T)
    return [
        bool((np.bitwise_count(columns ^ row[:, None]).sum(0, np.uint16) <= MAX_DISTANCE).any())
        for row in _words(fingerprints)
    ]


def _words(fingerprints: Sequence[str]) -> Array:
    return np.frombuffer(bytes.fromhex("".join(fingerprints)), np.uint64).reshape(-1, 4)
