"""`track`: a source's frames through the model and the tracker, and into an annotated video."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path

from PIL import Image

from synground.model import Model
from synground.scene import Scene
from synground.scoring import check_threshold
from synground.text.queries import Queries, check_queries
from synground.video.annotating import Annotator
from synground.video.frames import Frame, Frames, VideoError
from synground.video.sources import Source, VideoSource
from synground.video.tracked import Tracked, TrackedFrame
from synground.video.tracking import WEAK_SCORE, Tracker
from synground.video.writing import check_output, write_video

Results = Generator[TrackedFrame, None, None]
OnError = Callable[[VideoError], object] | None


def track(
    model: Model,
    source: VideoSource,
    queries: Queries,
    threshold: float | None = None,
    masks: bool = False,
    *,
    stride: int = 1,
    out: str | os.PathLike[str] | None = None,
    live: bool = False,
    fps: float = 30,
    on_error: OnError = None,
) -> Results:
    """Yield each frame's objects, which are those of `model.find`, with track ids.

    Args:
        model: From `synground.load`.
        source: A local video file; "camera:0"; or an iterable of photos in any form that `find`
            takes, or of (photo, seconds) pairs.
        queries: As in `find`.
        threshold: Likewise.
        masks: Likewise.
        stride: Search every so many frames.
        out: An annotated video to write: .mp4, .mov, .mkv or .webm. It appears once all results
            have been taken; from a live source, however the iteration ends.
        live: Whether an iterable goes on without waiting, as a camera does. It is then read on a
            thread, and all but its newest frame are dropped.
        fps: Gives times to an iterable's photos that have none. Live ones get the clock's.
        on_error: Called, after the last result, if the source is damaged or breaks off; `out` then
            has what could be read. Without it the error is raised there.
    """
    threshold, texts = check_threshold(threshold), check_queries(queries)
    opened = Source(source, stride, live, fps)
    path = None if out is None else Path(out).expanduser()
    if path:
        check_output(path, opened.file)
    model.engine.understand(texts)
    results = _tracked(model, opened, texts, threshold, masks, on_error)
    return results if path is None else _recorded(results, opened, path)


def _tracked(
    model: Model,
    source: Source,
    queries: tuple[str, ...],
    threshold: float,
    masks: bool,
    on_error: OnError,
) -> Results:
    tracker, has_begun = Tracker(), False
    with closing(source.searched()) as frames:
        # Reading ahead for a batch would make live frames stale.
        pairs = (
            ((f, model.encode(f.image)) for f in frames)
            if source.is_live
            else _batched(model, frames)
        )
        try:
            for frame, scene in pairs:
                found = model.find(scene, queries, threshold, masks)
                weak = model.find(scene, queries, WEAK_SCORE) if threshold > WEAK_SCORE else found
                ids = tracker.update(found, weak[weak.scores < threshold], frame.time)
                tracked, has_begun = Tracked.of(found, ids, photo=source.name), True
                yield TrackedFrame(frame.number, frame.time, tracked, frame.image)
        except VideoError as error:
            if on_error is None or not has_begun:
                raise
            on_error(error)


def _batched(model: Model, frames: Frames) -> Iterator[tuple[Frame, Scene]]:
    """Frames with their scenes. The source's error waits for the frames that were read ahead."""
    waiting: deque[Frame] = deque()
    errors: list[Exception] = []

    def images() -> Iterator[Image.Image]:
        try:
            for frame in frames:
                waiting.append(frame)
                yield frame.image
        except Exception as error:
            errors.append(error)

    for scene in model.encode_many(images()):
        yield waiting.popleft(), scene
    if errors:
        raise errors[0]


def _recorded(results: Results, source: Source, path: Path) -> Results:
    """Pass results on while writing them. A live recording cannot be made again, so it is kept."""
    ending: BaseException | None = None
    with (
        write_video(path, source.rate, source.file) as writer,
        closing(source.skipped()) as skipped,
        closing(results),
    ):
        annotator, previous = Annotator(writer, skipped), -1
        try:
            for result in results:
                annotator.add(result, gap=result.number - previous - 1)
                previous = result.number
                yield result
        except BaseException as error:  # also Ctrl-C, and the caller leaving the loop
            if not source.is_live or previous < 0:
                raise
            ending = error
        annotator.finish()
    if ending:
        raise ending
