"""What `detail="tiled"` gains and costs, on collages of the COCO sample and on any labelled set.

Usage: python benchmarks/small_objects.py collages COCO_DEV [--count 6] [--grid 4] [--uneven]
       python benchmarks/small_objects.py set SET [--limit 75]
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from halves import read_half
from PIL import Image

import synground
from synground.datasets import Dataset, Sample, read_dataset
from synground.evaluation import Predictions, evaluate
from synground.evaluation.inference import MIN_SCORE

CELL = 640, 480
MAX_BOXES = 100  # for each original photo
Frame = tuple[int, int, int, int]  # left, top, width, height


def cells(samples: Sequence[Sample], grid: int) -> list[Frame]:
    """Each photo fitted into the top left of its cell."""
    frames = []
    for number, sample in enumerate(samples):
        scale = min(CELL[0] / sample.width, CELL[1] / sample.height)
        corner = number % grid * CELL[0], number // grid * CELL[1]
        frames.append((*corner, round(sample.width * scale), round(sample.height * scale)))
    return frames


def rows(samples: Sequence[Sample], grid: int) -> list[Frame]:
    """Rows of equal length without gaps, so that no two photos need have the same size."""
    frames, top = [], 0
    for start in range(0, len(samples), grid):
        aspects = [sample.width / sample.height for sample in samples[start : start + grid]]
        left, height = 0, round(600 * grid / sum(aspects))
        for aspect in aspects:
            frames.append((left, top, int(height * aspect), height))
            left += frames[-1][2]
        top += height
    return frames


def collage(samples: Sequence[Sample], frames: Sequence[Frame], path: Path) -> Sample:
    """Save the photos as one, and move their labels with them."""
    size = np.max([(x + width, y + height) for x, y, width, height in frames], axis=0).tolist()
    canvas, moved = Image.new("RGB", size, "grey"), []
    for sample, (x, y, *sides) in zip(samples, frames, strict=True):
        with Image.open(sample.path) as photo:
            canvas.paste(photo.convert("RGB").resize(sides), (x, y))
        scale = np.divide(sides, (sample.width, sample.height))
        boxes = sample.boxes * np.tile(scale, 2) + (x, y, x, y)
        moved.append(replace(sample, boxes=boxes, areas=sample.areas * scale.prod()))
    canvas.save(path, quality=95)
    columns = ("boxes", "classes", "areas", "crowd", "ignored")
    labels = {name: np.concatenate([getattr(own, name) for own in moved]) for name in columns}
    masks = (b"",) * len(labels["boxes"])
    return Sample(path.stem, path.name, path, *size, masks=masks, **labels)


def measure(title: str, dataset: Dataset, detail: str, max_boxes: int = MAX_BOXES) -> float:
    """Print a row, with the CPU time on one thread of a photo and of a known query. Gives AP50."""
    model, results = synground.load(device="cpu", detail=detail, threads=1), []
    model.find(Image.new("RGB", CELL), dataset.names)
    encoding, asking = [], []
    for sample in dataset.samples:
        start = time.process_time()
        scene = model.encode(sample.path)
        encoded = time.process_time()
        model.find(scene, dataset.names[0])
        asking.append(time.process_time() - encoded)
        encoding.append(encoded - start)
        results.append(model.find(scene, dataset.names, MIN_SCORE)[:max_boxes])
    boxes = Predictions.from_found(dataset, results)
    result = evaluate(dataset, predictions=boxes, max_boxes=max_boxes, threshold=0.25, resamples=0)
    figures = "  ".join(f"{name} {result.box[name]}" for name in ("AP", "AP50", "APs", "APl"))
    print(
        f"{title:9} {detail:9} {figures}  F1 {result.mistakes.rates()['F1']}  "
        f"photo {median(encoding):.1f} s  query {1000 * median(asking):.0f} ms",
        flush=True,
    )
    return result.box["AP50"].value


def compare_collages(dataset: Dataset, arguments: argparse.Namespace, folder: Path) -> None:
    """Score photos one by one, and then as collages."""
    each, arrange = arguments.grid**2, rows if arguments.uneven else cells
    chosen = np.random.default_rng(0).permutation(len(dataset))[: arguments.count * each]
    groups = [[dataset.samples[number] for number in own] for own in chosen.reshape(-1, each)]
    samples = [
        collage(group, arrange(group, arguments.grid), folder / f"{number}.jpg")
        for number, group in enumerate(groups)
    ]
    collages = replace(dataset, samples=samples, whole=None)
    single = measure("single", dataset.take(np.sort(chosen)), "default")
    for detail in arguments.details:
        kept = measure("collages", collages, detail, each * MAX_BOXES) / single
        print(f"{'':19} keeps {kept:.0%} of the single photos' AP50", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["collages", "set"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--details", nargs="+", default=["default", "detailed", "tiled"])
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    parser.add_argument("--count", type=int, default=3, help="collages")
    parser.add_argument("--grid", type=int, default=4, help="photos along a collage's side")
    parser.add_argument("--uneven", action="store_true", help="rows of photos, and no cells")
    parser.add_argument("--limit", type=int, default=15, help="photos of a set")
    arguments = parser.parse_args()
    if arguments.kind == "set":
        dataset = read_dataset(arguments.folder).select(limit=arguments.limit)
        for detail in arguments.details:
            measure("set", dataset, detail)
    else:
        with TemporaryDirectory() as folder:
            compare_collages(read_half(arguments.folder, arguments.half), arguments, Path(folder))


if __name__ == "__main__":
    main()
