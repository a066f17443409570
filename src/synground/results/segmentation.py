"""What `segment` returns: a label for each pixel."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from synground.arrays import Array
from synground.photos.reading import PhotoSource
from synground.results.drawing import colour, picture_html, tint, with_marked_text
from synground.results.found import Found
from synground.results.outlines import rle_of

NONE_OF_THESE = "none of these"
BAND_PIXELS = 1 << 21  # enlarged at a time


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """A photo divided among Q labels and "none of these".

    Attributes:
        labels: The caller's distinct strings, in order.
    """

    labels: tuple[str, ...]
    # By value in `map`, scores (h, w) over the photo. A pixel goes to the highest.
    _planes: dict[int, Array] = field(kw_only=True)
    _blank: Found = field(kw_only=True)  # knows the photo

    @cached_property
    def map(self) -> Array:
        """0 for none of these and i + 1 for `labels[i]`, (height, width) of the upright original.

        It is uint8, or uint16 for more than 255 labels.
        """
        return self._enlarged(self._blank.width, self._blank.height)

    @property
    def shares(self) -> dict[str, float]:
        """Each label's share of the pixels. What is left is none of these."""
        counts = sum(np.bincount(row, minlength=1 + len(self.labels)) for row in self.map)
        return dict(
            zip(self.labels, (np.asarray(counts)[1:] / self.map.size).tolist(), strict=True)
        )

    def mask(self, label: str) -> Array:
        """One label's pixels, bool (height, width)."""
        if label not in self.labels:
            raise KeyError(f"{label!r} is not one of the labels")
        return self.map == self.labels.index(label) + 1

    def __repr__(self) -> str:
        rows = [f"  {label!r} {share:.1%}" for label, share in self.shares.items()]
        return "\n".join([f"Segmentation of {self._blank.width}x{self._blank.height}", *rows])

    def to_dict(self) -> dict[str, Any]:
        """The record that `synground segment --json` prints."""
        photo = self._blank
        segments = [
            {
                "label": label,
                "value": value,
                "share": round(share, 4),
                "mask": rle_of(self.map == value, 0, 0, photo.width, photo.height),
            }
            for value, (label, share) in enumerate(self.shares.items(), 1)
            if share
        ]
        size = {"width": photo.width, "height": photo.height}
        return {"photo": photo.photo, **size, "labels": list(self.labels), "segments": segments}

    def to_json(self) -> str:
        """`to_dict` as one line of JSON."""
        return json.dumps(self.to_dict())

    def to_image(self) -> Image.Image:
        """`map` as an image to save as PNG: with `draw`'s colours as a palette, if it is uint8."""
        image = Image.fromarray(self.map)
        if image.mode == "L":
            colours = [(0, 0, 0), *map(colour, range(255))]
            image.putpalette([level for own in colours for level in own])
        return image

    def draw(self, photo: PhotoSource | None = None, *, max_side: int = 2048) -> Image.Image:
        """Each label's pixels tinted, above the labels in their colours. As `Found.draw`."""
        image = self._blank.draw(photo, max_side=max_side)
        values, legend, marks = self._enlarged(*image.size), "", {}
        for number in (np.unique(values[values > 0]) - 1).tolist():
            tint(image, values == number + 1, 0, 0, number)
            marks[number] = len(legend), len(legend) + len(self.labels[number])
            legend += f"{self.labels[number]}   "
        return with_marked_text(image, legend + NONE_OF_THESE * (not values.all()), marks)

    def _enlarged(self, width: int, height: int) -> Array:
        """The winner at each pixel, after the scores are enlarged bilinearly."""
        values = np.zeros((height, width), np.min_scalar_type(len(self.labels)))
        planes = {value: Image.fromarray(own) for value, own in self._planes.items()}
        (columns, rows), step = planes[0].size, max(1, BAND_PIXELS // width)
        for top in range(0, height, step):
            band = values[top : top + step]
            source = 0, top * rows / height, columns, (top + len(band)) * rows / height
            best = np.full(band.shape, -1, np.float32)
            for value, plane in planes.items():
                own = np.asarray(plane.resize(band.shape[::-1], Image.Resampling.BILINEAR, source))
                band[own > best] = value
                np.maximum(best, own, out=best)
        return values

    def _repr_html_(self) -> str:
        return picture_html(self.draw(max_side=800), repr(self))
