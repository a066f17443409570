"""A small recipe for the trainer's tests, and the script that they launch."""

import json
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

from synground.errors import TrainingError
from synground.training import checkpoints
from synground.training.processes import on_main, share_out
from synground.training.settings import Machine, Schedule
from synground.training.trainer import Recipe, Source, fit, start

SCHEDULE = Schedule(epochs=3, batch_size=5, learning_rate=0.02, warmup_steps=2, clip_norm=2)
CPU = Machine("cpu")


class Points(Source):
    """A photo is its number and 0 to 3 noisy "boxes"; an odd one has none."""

    def __len__(self):
        return 13

    def load(self, number, random):
        boxes = random.normal(number / 10, 1, (0 if number % 2 else number % 3 + 1, 4))
        return number, torch.tensor(boxes, dtype=torch.float32)


class Toy(Recipe):
    """A mean over boxes, and one over photos to which few add. Either may be missing."""

    def __init__(self, *, noisy=False, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.frozen = nn.Linear(4, 4).requires_grad_(False)
        self.boxes = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.3 * noisy), nn.Linear(8, 1))
        self.rare = nn.Linear(4, 1)
        self.register_buffer("calls", torch.zeros(()))
        self.noisy = noisy

    def counts(self, items):
        count = sum(len(boxes) for _, boxes in items)
        return {"box": count} if count else {}

    def forward(self, items):
        self.calls += self.noisy
        losses, rows = {}, torch.cat([boxes for _, boxes in items]).to(self.calls.device)
        if len(rows):
            guesses = self.boxes(self.frozen(rows))[:, 0]
            self.dtype = guesses.dtype
            losses["box"] = (guesses - rows.sum(1) + self.calls / 100).square().sum()
        if rare := [boxes[0] for number, boxes in items if number % 6 == 0]:
            losses["photo"] = self.rare(torch.stack(rare).to(rows.device)).square().sum()
        return losses


def train(folder, machine=CPU, schedule=SCHEDULE, recipe=None, **options):
    """The final weights with every step's gradients, and the history."""
    recipe, steps = recipe or Toy(), []

    def record(*_):
        steps.append(
            {k: p.grad.clone() for k, p in recipe.named_parameters() if p.grad is not None}
        )

    with register_optimizer_step_pre_hook(record):
        history = fit(recipe, Points(), schedule, Path(folder), "toy", machine, **options)
    gradients = {f"{n}/{k}": v for n, step in enumerate(steps) for k, v in step.items()}
    return recipe.state_dict() | gradients, history


def together(folder):
    accelerator = start(CPU)
    rank, report = accelerator.process_index, {}
    # The second process starts from other weights, which must not matter.
    for name, micro_batch in (("whole", None), ("pieces", 1)):
        tensors, report[name] = train(
            folder / name,
            Machine("cpu", micro_batch=micro_batch),
            recipe=Toy(seed=rank),
            validate=lambda epoch: {"rank": rank},
        )
        save_file(tensors, folder / f"{name}{rank}.safetensors")
    save_file(train(folder / "whole")[0], folder / f"resumed{rank}.safetensors")
    for number in share_out(accelerator, 5, "Filling"):
        (folder / f"{number}-by-{rank}").touch()
    report["filled"] = sorted(path.name for path in folder.glob("*-by-*"))
    report["main"] = on_main(accelerator, lambda: rank + 7)
    backend = torch.distributed.group.WORLD._get_backend(torch.device("cpu"))
    report["patience"] = backend.options._timeout.total_seconds()
    report["errors"] = []
    for place, size in ((folder / "small", 1), (folder / "0-by-0", 5)):
        try:
            train(place, schedule=replace(SCHEDULE, batch_size=size))
        except TrainingError as error:
            report["errors"].append(str(error))
    (folder / f"report{rank}.json").write_text(json.dumps(report))


def killed(folder):
    """Die half-way through writing the fifth checkpoint."""
    saves = iter(range(1, 99))

    def save(tensors, path, header):
        save_file(tensors, path, header)
        if next(saves) == 5:
            os.truncate(path, path.stat().st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)

    checkpoints.save_file = save
    train(folder, Machine("cpu", save_seconds=0), recipe=Toy(noisy=True))


if __name__ == "__main__":
    {"together": together, "killed": killed}[sys.argv[1]](Path(sys.argv[2]))
