"""One entry point for a model and for a cluster."""

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

from synground.errors import PhotoError, SyngroundError
from synground.folders.cluster import Cluster
from synground.folders.jobs import Job, Result, run_job
from synground.model import Model, load

Runner = Model | Cluster


def open_runner(ray: str | None, workers: int | None, **arguments: Any) -> Runner:
    """A cluster if `ray` names one, else a model. `arguments` are those of `synground.load`."""
    if ray is not None:
        return Cluster(ray, workers=workers, **arguments)
    if workers is not None:
        raise SyngroundError("workers need Ray: add --ray local, or a cluster's address")
    return load(**arguments)


def model_of(runner: Runner) -> Model:
    """The model in this process, to check queries and to name the weights."""
    return runner.model if isinstance(runner, Cluster) else runner


def map_photos(
    runner: Runner, paths: Sequence[Path], job: Job[Result]
) -> Generator[tuple[Path, Result | PhotoError], None, None]:
    """Yield each path, in order, with `job(model, scene)` or the reason that it cannot be read.

    Only a few results are held at a time. Scenes name their photos by absolute paths. On a
    cluster the job and its results must be picklable, and the job must write nothing: it runs
    again if its worker dies.
    """
    if not paths:
        return
    absolute = (path.expanduser().absolute() for path in paths)
    if isinstance(runner, Cluster):
        outcomes = runner.run(list(absolute), job)
    else:
        outcomes = run_job(runner, absolute, job)
    yield from zip(paths, outcomes, strict=True)
