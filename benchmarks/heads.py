"""What each part adds on the COCO sample: the towers alone, the region head, and the expert.

Usage: python benchmarks/heads.py COCO_DEV [MODEL_FILE ...] [--half tune]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from halves import read_half

from synground import data
from synground.blueprint import draw_up
from synground.evaluation.bootstrap import class_mean, draw_weights, resample
from synground.evaluation.matching import match
from synground.heads.stored import Heads
from synground.lexicon.index import Lexicon
from synground.training.examples import Examples
from synground.training.frozen import Frozen
from synground.training.processes import start
from synground.training.settings import Machine
from synground.training.teach.validation import validate

RESAMPLES = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    arguments = parser.parse_args()
    dataset, default = read_half(arguments.folder, arguments.half), draw_up(None, None, expert=True)
    frozen, examples = Frozen(default, Lexicon(), start(Machine())), Examples(dataset)
    rows = {
        "towers alone": Heads(),
        "region head": Heads(replace(default.heads.region, expert_phrases=())),
        "and expert": default.heads,
    } | {file.name: draw_up(file, None, expert=True).heads for file in arguments.models}
    novel = np.array([data.coco_classes()[name] == "novel" for name in dataset.names])
    weights, first = draw_weights(len(dataset), RESAMPLES, 0), None
    for name, heads in rows.items():
        result = validate(frozen, heads, dataset, examples)
        draws = resample(match(dataset, result.predictions, result.protocol), weights)["AP"]
        means = [class_mean(draws, group) for group in (novel | ~novel, novel)]
        first = first or means
        print(f"{name:20} AP50 {result.box['AP50']}", end="")
        for title, own, base in zip(("AP", "novel AP"), means, first, strict=True):
            low, high = np.percentile((own - base)[1:], [2.5, 97.5])
            print(f"  {title} {own[0]:.1f} (gain {low:+.1f} to {high:+.1f})", end="")
        print(flush=True)


if __name__ == "__main__":
    main()
