"""Memory of the training data layer on synthetic sets of several sizes. Linux only.

    python benchmarks/training_memory.py coco 1000 118000

Photos have 7.3 polygons of 520 bytes each, as train2017's do. Each size is measured in a process
of its own, with an empty cache.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

PHOTOS, OBJECTS, CLASSES, SIDE = 1000, 7.3, 80, 64


def make(folder: Path, layout: str, count: int) -> None:
    """COCO lists the same 1,000 tiny photos many times; YOLO has hard links to them."""
    random = np.random.default_rng(0)
    (folder / "images").mkdir()
    for n in range(min(count, PHOTOS)):
        pixels = random.integers(256, size=(SIDE, SIDE), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"images/{n}.jpg")
    polygon = random.uniform(10, 50, 60).round(2)
    if layout == "yolo":
        (folder / "labels").mkdir()
        (folder / "classes.txt").write_text("".join(f"class {n}\n" for n in range(CLASSES)))
        row = " ".join(f"{value:.6f}" for value in polygon / SIDE)
        for n in range(count):
            if n >= PHOTOS:
                os.link(folder / f"images/{n % PHOTOS}.jpg", folder / f"images/{n}.jpg")
            (folder / f"labels/{n}.txt").write_text(f"{n % CLASSES} {row}\n" * round(OBJECTS))
        return
    size = {"width": SIDE, "height": SIDE}
    images = [{"id": n, "file_name": f"{n % PHOTOS}.jpg", **size} for n in range(count)]
    categories = [{"id": n, "name": f"class {n}"} for n in range(CLASSES)]
    shape = f'"segmentation": [{polygon.tolist()}], "iscrowd": 0, "bbox": [10.5, 10.5, 39.5, 39.5]'
    with (folder / "train.json").open("w") as file:
        file.write(f'{{"images": {json.dumps(images)}, "annotations": [')
        for n, photo in enumerate(random.integers(count, size=round(OBJECTS * count))):
            entry = f'{{{shape}, "image_id": {photo}, "category_id": {n % CLASSES}, "id": {n}}}'
            file.write(f",{entry}" if n else entry)
        file.write(f'], "categories": {json.dumps(categories)}}}')


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(folder: Path) -> None:
    from synground.training.examples import Examples, read_training_set

    imported, started = megabytes("VmRSS"), time.process_time()
    dataset = read_training_set(folder)
    examples = Examples(dataset)
    ready = time.process_time()
    order = np.random.default_rng(0).permutation(len(examples))
    objects = sum(len(examples[number].boxes) for number in order)
    each = (time.process_time() - ready) / len(examples)
    print(
        f"{len(examples)} photos, {objects} objects: {imported:.0f} MB after imports, "
        f"{megabytes('VmHWM'):.0f} at the peak, {megabytes('VmRSS'):.0f} after an epoch; "
        f"{ready - started:.0f} CPU seconds to start, {1e6 * each:.0f} microseconds an example"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layout", choices=["coco", "yolo"])
    parser.add_argument("sizes", type=int, nargs="*", default=[1000, 118_000])
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(options.measure)
    for count in options.sizes:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
            make(Path(folder), options.layout, count)
            labels = (p for p in Path(folder).rglob("*") if p.suffix in (".json", ".txt"))
            print(f"{sum(p.stat().st_size for p in labels) / 1e6:.0f} MB of labels", flush=True)
            command = [sys.executable, __file__, options.layout, "--measure", folder]
            subprocess.run(command, env=os.environ | {"SYNGROUND_CACHE": cache}, check=True)


if __name__ == "__main__":
    main()
