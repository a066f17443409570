"""What SSA and SAR add to the `cpu` preset, when it is trained on OV-COCO's base labels alone.

    python benchmarks/synclip_ablation.py COCO_TRAIN COCO_DEV SEVIC_JSON OUT

A tower is judged by naming true boxes among OV-COCO's 65 classes, pooled as the namer pools them.
A figure is the mean over classes of the share named right; the last counts every box alike.
Finished runs are kept in OUT.
"""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from halves import read_half

from synground import data
from synground.arrays import Array
from synground.datasets import Dataset, read_dataset
from synground.encoding import DETAILS
from synground.evaluation.wordings import read_wordings
from synground.networks.towers import Tower, load_tower
from synground.photos.reading import read_photo
from synground.photos.views import proportional_view
from synground.progress import progress
from synground.text.towers import PROMPT
from synground.training.examples import Examples
from synground.training.features import FeatureCache
from synground.training.settings import Machine
from synground.training.synclip import PRESETS, train_synclip
from synground.training.synclip.regions import pool
from synground.training.synclip.source import MIN_SIDE
from synground.training.synclip.texts import embed

SETTINGS = replace(PRESETS["cpu"], base_only=True)
RUNS = {
    "no-modules": replace(SETTINGS, ssa=False, sar=False),
    "ssa": replace(SETTINGS, sar=False),
    "sar": replace(SETTINGS, ssa=False),
    "both": SETTINGS,
}
ROLES = {name: role for name, role in data.coco_classes().items() if role != "unused"}
COLUMNS = {"tune": ("tuning_1",), "test": ("paraphrase_1", "paraphrase_2")}
FIGURES = "Base, names", "Novel, names", "Base, wordings", "Novel, wordings", "Mean", "By box"
RESAMPLES = 2000


def training_photos(folder: Path, count: int) -> Dataset:
    """Photos that cover the base classes evenly: each in turn adds a random one of its own."""
    dataset, random = read_dataset(folder), np.random.default_rng(0)
    samples = [dataset.samples[number] for number in random.permutation(len(dataset))]
    base = [n for n, name in enumerate(dataset.names) if ROLES.get(name) == "base"]
    queues = [[sample.id for sample in samples if n in sample.classes] for n in base]
    turns = sorted((turn, n, id) for n, ids in enumerate(queues) for turn, id in enumerate(ids))
    return dataset.select(only=list(dict.fromkeys(id for *_, id in turns))[:count])


def wordings(half: str) -> list[list[str]]:
    """The class names, and then each column of held-out wordings."""
    table = read_wordings(Path(__file__).with_name("coco_wordings.tsv"))
    return [list(ROLES), *([table[column][name] for name in ROLES] for column in COLUMNS[half])]


@torch.no_grad()
@torch.autocast("cpu", torch.bfloat16)
def name_boxes(
    frozen: Tower, towers: Mapping[str, Tower], dataset: Dataset, words: list[list[str]]
) -> tuple[dict[str, Array], Array]:
    """By photo and class: each tower's right answers (W, P, K), and the boxes (P, K)."""
    done, identity = frozen.depth - SETTINGS.trained_blocks, f"bf16 {frozen.origin.identity}"
    texts = torch.stack([embed(frozen, [*map(PROMPT.format, row)], identity) for row in words])
    examples, cache = Examples(dataset), FeatureCache("synclip-ablation", f"{identity} {done}")
    places = np.array([list(ROLES).index(n) if n in ROLES else -1 for n in examples.names])
    totals = np.zeros((len(examples), len(ROLES)))
    right = {name: np.zeros((len(words), *totals.shape)) for name in towers}
    for number, example in enumerate(progress(examples, "Naming boxes")):
        kept = example.counted & (places[example.classes] >= 0)
        if not kept.any():
            continue
        truth, boxes = places[example.classes[kept]], torch.tensor(example.boxes[kept])
        np.add.at(totals[number], truth, 1)
        image = read_photo(example.path, min_side=MIN_SIDE).image
        view = proportional_view(image, DETAILS["default"].namer_patches, frozen.patch_size)
        pixels = torch.tensor(view.pixels)[None]
        start = cache.get(
            example.path, lambda p=pixels: {"x": frozen.begin(p, done).half().numpy()}
        )
        for name, tower in towers.items():
            dense = tower.finish(torch.tensor(start["x"]).float(), frozen.grid(pixels), done)
            with torch.autocast("cpu", enabled=False):
                vectors = tower.project(pool(dense.tokens[0].float(), boxes, "coverage"))
                answers = (vectors @ texts.mT).argmax(-1).numpy()
            for counts, answer in zip(right[name], answers, strict=True):
                np.add.at(counts[number], truth, answer == truth)
    return right, totals


