"""Time a SynCLIP step: ours, and the same model run the way that the released code runs it.

    python benchmarks/synclip_step.py COCO_TRAIN SEVIC_JSON

The release passes each photo through the student twice, and runs the teachers in every step. It
also embeds the texts in every step, which is left out here, in its favour. The ways take turns on
the same photos, and the time includes loading them and updating the weights.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from synground.datasets import read_dataset
from synground.networks.towers import Dense
from synground.training.processes import start
from synground.training.settings import Machine
from synground.training.synclip import preset
from synground.training.synclip.job import Job
from synground.training.synclip.recipe import SynclipRecipe
from synground.training.synclip.source import Item


class TwoPasses(SynclipRecipe):
    """Reads the photos again for the semantic loss."""

    def features(self, items: Sequence[Item], dense: Dense) -> torch.Tensor:
        return super().features(items, self.read(items, dense.tokens.shape[1:3]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sevic", type=Path)
    parser.add_argument("--preset", default="release")
    parser.add_argument("--tower", default="siglip2")
    parser.add_argument("--photos", type=int, default=1, help="in a step")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--precision", default="bfloat16")
    arguments = parser.parse_args()

    settings = replace(preset(arguments.preset), tower=arguments.tower)
    dataset = read_dataset(arguments.data)
    typical = sorted(dataset.samples, key=lambda sample: abs(len(sample.boxes) - 7))  # COCO's mean
    dataset = dataset.select(only=[sample.id for sample in typical[: arguments.photos]])
    accelerator = start(Machine(precision=arguments.precision))
    cached, uncached = (
        Job(dataset, settings, arguments.sevic, (), accelerator, gb) for gb in (9, 0)
    )
    uncached_twice = TwoPasses(uncached.recipe.teachers, uncached.recipe.labels, settings)
    uncached.recipe.student = uncached_twice.student = cached.recipe.student
    trained = [p for p in cached.recipe.parameters() if p.requires_grad]
    optimiser = torch.optim.AdamW(trained, lr=0, fused=True)  # so that all ways see equal weights

    def step(job: Job, recipe: SynclipRecipe) -> tuple[float, float]:
        began = time.perf_counter()
        items = [job.source.load(n, np.random.default_rng(n)) for n in range(len(dataset))]
        with accelerator.autocast():
            loss = sum(recipe(items).values())
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        value = loss.item()  # waits for a GPU
        return time.perf_counter() - began, value

    ways = {
        "The release's way": (uncached, uncached_twice),
        "Ours, cache off": (uncached, uncached.recipe),
        "Ours, cached": (cached, cached.recipe),
    }
    step(cached, cached.recipe)  # warms up, and fills the cache
    rounds = [[step(*way) for way in ways.values()] for _ in range(arguments.rounds)]
    medians = [
        statistics.median(seconds for seconds, _ in way) for way in zip(*rounds, strict=True)
    ]
    print("| Way | Seconds a step | Each round | Speed-up | Loss |\n|---|---|---|---|---|")
    for name, median, way in zip(ways, medians, zip(*rounds, strict=True), strict=True):
        each = ", ".join(f"{seconds:.2f}" for seconds, _ in way)
        print(f"| {name} | {median:.2f} | {each} | {medians[0] / median:.2f}x | {way[0][1]:.4f} |")
    epochs = settings.schedule.epochs
    whole = epochs * medians[0] / (medians[1] + (epochs - 1) * medians[2])
    print(f"Over {epochs} epochs, of which the first fills the cache: {whole:.2f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        os.environ["SYNGROUND_CACHE"] = empty
        main()
