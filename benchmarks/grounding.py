"""Top-box accuracy of grounding networks side by side, on scenes that are encoded once.

Each row is a model file from `synground pretrain grounder`; "none" is reasoning alone.
Usage: python benchmarks/grounding.py --sets SET... --models FILE|none... [--look-again]
"""

import argparse
from collections import defaultdict

import numpy as np

from synground import Model
from synground.blueprint import draw_up
from synground.boxes import box_iou
from synground.datasets import read_sentences
from synground.lexicon.index import Lexicon
from synground.training.frozen import Frozen
from synground.training.processes import start
from synground.training.settings import Machine


def hits(model, scene, sentence, look_again):
    if sentence.is_caption:
        spans = [target.span for target in sentence.targets]
        answers = [own.found for own in model.phrases(scene, sentence.text, 0, spans=spans)]
    else:
        answers = [model.ground(scene, sentence.text, 0, look_again=look_again)]
    for found, target in zip(answers, sentence.targets, strict=True):
        if len(target.boxes):
            yield (box_iou(found.boxes[:1], target.boxes) >= 0.5).any()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", required=True)
    parser.add_argument("--models", nargs="+", required=True)
    parser.add_argument("--look-again", action="store_true")
    arguments = parser.parse_args()
    frozen = Frozen(draw_up(None, None, expert=True), Lexicon(), start(Machine(device="cpu")))
    model = Model(frozen.engine)
    heads = {
        name: None if name == "none" else draw_up(name, None, expert=True).heads.grounder
        for name in arguments.models
    }
    results = {name: defaultdict(list) for name in heads}
    for data in map(read_sentences, arguments.sets):
        for photo, sentences in data.photos.items():
            scene = frozen.scene(photo)
            for name, model.engine.grounder in heads.items():
                for sentence in sentences:
                    results[name][sentence.group or data.source.name] += hits(
                        model, scene, sentence, arguments.look_again
                    )
    for name, groups in results.items():
        print(
            name, *(f"{group} {100 * np.mean(own):.1f}" for group, own in groups.items()), sep="\t"
        )


if __name__ == "__main__":
    main()
