"""Sources that do not wait: a camera, and the newest frame of any stream."""

import threading
from collections.abc import Generator
from contextlib import closing

from synground.arrays import Array
from synground.video.frames import Frame, Frames, VideoError

CAMERA = "camera:"
RELEASE_SECONDS = 1.0  # how long a stalled source may hold up the caller who leaves it


def camera(name: str) -> Generator[Array, None, None]:
    """RGB arrays (H, W, 3) from "camera:N", which is opened when the first is asked for."""
    number = name.removeprefix(CAMERA)
    if not (number.isdecimal() and int(number) < 100):
        raise VideoError(f"cannot open {name}: a camera is camera:0, camera:1 and so on")
    return _capture(name, int(number))


def _capture(name: str, number: int) -> Generator[Array, None, None]:
    try:
        import cv2
    except ImportError as error:
        raise VideoError(
            f"cannot open {name}: OpenCV fails to import ({error}); on Debian or Ubuntu, "
            "install libgl1 and libglib2.0-0"
        ) from error
    level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    device = cv2.VideoCapture(number)
    cv2.utils.logging.setLogLevel(level)
    try:
        if not device.isOpened():
            raise VideoError(f"cannot open {name}: it is absent, in use or not permitted")
        while (taken := device.read())[0]:
            yield taken[1][:, :, ::-1]
        raise VideoError(f"{name} has stopped giving pictures")
    finally:
        device.release()


class Newest:
    """Reads frames on a thread as they come, and keeps only the last."""

    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self._changed = threading.Condition()
        self._frame: Frame | None = None
        self._error: BaseException | None = None
        self._is_over = False

    def frames(self, stride: int) -> Frames:
        """The newest frame whenever one is asked for, at least `stride` after the one before."""
        reader = threading.Thread(target=self._read, name="synground-frames", daemon=True)
        reader.start()
        try:
            wanted = 0
            while frame := self._take(wanted):
                wanted = frame.number + stride
                yield frame
            if self._error:
                raise self._error
        finally:
            self._is_over = True
            reader.join(RELEASE_SECONDS)

    def _take(self, wanted: int) -> Frame | None:
        def ready() -> Frame | None:
            return self._frame if self._frame and self._frame.number >= wanted else None

        with self._changed:
            self._changed.wait_for(lambda: ready() or self._is_over)
            return ready()

    def _read(self) -> None:
        try:
            with closing(self._frames):
                for frame in self._frames:
                    with self._changed:
                        self._frame = frame
                        self._changed.notify()
                    if self._is_over:
                        break
        except BaseException as error:  # raised again on the caller's thread
            self._error = error
        with self._changed:
            self._is_over = True
            self._changed.notify()
