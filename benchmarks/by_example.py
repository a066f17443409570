"""AP50 from one example box for each class, beside that from the class's name.

The examples come from the first fifth of a set's photos, and are looked for in the rest.
Usage: python benchmarks/by_example.py SET [--split S] [--skip IDS] [--limit N]
"""

import argparse
from pathlib import Path

import numpy as np

import synground
from synground.boxes import box_area
from synground.datasets import read_dataset
from synground.evaluation import Predictions, evaluate
from synground.evaluation.inference import MIN_SCORE

DRAWS = 3
MIN_AREA = 32**2

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("set")
parser.add_argument("--split")
parser.add_argument("--skip", type=Path)
parser.add_argument("--limit", type=int)
parser.add_argument("--threads", type=int)
arguments = parser.parse_args()
skipped = arguments.skip.read_text().split() if arguments.skip else ()
data = read_dataset(arguments.set, split=arguments.split).select(
    skip=skipped, limit=arguments.limit
)
model, cut, random = (
    synground.load(threads=arguments.threads),
    len(data) // 5,
    np.random.default_rng(0),
)
scenes, test = [model.encode(s.path) for s in data.samples], data.take(range(cut, len(data)))
shown = {}
for sample, scene in zip(data.samples[:cut], scenes, strict=False):
    for box, number in zip(sample.boxes, sample.classes, strict=True):
        if box_area(box[None]) >= MIN_AREA:
            try:
                example = model.example(scene, box, label=data.names[number])
            except synground.QueryError as error:
                print(error)
            else:
                shown.setdefault(data.names[number], []).append(example)


def ap50(queries):
    results = [model.find(scene, queries, MIN_SCORE)[:100] for scene in scenes[cut:]]
    result = evaluate(test, predictions=Predictions.from_found(test, results), resamples=0)
    rows = [row for row in result.classes if row.name in shown and row.objects]
    return np.mean([row.box["AP50"].value for row in rows])


draws = [ap50([own[random.integers(len(own))] for own in shown.values()]) for _ in range(DRAWS)]
print(f"{len(shown)} classes: by name {ap50(list(shown)):.1f}, by example {np.round(draws, 1)}")
