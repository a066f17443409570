"""A file, a camera or a caller's stream, as the frames to search and those left between them."""

import math
import os
from collections import deque
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import SupportsFloat

import numpy as np
from PIL import Image

from synground.errors import SyngroundError
from synground.video.frames import Frame, Frames, Stream, VideoError, read_stream
from synground.video.live import CAMERA, Newest, camera
from synground.video.reading import VideoFile

VideoSource = str | os.PathLike[str] | Stream


class Source:
    """A checked source. The arguments are those of `track`.

    Attributes:
        name: The file or camera as the caller named it; None for a stream.
        file: If it is one.
        rate: Its nominal frames a second.
        is_live: Whether frames are dropped when they are not taken in time.
    """

    def __init__(
        self, source: VideoSource, stride: int, live: bool = False, fps: float = 30
    ) -> None:
        if not isinstance(stride, int | np.integer) or stride < 1:
            raise SyngroundError(f"stride must be a whole number from 1, not {stride!r}")
        if not isinstance(fps, SupportsFloat) or not 0 < float(fps) < math.inf:
            raise SyngroundError(f"fps must be a number above 0, not {fps!r}")
        self.name = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        self.file: VideoFile | None = None
        self.rate, self.is_live, self._stride = float(fps), live, int(stride)
        self._stream: Stream = ()
        self._kept: deque[Frame] | None = None
        if self.name is None:
            self._stream = _check_stream(source)
        elif self.name.startswith(CAMERA):
            self._stream, self.is_live = camera(self.name), True
        elif live:
            raise SyngroundError(f"live is for a camera or a stream of frames, not {self.name}")
        else:
            self.file = VideoFile(self.name)
            self.rate = self.file.rate

    def searched(self) -> Frames:
        """The frames to search, once."""
        if self.file:
            yield from self.file.frames(self._stride)
        elif self.is_live:
            yield from Newest(self._live_frames()).frames(self._stride)
        else:
            for frame in read_stream(self._stream, self.rate):
                if frame.number % self._stride == 0:
                    yield frame
                elif self._kept is not None:
                    self._kept.append(frame)

    def skipped(self) -> Frames:
        """The frames that the stride leaves out. Call it before `searched`, and lag behind that."""
        if self.is_live or self._stride == 1:
            return (frame for frame in list[Frame]())
        if self.file:
            return self._read_again(self.file)
        self._kept = deque()
        return _drain(self._kept)

    def _live_frames(self) -> Frames:
        try:
            yield from read_stream(self._stream, None)
        finally:
            self._stream = ()  # which releases a camera

    def _read_again(self, file: VideoFile) -> Frames:
        """Decoding twice costs far less than a search, and no frame waits in memory."""
        with suppress(VideoError), closing(file.frames()) as frames:
            yield from (frame for frame in frames if frame.number % self._stride)


def _drain(queue: deque[Frame]) -> Frames:
    while queue:
        yield queue.popleft()


def _check_stream(source: object) -> Stream:
    is_photo = isinstance(source, bytes | Image.Image) or (
        isinstance(source, np.ndarray) and source.ndim == 3 and source.shape[-1] <= 4
    )
    if is_photo or not isinstance(source, Iterable):
        raise VideoError(
            'a video is a path, "camera:0" or an iterable of frames, '
            f"not {'one photo or its bytes' if is_photo else type(source).__name__}"
        )
    return source
