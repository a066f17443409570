"""Where on Ray a job runs, and with which model. Importing this does not import Ray."""

import importlib.util
import inspect
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from synground.errors import MissingExtraError, PhotoError, SyngroundError
from synground.files import anywhere
from synground.folders.jobs import Job, Result
from synground.model import Model, load


class Cluster:
    """Ray workers that each load the same model. It stands in for a model in `label` and `index`.

    Args:
        address: "local" starts Ray on this machine for the length of a job; otherwise a running
            cluster's address, or "auto". If this process is connected to Ray, that is used.
        workers: By default one for each GPU, or else for every four cores, and at least two
            where there are two cores.
        arguments: Those of `synground.load`; `threads` is for each worker, by default its share
            of the cores. Files that they name, and the photos, must have the same paths on every
            machine.
    """

    def __init__(
        self, address: str = "local", *, workers: int | None = None, **arguments: Any
    ) -> None:
        inspect.signature(load).bind(**arguments)
        if workers is not None and workers < 1:
            raise SyngroundError(f"workers must be at least 1, not {workers}")
        if arguments.get("device") not in (None, "cpu", "cuda"):
            raise SyngroundError("on Ray the device is cpu or cuda: Ray gives each worker its GPU")
        if importlib.util.find_spec("ray") is None:
            raise MissingExtraError(
                "running on Ray needs the `ray` extra: "
                'run pip install ".[ray]" in Synground\'s source folder'
            )
        self.address, self.workers = address, workers
        self.arguments = arguments | {
            name: anywhere(arguments[name])
            for name in ("model", "namer", "sam", "lexicon")
            if arguments.get(name) is not None
        }

    def __repr__(self) -> str:
        return f"Cluster({self.address!r}, workers={self.workers})"

    @cached_property
    def model(self) -> Model:
        """The workers' model in this process. It is on the CPU, as a driver may have no GPU."""
        arguments: dict[str, Any] = self.arguments | {"device": "cpu"}
        if arguments.get("precision") == "float16":
            arguments["precision"] = None
        return load(**arguments)

    def run(self, paths: Sequence[Path], job: Job[Result]) -> Iterator[Result | PhotoError]:
        """One outcome for each absolute path, in order."""
        from synground.folders.ray_data import run_on_ray

        weights = self.model.engine.weights
        return run_on_ray(self.address, self.workers, self.arguments, weights, paths, job)
