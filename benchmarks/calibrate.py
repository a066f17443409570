"""Fit the towers' weights in heads/cues.py on the tuning half.

Usage: python benchmarks/calibrate.py COCO_DEV
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from halves import read_half

from synground.blueprint import draw_up
from synground.heads.cues import Votes
from synground.lexicon.index import Lexicon
from synground.training.examples import Examples
from synground.training.frozen import Frozen
from synground.training.head.calibration import fit_logistic, outcomes
from synground.training.processes import start
from synground.training.settings import Machine


def main(folder: Path) -> None:
    examples = Examples(read_half(folder, "tune"))
    frozen = Frozen(draw_up(None, None, expert=True), Lexicon(), start(Machine()))
    texts, classes = frozen.classes(examples.names).texts, np.arange(len(examples.names))
    for with_namer in (True, False):
        cues, hits = [], []
        for example in examples:
            regions = frozen.regions(example)
            votes = Votes.of(regions.proposer, regions.namer, texts)
            votes = votes if with_namer else replace(votes, namer=None)
            at, right = outcomes(votes.logits(), regions.boxes, classes, example)
            cues.append(np.stack(np.broadcast_arrays(*votes.cues()), axis=-1)[at])
            hits.append(right)
        weights = fit_logistic(np.concatenate(cues), np.concatenate(hits))
        print("with the namer" if with_namer else "without it", weights.round(2))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
