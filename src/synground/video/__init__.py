"""Find and follow objects in a video file, a camera or a stream of frames."""

from synground.video.following import track
from synground.video.frames import VideoError
from synground.video.tracked import Tracked, TrackedFrame

__all__ = ["Tracked", "TrackedFrame", "VideoError", "track"]
