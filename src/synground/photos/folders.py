"""The photos in a folder."""

import os
from pathlib import Path

from synground.errors import PhotoError

SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .heic .heif .hif .avif .tif .tiff .bmp .gif .jp2".split()
    + ".ppm .pgm".split()
)


def list_photos(path: Path) -> list[Path]:
    """A file alone, or the photos in a folder and below it, sorted. Hidden names are left out."""
    if not path.exists():
        raise PhotoError(f"cannot read {path}: no such file or folder")
    if not path.is_dir():
        return [path]

    def refuse(error: OSError) -> None:
        raise PhotoError(f"cannot list {error.filename}: {error.strerror}")

    photos: list[Path] = []
    for folder, subfolders, names in os.walk(path, onerror=refuse):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        photos += (
            Path(folder, name)
            for name in names
            if not name.startswith(".") and Path(name).suffix.lower() in SUFFIXES
        )
    if not photos:
        raise PhotoError(f"no photos in {path}")
    return sorted(photos)
