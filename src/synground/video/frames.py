"""What every source of video gives, and a caller's own stream in that form."""

import math
import sys
import time
from collections.abc import Generator, Iterable
from typing import NamedTuple, SupportsFloat

from PIL import Image

from synground.errors import PhotoError
from synground.photos.reading import PhotoSource, read_photo

Stream = Iterable[PhotoSource | tuple[PhotoSource, float]]


class VideoError(PhotoError):
    """A video is missing, damaged or cut short, or a camera gives no picture."""


class Frame(NamedTuple):
    """An upright RGB picture, its place in its source from 0, and its time in seconds."""

    number: int
    time: float
    image: Image.Image


Frames = Generator[Frame, None, None]


def read_stream(stream: Stream, rate: float | None) -> Frames:
    """Copy and number photos, or (photo, seconds) pairs.

    A photo without a time gets one from `rate`, in frames a second, or else from the clock.
    """
    start, previous = 0.0, -math.inf
    for number, item in enumerate(stream):
        now = time.perf_counter()
        start = start if number else now
        if isinstance(item, tuple) and len(item) == 2:
            photo, seconds = item
        else:
            photo, seconds = item, number / rate if rate else now - start
        if not isinstance(seconds, SupportsFloat) or not previous < float(seconds) < math.inf:
            raise VideoError(f"times must be seconds that rise, but frame {number} has {seconds!r}")
        previous = float(seconds)
        try:
            image = read_photo(photo, min_side=sys.maxsize).image
        except PhotoError as error:
            raise VideoError(f"frame {number}: {error}") from error
        yield Frame(number, previous, image)
