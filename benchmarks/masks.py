"""Mask IoU from true boxes, and the time of ten masks against that of finding.

python benchmarks/masks.py SET [--skip IDS] [--limit N] [--threads N] [--detail fast]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from faster_coco_eval.core import mask as mask_tools

import synground
from synground.datasets import masks, read_dataset
from synground.files import read_lines

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("--skip", type=Path)
parser.add_argument("--limit", type=int)
parser.add_argument("--threads", type=int)
parser.add_argument("--detail", default="default")
arguments = parser.parse_args()

model = synground.load(detail=arguments.detail, threads=arguments.threads)
dataset = read_dataset(arguments.data).select(
    skip=read_lines(arguments.skip) if arguments.skip else ()
)
samples = [sample for sample in dataset.samples if any(sample.masks)][: arguments.limit]
ious, areas = [], []
for sample in samples:
    rows = [row for row in np.flatnonzero(sample.counted) if sample.masks[row]]
    for row, ours in zip(rows, model.masks(sample.path, sample.boxes[rows]).rles(), strict=True):
        true = masks.to_rle(sample.masks[row], sample.width, sample.height)
        ious.append(mask_tools.iou([ours], [true], [0])[0, 0])
        areas.append(mask_tools.area(true))
print(f"{len(samples)} photos, {len(ious)} objects: mean IoU {np.mean(ious):.3f}")
sizes = np.digitize(areas, [16**2, 32**2, 96**2])
for number, name in enumerate(["under 16 px", "16 to 32 px", "32 to 96 px", "over 96 px"]):
    own = np.array(ious)[sizes == number]
    print(f"  {name}: {len(own)} objects, {own.mean() if len(own) else np.nan:.3f}")


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


times = []
for sample in samples[:8]:
    start = clocks()
    found = model.find(scene := model.encode(sample.path), dataset.names[:10], 0)
    middle = clocks()
    model.masks(scene, found.boxes[:10]).rles()
    times.append([middle - start, clocks() - middle])
for name, (wall, cpu) in zip(["find", "ten masks"], 1000 * np.median(times[1:], 0), strict=True):
    print(f"{name}: {wall:.0f} ms, {cpu:.0f} ms of CPU")
