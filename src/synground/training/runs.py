"""A run's folder: its lock, its checkpoint and its TensorBoard logs."""

import hashlib
import logging
import time
from array import array
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import torch
from accelerate import Accelerator
from filelock import FileLock, Timeout
from tensorboard.compat.proto.summary_pb2 import Summary  # type: ignore[import-untyped]
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from synground.errors import TrainingError
from synground.training import checkpoints
from synground.training.processes import on_main

logger = logging.getLogger(__name__)
History = dict[str, list[tuple[int, float]]]  # each figure's steps and values
CHECKPOINT, LOGS, EARLIER = "checkpoint.safetensors", "logs", "earlier"


class Run:
    """Saves and restores what training changes. A context, in which no other run gets the folder.

    Every process makes the same calls, and the main one alone writes.
    """

    def __init__(
        self,
        folder: Path,
        identity: str,
        recipe: nn.Module,
        optimiser: torch.optim.Optimizer,
        accelerator: Accelerator,
    ) -> None:
        self._folder, self._recipe, self._optimiser = folder, recipe, optimiser
        self._trained = {name: p for name, p in recipe.named_parameters() if p.requires_grad}
        shapes = [(name, *tensor.shape) for name, tensor in self._weights().items()]
        self._job = hashlib.sha256(repr((identity, shapes)).encode()).hexdigest()[:16]
        self._accelerator, self._held = accelerator, ExitStack()
        self._history: dict[str, array[float]] = {}  # steps and values in turn
        self._writer: SummaryWriter | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def resume(self) -> int:
        """Take the folder, and restore this job's checkpoint if it has one. Returns its step."""
        state = on_main(self._accelerator, self._claim)
        if state:
            if not (self._folder / CHECKPOINT).exists():
                raise TrainingError(f"to resume, every machine must see the folder {self._folder}")
            self._restore(checkpoints.read_tensors(self._folder / CHECKPOINT))
            if state.scaler and self._accelerator.scaler:
                self._accelerator.scaler.load_state_dict(state.scaler)
        step = state.step if state else 0
        if self._accelerator.is_main_process:
            if step:
                logger.info("Resuming after step %d", step)
            # TensorBoard reads files in the order of their names, which start with the second.
            if any((self._folder / LOGS).glob(f"events.out.tfevents.{int(time.time())}.*")):
                time.sleep(1 - time.time() % 1)
            # It then forgets the steps that a killed run logged after its checkpoint.
            self._writer = SummaryWriter(self._folder / LOGS, purge_step=step + 1)
            self._held.callback(self._writer.close)
        return step

    def log(self, step: int, figures: Mapping[str, float]) -> None:
        """Record figures for the curves."""
        for name, value in figures.items():
            self._history.setdefault(name, array("d")).extend((step, value))
        if self._writer and self._writer.file_writer:  # one event: `add_scalar` writes one each
            values = [Summary.Value(tag=k, simple_value=float(v)) for k, v in figures.items()]
            self._writer.file_writer.add_summary(Summary(value=values), step)

    def history(self) -> History:
        """All that was recorded, also before the run was resumed."""
        return {
            name: list(zip(map(int, numbers[::2]), numbers[1::2], strict=True))
            for name, numbers in self._history.items()
        }

    def save(self, step: int) -> None:
        """Replace the checkpoint."""
        if not self._writer:
            return
        self._writer.flush()
        tensors = {f"weight/{name}": tensor for name, tensor in self._weights().items()}
        for name, parameter in self._trained.items():
            slots = self._optimiser.state.get(parameter, {})
            tensors |= {f"{slot}/{name}": value for slot, value in slots.items()}
        for place, (name, numbers) in enumerate(self._history.items()):
            tensors[f"history/{place:06}/{name}"] = torch.frombuffer(numbers[:], dtype=torch.double)
        scaler = self._accelerator.scaler
        state = checkpoints.State(self._job, step, scaler.state_dict() if scaler else {})
        checkpoints.write(self._folder / CHECKPOINT, state, tensors)

    def _weights(self) -> dict[str, Tensor]:
        """The trained parameters, and buffers such as a batch norm's statistics."""
        persistent = self._recipe.state_dict().keys()
        buffers = {name: b for name, b in self._recipe.named_buffers() if name in persistent}
        return {**self._trained, **buffers}

    @torch.no_grad()
    def _restore(self, tensors: Mapping[str, Tensor]) -> None:
        weights = self._weights()
        for key, value in sorted(tensors.items()):
            slot, name = key.split("/", 1)
            if slot == "history":
                self._history[name.split("/", 1)[1]] = array("d", value.numpy().tobytes())
            elif slot == "weight":
                weights[name].copy_(value)
            else:
                parameter = self._trained[name]
                # The fused optimiser needs its moments laid out as the parameter is.
                like = value if slot == "step" else parameter
                own = torch.empty_like(like, device=parameter.device)
                self._optimiser.state[parameter][slot] = own.copy_(value)

    def _claim(self) -> checkpoints.State | None:
        """Lock the folder, and put this job's files in the place of any other's."""
        folder, file = self._folder, self._folder / CHECKPOINT
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._held.enter_context(FileLock(folder / ".lock", timeout=0))
            checkpoints.remove_drafts(folder)
            if file.exists() and (job := checkpoints.read_state(file).job) != self._job:
                aside = folder / EARLIER / job
                _move_run(folder, aside)
                logger.warning("A run with other data or settings was moved to %s", aside)
            if not file.exists() and (folder / EARLIER / self._job / CHECKPOINT).exists():
                _move_run(folder / EARLIER / self._job, folder)
        except Timeout:
            raise TrainingError(f"another run is using {folder}: choose another folder") from None
        except OSError as error:
            raise TrainingError(f"cannot keep a run in {folder}: {error}") from error
        return checkpoints.read_state(file) if file.exists() else None


def _move_run(source: Path, target: Path) -> None:
    (target / LOGS).mkdir(parents=True, exist_ok=True)
    for log in list((source / LOGS).glob("events.*")):
        log.replace(target / LOGS / log.name)
    (source / CHECKPOINT).replace(target / CHECKPOINT)
