"""The one training loop, on Accelerate.

A step's examples and all that is drawn for them follow from the seed and the step's number. So a
run resumes exactly, and any split over processes and micro-batches gives the same gradient.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from torch import Tensor, nn
from torch.utils.data import DataLoader

from synground.errors import TrainingError
from synground.progress import progress
from synground.training.runs import History, Run
from synground.training.settings import Machine, Schedule

Item = TypeVar("Item")
MIXED_PRECISION = {"float32": "no", "bfloat16": "bf16", "float16": "fp16"}


class Source(Generic[Item]):
    """A recipe's examples. Loader processes get a copy, so it should hold no large network."""

    def __len__(self) -> int:
        raise NotImplementedError

    def load(self, number: int, random: np.random.Generator) -> Item:
        """One example on the CPU. Draw from `random` alone, and pass on a seed for later draws."""
        raise NotImplementedError


class Recipe(nn.Module, Generic[Item]):
    """Networks and their losses. The parameters that require gradients are trained."""

    def counts(self, items: Sequence[Item]) -> Mapping[str, float]:
        """For a loss that is a mean over boxes or names, how many these examples have.

        Every other loss is a mean over examples.
        """
        return {}

    def forward(self, items: Sequence[Item]) -> dict[str, Tensor]:
        """Each loss, weighted and summed over what it is a mean of."""
        raise NotImplementedError


def start(machine: Machine) -> Accelerator:
    """Join the other processes, if a launcher started any."""
    on_cpu = machine.device == "cpu" or not torch.cuda.is_available()
    AcceleratorState._reset_state()  # it would hold on to an earlier run's precision
    precision = machine.precision or ("float32" if on_cpu else "bfloat16")
    return Accelerator(cpu=on_cpu, mixed_precision=MIXED_PRECISION[precision])


def fit(
    recipe: Recipe[Item],
    source: Source[Item],
    schedule: Schedule,
    folder: Path,
    identity: str,
    machine: Machine = Machine(),  # noqa: B008
    validate: Callable[[int], Mapping[str, float]] | None = None,
) -> History:
    """Train a recipe in place, or go on from where an equal run stopped.

    Args:
        recipe: Left on its device, in evaluation mode.
        source: The examples.
        schedule: The optimiser's settings.
        folder: For the checkpoint and the TensorBoard logs.
        identity: The data and the recipe's settings; a checkpoint of any others is not resumed.
        machine: How to use the hardware.
        validate: Called on the main process with the epochs done, after each; gives figures to log.
    """
    accelerator = start(machine)
    recipe.to(accelerator.device)
    trained = {name: p for name, p in recipe.named_parameters() if p.requires_grad}
    optimiser = torch.optim.AdamW(
        [
            {"params": [p for p in trained.values() if p.ndim > 1]},
            {"params": [p for p in trained.values() if p.ndim <= 1], "weight_decay": 0},
        ],
        weight_decay=schedule.weight_decay,
        fused=True,
    )
    run = Run(folder, f"{identity}\n{schedule}", trained, optimiser, accelerator)
    first = run.resume()
    wrapped, stepper = accelerator.prepare(recipe, optimiser)
    per_epoch = math.ceil(len(source) / schedule.batch_size)
    steps = range(first, schedule.epochs * per_epoch)
    loader: DataLoader[Any] = DataLoader(
        _Loading(source, schedule.seed),  # type: ignore[arg-type]
        batch_sampler=_batches(len(source), schedule, steps, accelerator),  # type: ignore[arg-type]
        collate_fn=list,
        num_workers=machine.workers or 0,
    )
    saved = time.monotonic()
    for step, items in zip(progress(steps, "Training"), loader, strict=True):
        torch.manual_seed(hash((schedule.seed, step)) % 2**63)
        rate = schedule.rate(step, per_epoch)
        for group in optimiser.param_groups:
            group["lr"] = rate
        recipe.train()
        losses = _backward(recipe, wrapped, items, machine.micro_batch, accelerator)
        if not math.isfinite(sum(losses.values())):
            raise TrainingError(
                f"the loss is not finite at step {step + 1}: lower the learning rate"
            )
        if schedule.clip_norm:
            accelerator.clip_grad_norm_(trained.values(), schedule.clip_norm)
        stepper.step()
        stepper.zero_grad()
        recipe.eval()
        run.log(step + 1, {f"loss/{k}": v for k, v in losses.items()} | {"rate": rate})
        if validate and (step + 1) % per_epoch == 0 and accelerator.is_main_process:
            figures = validate((step + 1) // per_epoch)
            run.log(step + 1, {f"validation/{k}": v for k, v in figures.items()})
        if step == steps[-1] or time.monotonic() - saved >= machine.save_seconds:
            run.save(step + 1)
            saved = time.monotonic()
    recipe.eval()
    return run.close()


class _Loading(Generic[Item]):
    def __init__(self, source: Source[Item], seed: int) -> None:
        self._source, self._seed = source, seed

    def __getitem__(self, key: tuple[int, int]) -> Item:
        epoch, number = key
        return self._source.load(number, np.random.default_rng([self._seed, epoch, number, 1]))


def _batches(
    count: int, schedule: Schedule, steps: range, accelerator: Accelerator
) -> Iterator[list[tuple[int, int]]]:
    """This process's share of each step, as (epoch, example) pairs."""
    per_epoch, order = math.ceil(count / schedule.batch_size), None
    for step in steps:
        epoch, place = divmod(step, per_epoch)
        if order is None or place == 0:
            shuffled = np.random.default_rng([schedule.seed, epoch]).permutation(count)
            order = np.resize(
                shuffled, per_epoch * schedule.batch_size
            )  # the last step wraps round
        batch = order.reshape(per_epoch, -1)[place]
        yield [
            (epoch, int(n)) for n in batch[accelerator.process_index :: accelerator.num_processes]
        ]


def _backward(
    recipe: Recipe[Item],
    wrapped: nn.Module,
    items: Sequence[Item],
    micro_batch: int | None,
    accelerator: Accelerator,
) -> dict[str, float]:
    """Add up one step's gradient, and return each loss's mean over all processes."""

    def over_processes(values: Mapping[str, Any]) -> dict[str, float]:
        local = torch.tensor([float(v) for v in values.values()], device=accelerator.device)
        return dict(zip(values, accelerator.reduce(local, "sum").tolist(), strict=True))

    counts = over_processes({"": len(items), **recipe.counts(items)})
    size, means = micro_batch or len(items), dict[str, Tensor]()
    for at in range(0, len(items), size):
        with accelerator.no_sync(wrapped) if at + size < len(items) else nullcontext():
            sums = wrapped(items[at : at + size])
            shares = {k: total / max(counts.get(k, counts[""]), 1) for k, total in sums.items()}
            # Processes' gradients are averaged, and their shares must be added.
            accelerator.backward(sum(shares.values()) * accelerator.num_processes)
        means = {k: means.get(k, 0) + share.detach() for k, share in shares.items()}
    return over_processes(means)
