"""What the search of one frame returns."""

import json
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from PIL import Image

from synground.arrays import Array
from synground.photos.reading import PhotoSource
from synground.results.drawing import font_for
from synground.results.found import Found

if TYPE_CHECKING:
    import supervision


@dataclass(frozen=True, eq=False, repr=False)
class Tracked(Found):
    """A `Found` whose objects have track ids. It is drawn with a colour for each track.

    Attributes:
        tracks: Each object's id, from 1, which it keeps from frame to frame; int (N,).
    """

    tracks: Array = field(kw_only=True)

    @classmethod
    def of(cls, found: Found, tracks: Array, **changes: Any) -> Self:
        """`found` with its ids (N,), and any other fields changed."""
        own = {part.name: getattr(found, part.name) for part in fields(Found)}
        return cls(**own | changes, tracks=tracks)

    def __getitem__(self, index: int | slice | list[int] | list[bool] | Array) -> "Tracked":
        return self.of(super().__getitem__(index), np.atleast_1d(self.tracks[index]))

    def to_dict(self, *, readings: bool = False) -> dict[str, Any]:
        """As `Found`'s, with a `track` in each detection."""
        record = super().to_dict(readings=readings)
        for detection, track in zip(record["detections"], self.tracks.tolist(), strict=True):
            detection["track"] = track
        return record

    def to_supervision(self) -> "supervision.Detections":
        """As `Found`'s, with `tracker_id`."""
        detections = super().to_supervision()
        detections.tracker_id = self.tracks.copy()
        return detections

    def draw(self, photo: PhotoSource | None = None, *, max_side: int = 2048) -> Image.Image:
        """As `Found`'s, with each object's id before its label."""
        captions = np.array([*map(_caption, self.tracks, self.labels)], object)
        return Found.draw(_ByTrack.of(self, self.tracks, labels=captions), photo, max_side=max_side)


def _caption(track: int, label: str) -> str:
    """The id alone if no font can write the label."""
    return f"#{track} {label}" if font_for(label, 11) else f"#{track}"


class _ByTrack(Tracked):
    def _query_numbers(self) -> Array:
        return self.tracks - 1


@dataclass(frozen=True, eq=False)
class TrackedFrame:
    """One searched frame.

    Attributes:
        number: Its place in the source, from 0. Skipped and dropped frames count.
        time: In seconds from the source's start.
        found: Its objects, in pixels of `image`.
        image: Upright RGB pixels, as a player shows them.
    """

    number: int
    time: float
    found: Tracked
    image: Image.Image = field(repr=False)

    def to_dict(self, *, readings: bool = False) -> dict[str, Any]:
        """The record that `synground find VIDEO --json` prints."""
        place = {"photo": self.found.photo, "frame": self.number, "time": round(self.time, 6)}
        return place | self.found.to_dict(readings=readings)

    def to_json(self, *, readings: bool = False) -> str:
        """`to_dict` as one line of JSON."""
        return json.dumps(self.to_dict(readings=readings))

    def draw(self) -> Image.Image:
        """A copy of the frame, at its full size, with the objects drawn on it."""
        return self.found.draw(self.image, max_side=max(self.image.size))
