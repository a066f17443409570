"""A run's folder: its checkpoint, which holds no pickle, and its TensorBoard logs."""

import hashlib
import json
import logging
from collections.abc import Mapping
from pathlib import Path

import torch
from accelerate import Accelerator
from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from synground.files import replacing

logger = logging.getLogger(__name__)
History = dict[str, list[tuple[int, float]]]  # each figure's steps and values
CHECKPOINT = "checkpoint.safetensors"


class Run:
    """Saves and restores what training changes."""

    def __init__(
        self,
        folder: Path,
        identity: str,
        trained: Mapping[str, nn.Parameter],
        optimiser: torch.optim.Optimizer,
        accelerator: Accelerator,
    ) -> None:
        self._folder, self._trained, self._optimiser = folder, trained, optimiser
        self._identity = hashlib.sha256(identity.encode()).hexdigest()
        self._accelerator = accelerator
        self._history: History = {}
        self._writer: SummaryWriter | None = None

    def resume(self) -> int:
        """Restore the checkpoint of an equal run, if there is one. Returns the steps done."""
        step = 0
        if (self._folder / CHECKPOINT).exists():
            with safe_open(self._folder / CHECKPOINT, "pt") as file:
                state = json.loads(file.metadata()["state"])
                if state["identity"] == self._identity:
                    step, self._history = state["step"], state["history"]
                    logger.info("Resuming after step %d", step)
                    for key in file.keys():  # noqa: SIM118
                        slot, name = key.split("/", 1)
                        parameter = self._trained[name]
                        value = file.get_tensor(key).to(parameter.device)
                        if slot == "weight":
                            parameter.data.copy_(value)
                        else:
                            self._optimiser.state[parameter][slot] = value.clone()
        if self._accelerator.is_main_process:
            self._writer = SummaryWriter(self._folder / "logs", purge_step=step + 1)
        return step

    def log(self, step: int, figures: Mapping[str, float]) -> None:
        """Record figures for the curves."""
        for name, value in figures.items():
            self._history.setdefault(name, []).append((step, value))
            if self._writer:
                self._writer.add_scalar(name, value, step)

    def save(self, step: int) -> None:
        """Replace the checkpoint."""
        if not self._accelerator.is_main_process:
            return
        tensors = {
            f"{slot}/{name}": value.detach().contiguous().cpu()
            for name, parameter in self._trained.items()
            for slot, value in {"weight": parameter, **self._optimiser.state[parameter]}.items()
        }
        state = {"identity": self._identity, "step": step, "history": self._history}
        with replacing(self._folder / CHECKPOINT) as draft:
            save_file(tensors, draft, {"state": json.dumps(state)})

    def close(self) -> History:
        """End the logs, and return all that was recorded."""
        if self._writer:
            self._writer.close()
        self._accelerator.wait_for_everyone()
        return self._history
