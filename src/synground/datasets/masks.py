"""COCO segmentations, kept as JSON until they are needed: decoded, LVIS's take gigabytes."""

from typing import Any

import msgspec
from faster_coco_eval.core import mask as mask_tools

Rle = dict[str, Any]


class _Runs(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


_DECODER = msgspec.json.Decoder(list[list[float]] | _Runs)


def stored(segmentation: msgspec.Raw) -> bytes:
    """A `segmentation` value as it is kept: b"" for the ways that tools write "none"."""
    text = bytes(segmentation)
    return text if text.strip(b'[]{}" \t\r\n') not in (b"", b"null") else b""


def parse(mask: bytes, width: int, height: int) -> list[list[float]] | _Runs:
    """Polygons or runs that fit a photo. Raises `ValueError` with the cause."""
    shape = _DECODER.decode(mask)
    if isinstance(shape, list):
        if any(len(polygon) % 2 for polygon in shape):
            raise ValueError("a polygon has an odd number of coordinates")
        polygons = [polygon for polygon in shape if len(polygon) >= 6]  # others cover nothing
        return polygons or _Runs((height, width), [height * width])
    if shape.size != (height, width):
        raise ValueError(f"it is {shape.size[1]}x{shape.size[0]}, and the photo {width}x{height}")
    counts = shape.counts
    if isinstance(counts, list) and (sum(counts) != width * height or min(counts) < 0):
        raise ValueError("its runs do not add up to the photo's pixels")
    return shape


def to_rle(mask: bytes, width: int, height: int) -> Rle:
    """Polygons or runs as COCO's compressed runs. Raises as `parse` does."""
    shape = parse(mask, width, height)
    if isinstance(shape, list):
        return mask_tools.merge(mask_tools.frPyObjects(shape, height, width))
    runs = {"size": [height, width], "counts": shape.counts}
    return runs if isinstance(shape.counts, str) else mask_tools.frPyObjects(runs, height, width)
