"""The set's own photos: one flat folder, with distinct plain names and upright pixels.

Consumers disagree about EXIF. OpenCV and browsers turn a photo and Pillow does not, so the same
labels are right for all only if nothing is left to turn.
"""

import hashlib
import os
import shutil
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from synground.photos.reading import MAX_PIXELS, read_photo

READERS: dict[str, Callable[[Path], Image.Image]] = {
    ".jpg": JpegImagePlugin.JpegImageFile,
    ".png": PngImagePlugin.PngImageFile,
    ".webp": WebPImagePlugin.WebPImageFile,
}
LOSSLESS = (".png", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm")
RESERVED = ("classes", "_darknet")  # YOLO's readers take these files for lists of names
MAX_STEM_BYTES = 180


def flat_stems(photos: Sequence[Path], folder: Path) -> list[str]:
    """`a/b.jpg` is "a__b". Stems that would clash, in any letter case, get a hash of the path."""

    def plain(photo: Path) -> str:
        stem = unicodedata.normalize(
            "NFC", "__".join(photo.relative_to(folder).with_suffix("").parts)
        )
        stem = "".join(s if unicodedata.category(s)[0] in "LMN" or s == "-" else "_" for s in stem)
        return stem.encode()[-MAX_STEM_BYTES:].decode(errors="ignore")

    def tag(photo: Path) -> str:
        return hashlib.sha256(os.fsencode(photo.relative_to(folder).as_posix())).hexdigest()[:8]

    stems = list(map(plain, photos))
    counts = Counter(stem.casefold() for stem in (*stems, *RESERVED))
    # No plain stem has a dot, so a tagged one cannot meet it.
    return [
        stem if counts[stem.casefold()] == 1 else f"{stem}.{tag(photo)}"
        for stem, photo in zip(stems, photos, strict=True)
    ]


def place(photo: Path, stem: str, folder: Path, *, only_jpeg: bool, link: bool) -> str:
    """Copy or link a photo into a folder, or convert it if need be. Returns its name there."""
    suffix = _plain_suffix(photo)
    if suffix == ".jpg" or (suffix and not only_jpeg):
        if link:
            (folder / f"{stem}{suffix}").symlink_to(photo.resolve())
        else:
            shutil.copyfile(photo, folder / f"{stem}{suffix}")
        return f"{stem}{suffix}"
    image = read_photo(photo, min_side=MAX_PIXELS).image
    if max(image.size) > 65500 or (photo.suffix.lower() in LOSSLESS and not only_jpeg):
        image.save(folder / f"{stem}.png", compress_level=1)
        return f"{stem}.png"
    image.save(folder / f"{stem}.jpg", quality=95)
    return f"{stem}.jpg"


def _plain_suffix(photo: Path) -> str | None:
    """The extension for a file's content, if every reader sees in it what the model saw."""
    for suffix, reader in READERS.items():
        # Not `Image.open`, which refuses the largest photos that the model takes.
        with suppress(SyntaxError, OSError), reader(photo) as image:
            is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            is_still = not getattr(image, "is_animated", False)
            is_opaque = image.mode in ("RGB", "L") and not image.has_transparency_data
            return suffix if is_upright and is_still and is_opaque else None
    return None
