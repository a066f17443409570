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


def to_rle(mask: bytes, width: int, height: int) -> Rle:
    """Polygons or runs as COCO's compressed runs. Raises `ValueError` with the cause."""
    shape = _DECODER.decode(mask)
    if isinstance(shape, list):
        if any(len(polygon) % 2 for polygon in shape):
            raise ValueError("a polygon has an odd number of coordinates")
        if polygons := [polygon for polygon in shape if len(polygon) >= 6]:  # others cover nothing
            return mask_tools.merge(mask_tools.frPyObjects(polygons, height, width))
        shape = _Runs((height, width), [height * width])
    if shape.size != (height, width):
        raise ValueError(f"it is {shape.size[1]}x{shape.size[0]}, and the photo {width}x{height}")
    runs = {"size": [height, width], "counts": shape.counts}
    if isinstance(shape.counts, str):
        return runs
    if sum(shape.counts) != width * height or min(shape.counts) < 0:
        raise ValueError("its runs do not add up to the photo's pixels")
    return mask_tools.frPyObjects(runs, height, width)
