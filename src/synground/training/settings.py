"""What a training run does, and what it runs on. Importing this needs no PyTorch."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from synground.errors import TrainingError

Precision = Literal["float32", "bfloat16", "float16"]


@dataclass(frozen=True)
class Schedule:
    """AdamW's settings. Together with the recipe they decide the result.

    Attributes:
        epochs: Passes over the examples.
        batch_size: Examples in a step, over all processes.
        learning_rate: At its peak.
        weight_decay: Of matrices; norms and biases have none.
        warmup_steps: The rate rises linearly over these.
        drops: Epochs at which the rate falls tenfold; None for a cosine.
        clip_norm: The longest gradient allowed, if any.
        seed: Of the order and of everything that a recipe draws.
    """

    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.1
    warmup_steps: int = 0
    drops: tuple[int, ...] | None = None
    clip_norm: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        _check_signs(
            self,
            positive=("epochs", "batch_size", "learning_rate", "clip_norm"),
            or_zero=("weight_decay", "warmup_steps", "seed"),
        )

    def rate(self, step: int, steps_per_epoch: int) -> float:
        """The learning rate of a step, counted from 0."""
        if step < self.warmup_steps:
            return self.learning_rate * (step + 1) / self.warmup_steps
        if self.drops is not None:
            return self.learning_rate * 0.1 ** sum(step // steps_per_epoch >= e for e in self.drops)
        done = (step - self.warmup_steps) / (self.epochs * steps_per_epoch - self.warmup_steps)
        return self.learning_rate * (1 + math.cos(math.pi * done)) / 2


@dataclass(frozen=True)
class Machine:
    """How a run uses the hardware. Apart from rounding, none of it changes the result.

    Attributes:
        device: "cpu" or "cuda"; by default CUDA if there is one.
        precision: By default float32 on the CPU, and on CUDA bfloat16 or, lacking it, float16.
        micro_batch: Examples that a process holds at once; gradients accumulate over the rest.
        workers: Processes that load examples; by default none on the CPU and a few on CUDA.
        save_seconds: Time between checkpoints.
    """

    device: str | None = None
    precision: Precision | None = None
    micro_batch: int | None = None
    workers: int | None = None
    save_seconds: float = 120

    def __post_init__(self) -> None:
        if self.device not in (None, "cpu", "cuda"):
            raise TrainingError(
                f"training runs on cpu or cuda, not {self.device!r}; "
                "CUDA_VISIBLE_DEVICES chooses among GPUs"
            )
        if self.precision not in (None, *get_args(Precision)):
            raise TrainingError(
                f"precision must be one of {', '.join(get_args(Precision))}, not {self.precision!r}"
            )
        _check_signs(self, positive=("micro_batch",), or_zero=("workers",))
        if not self.save_seconds >= 0:
            raise TrainingError(f"save_seconds must be 0 or more, not {self.save_seconds}")


def _check_signs(settings: object, *, positive: tuple[str, ...], or_zero: tuple[str, ...]) -> None:
    for name in (*positive, *or_zero):
        value = getattr(settings, name)
        if value is not None and not (0 < value < math.inf or (value == 0 and name in or_zero)):
            wanted = "above 0" if name in positive else "0 or more"
            raise TrainingError(f"{name} must be {wanted}, not {value}")
