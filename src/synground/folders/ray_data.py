"""The per-photo loop on Ray Data."""

import logging
import math
import os
import pickle
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyarrow
import ray
import ray.data
from ray._private import auto_init_hook

from synground.errors import ModelError, PhotoError, SyngroundError
from synground.folders.jobs import Job, Result, run_job
from synground.model import Model, load

CORES_PER_WORKER = 4
CPU_CHUNK, GPU_CHUNK = 16, 128  # photos in a task, which is what a dead worker costs
RETRIES = 3  # of a task; Ray's default would retry for ever a photo that kills its worker


class Worker:
    """Loads the model once, and turns a table of paths into one of pickled outcomes."""

    def __init__(self, arguments: dict[str, Any], weights: str, job: Job[Any]) -> None:
        self._arguments, self._weights, self._job = arguments, weights, job

    @cached_property
    def _model(self) -> Model:
        model = load(**self._arguments)
        if model.engine.weights != self._weights:
            raise ModelError("a Ray worker has other weights: install the same Synground on all")
        return model

    def __call__(self, table: pyarrow.Table) -> pyarrow.Table:
        paths = [Path(os.fsdecode(path)) for path in table["path"].to_pylist()]
        outcomes: list[Any] | SyngroundError
        try:
            outcomes = list(run_job(self._model, paths, self._job))
        except SyngroundError as error:  # raised here, it would reach the user as a traceback
            outcomes = error
        return pyarrow.table({"outcomes": [pickle.dumps(outcomes)]})


def run_on_ray(
    address: str,
    workers: int | None,
    arguments: dict[str, Any],
    weights: str,
    paths: Sequence[Path],
    job: Job[Result],
) -> Iterator[Result | PhotoError]:
    """One outcome for each path, in order. `Cluster` describes the arguments."""
    with connected(address):
        workers, threads, gpus = _share(workers, arguments, len(paths))
        size = min(GPU_CHUNK if gpus else CPU_CHUNK, math.ceil(len(paths) / (2 * workers)))
        names = pyarrow.table({"path": [os.fsencode(path) for path in paths]})
        photos = ray.data.from_arrow(
            [names.take(list(range(n, len(paths))[:size])) for n in range(0, len(paths), size)]
        )
        context = photos.context
        context.execution_options.preserve_order = True
        context.enable_progress_bars = context.print_on_execution_start = False
        context.issue_detectors_config.detectors = []  # they ask the dashboard
        own = arguments | {"threads": threads, "device": "cuda" if gpus else "cpu"}
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # for RETRIES
        done = photos.map_batches(
            Worker,
            fn_constructor_args=(own, weights, job),
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=2),
            num_cpus=threads,
            num_gpus=gpus,
            max_task_retries=RETRIES,
        )
        try:
            for table in done.iter_batches(batch_size=None, batch_format="pyarrow"):
                for cell in table["outcomes"]:
                    outcomes = pickle.loads(cell.as_py())
                    if isinstance(outcomes, SyngroundError):
                        raise outcomes
                    yield from outcomes
        except ray.exceptions.RayActorError as error:
            raise SyngroundError(
                "Ray's workers keep dying, perhaps for lack of memory: try fewer workers"
            ) from error


def _share(workers: int | None, arguments: dict[str, Any], photos: int) -> tuple[int, int, int]:
    """The number of workers, and each one's threads and GPUs. Ray would wait for what it lacks."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    device, asked = arguments.get("device"), arguments.get("threads")
    may_use_gpu = device is None and arguments.get("precision") != "int8"
    on_gpu = device == "cuda" or (may_use_gpu and any(node.get("GPU") for node in nodes))
    sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]

    def room(threads: int) -> int:
        return sum(
            min(cpus // threads, gpus) if on_gpu else cpus // threads for cpus, gpus in sizes
        )

    if workers is None:
        usual = room(asked or (1 if on_gpu else CORES_PER_WORKER))
        workers = max(1, usual if asked or on_gpu else max(usual, min(2, room(1))))
    if room(asked or 1) < workers:
        cpus, gpus = map(sum, zip(*sizes, strict=True))
        raise SyngroundError(
            f"the cluster has {cpus} cores and {gpus} GPUs: too few for {workers} workers with "
            f"{asked or 1} threads{' and a GPU' * on_gpu} each"
        )
    workers = min(workers, photos)
    most = max(cpus for cpus, _ in sizes)
    return workers, asked or max(n for n in range(1, most + 1) if room(n) >= workers), int(on_gpu)


@contextmanager
def connected(address: str, **settings: Any) -> Iterator[None]:
    """Be connected to Ray. A connection that was there already is used, and left open.

    A local cluster listens on loopback only, and contacts nothing. `settings` go to `ray.init`.
    """
    if ray.is_initialized():
        yield
        return
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    # At the usual level, Ray's core prints an error about every actor that Ray Data makes.
    level = os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")
    with patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0", RAY_BACKEND_LOG_LEVEL=level):
        try:
            if address == "local":
                _start_local(quiet | settings)
            else:
                ray.init(address, **quiet, **settings)
        except (ConnectionError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise SyngroundError(f"cannot reach Ray at {address}: {cause}") from error
        try:
            yield
        finally:
            # A thread of a job that was cut short would start Ray again, with Ray's defaults.
            auto_init_hook.enable_auto_connect = False
            ray.shutdown()


def _start_local(settings: dict[str, Any]) -> None:
    # Ray has no public switch for either. Its API server asks cloud metadata addresses where it
    # runs, even with the dashboard and usage statistics off; and on Linux it listens on the
    # machine's outward address. If these names go, `patch` raises before anything starts.
    with (
        patch("ray._private.node.Node.start_api_server"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
    ):
        ray.init("local", include_dashboard=False, **settings)
