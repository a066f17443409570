"""A whole SynCLIP run, from data to a weights file."""

import math
import os
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from synground.datasets import Dataset
from synground.errors import TrainingError
from synground.networks.updates import collect_updates, join_updates
from synground.training.examples import Examples
from synground.training.outputs import PathLike, plan_outputs
from synground.training.processes import on_main, start
from synground.training.runs import History
from synground.training.settings import Machine
from synground.training.synclip.cache import DEFAULT_GIGABYTES
from synground.training.synclip.job import Job
from synground.training.synclip.settings import SynclipSettings
from synground.training.trainer import fit
from synground.weights import Header, Weights


@dataclass(frozen=True)
class SynclipResult:
    """A finished run.

    Attributes:
        path: The weights file, for `load_tower`.
        folder: Holds the checkpoint and the TensorBoard logs.
        history: Each loss by step, under "loss/content", "loss/context" and "loss/semantic".
        epoch_seconds: Of each epoch; the first also fills the cache. That of an epoch that was
            resumed is estimated from the steps since.
    """

    path: Path
    folder: Path
    history: History
    epoch_seconds: tuple[float, ...]


def train_synclip(
    data: Dataset | Examples,
    out: PathLike,
    settings: SynclipSettings,
    *,
    sevic: PathLike | None = None,
    links: Sequence[Dataset] = (),
    machine: Machine = Machine(),  # noqa: B008
    folder: PathLike | None = None,
    cache_gb: float = DEFAULT_GIGABYTES,
) -> SynclipResult:
    """Train a tower, or go on where an equal run stopped, and write its updates.

    Args:
        data: A labelled set, or for settings that need no labels, any photos: see `read_photos`.
        out: The .safetensors file to write.
        settings: One of `PRESETS`, or a variation.
        sevic: The SynCLIP release's `sevic.json`; by default the built-in lexicon stands in.
        links: Further labels of the same photos, such as LVIS's, which add to their names.
        machine: How to use the hardware.
        folder: For the checkpoint and logs; by default `out` with the suffix ".run".
        cache_gb: The disk space for frozen networks' outputs; 0 turns the cache off.
    """
    if not cache_gb >= 0:
        raise TrainingError(f"the cache's size must be 0 or more, not {cache_gb}")
    if isinstance(data, str | os.PathLike):
        raise TrainingError(f"read {data} with `synground.training.examples.read_photos`")
    inputs, corpus = (sevic, settings.tower), Path(sevic).expanduser() if sevic else None
    file, folder = plan_outputs(out, [data, *links], inputs, kind="tower", folder=folder)

    accelerator = start(machine)
    job = Job(data, settings, corpus, links, accelerator, cache_gb)
    original, schedule = job.recipe.teachers.tower, settings.schedule
    watch = _Stopwatch(job, math.ceil(len(job.source) / schedule.batch_size))
    history = fit(job.recipe, job.source, schedule, folder, job.identity, machine, watch.lap)

    def write() -> None:
        origin = original.origin
        updates = collect_updates(job.recipe.student, original, settings.student_share)
        header = Header(
            "tower", {"tower": origin.base}, asdict(settings), (*origin.parts, job.part())
        )
        Weights(header, join_updates(origin.updates, updates)).write(file)

    on_main(accelerator, write)
    seconds = tuple(value for _, value in history.get("validation/epoch seconds", ()))
    return SynclipResult(file, folder, history, seconds)


class _Stopwatch:
    """Times epochs."""

    def __init__(self, job: Job, steps_per_epoch: int) -> None:
        self._recipe, self._steps_per_epoch = job.recipe, steps_per_epoch
        self._since = time.perf_counter()

    def lap(self, epochs_done: int) -> dict[str, float]:
        now = time.perf_counter()
        seconds = (now - self._since) * self._steps_per_epoch / self._recipe.steps
        self._since, self._recipe.steps = now, 0
        return {"epoch seconds": seconds}