def figures(right: Array, totals: Array) -> Array:
    """`FIGURES` in percent: on the photos, then on resamples."""
    count = len(totals)
    draws = np.random.default_rng(0).multinomial(count, np.ones(count) / count, RESAMPLES)
    weights, roles = np.vstack([np.ones(count), draws]), np.array(list(ROLES.values()))
    with np.errstate(invalid="ignore"):  # a class without boxes is left out of the mean
        shares = [weights @ hits / (weights @ totals) for hits in (right[0], right[1:].mean(0))]
    means = [np.nanmean(s[:, roles == role], 1) for s in shares for role in ("base", "novel")]
    by_box = weights @ right[0].sum(1) / (weights @ totals.sum(1))
    return 100 * np.column_stack([*means, np.nanmean(sum(shares) / 2, 1), by_box])


def print_tables(right: Mapping[str, Array], totals: Array) -> None:
    """The figures, and their differences with 95% intervals from a paired bootstrap of photos."""
    results = {name: figures(hits, totals) for name, hits in right.items()}
    print(f"{int(totals.sum())} boxes in {totals.any(1).sum()} photos")
    print(f"| | {' | '.join(FIGURES)} |\n|---|{'---|' * len(FIGURES)}")
    for name, result in results.items():
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in result[0])} |")
    pairs = [("no-modules", "frozen"), ("both", "frozen")]
    for name, other in pairs + [(name, "no-modules") for name in ("ssa", "sar", "both")]:
        if name in results and other in results:
            gains = results[name] - results[other]
            cells = zip(gains[0], *np.percentile(gains[1:], [2.5, 97.5], axis=0), strict=True)
            text = " | ".join("{:+.1f} ({:+.1f} to {:+.1f})".format(*cell) for cell in cells)
            print(f"| {name} less {other} | {text} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("train", "dev", "sevic", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--photos", type=int, default=160)
    parser.add_argument("--epochs", type=int, default=SETTINGS.schedule.epochs)
    parser.add_argument("--half", choices=COLUMNS, default="test")
    parser.add_argument("--limit", type=int, help="judge on the first so many photos")
    arguments = parser.parse_args()

    photos = training_photos(arguments.train, arguments.photos)
    machine = Machine(precision="bfloat16")
    files = {name: arguments.out / f"{name}.safetensors" for name in RUNS}
    schedule = replace(SETTINGS.schedule, epochs=arguments.epochs)
    for name, file in files.items():
        settings = replace(RUNS[name], schedule=schedule)
        result = train_synclip(photos, file, settings, sevic=arguments.sevic, machine=machine)
        print(f"{name}: seconds per epoch {np.round(result.epoch_seconds, 1)}", flush=True)
    frozen, words = load_tower(SETTINGS.tower), wordings(arguments.half)
    towers = {"frozen": frozen} | {name: load_tower(file) for name, file in files.items()}
    seen = {word.lower() for word in towers["both"].origin.parts[-1].words.names}
    if leaked := seen & {word.lower() for row in words[1:] for word in row}:
        raise SystemExit(f"these wordings were trained on: {sorted(leaked)}")
    dataset = read_half(arguments.dev, arguments.half).select(limit=arguments.limit)
    print_tables(*name_boxes(frozen, towers, dataset, words))


if __name__ == "__main__":
    main()
