"""The per-photo loop, which one process and every Ray worker run alike."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from synground.errors import PhotoError
from synground.model import Model
from synground.scene import Scene

Result = TypeVar("Result")
Job = Callable[[Model, Scene], Result]


def run_job(model: Model, paths: Iterable[Path], job: Job[Result]) -> Iterator[Result | PhotoError]:
    """One outcome for each path, in order."""
    failures: deque[PhotoError] = deque()
    for scene in model.encode_many(paths, on_error=failures.append):
        while failures:
            yield failures.popleft()
        try:
            yield job(model, scene)
        except PhotoError as error:  # a job may read the photo again, as masks do
            yield error
    yield from failures
