"""Join tools/sentences.tsv to the photos that it is about, as sets for `pretrain grounder`.

Each row has a photo's stem, a kind and a model-written text. Kind "label" ends in the position of
its object among the photo's COCO annotations, "box" in a model-labelled box, and a "caption" marks
each phrase as [words|box;box]. Boxes are xyxy in thousandths of the photo's sides.
Usage: python tools/build_sentences.py COCO_TRAIN VOC_TRAIN OUT_FOLDER
"""

import re
import sys
from pathlib import Path

import numpy as np

from synground.datasets import Sentence, Target, read_dataset, write_captions, write_expressions

PHRASE = re.compile(r"\[([^|]*)\|([^]]*)\]")


def read_rows(coco: Path, voc: Path) -> list[Sentence]:
    samples = {s.path.stem: s for folder in (coco, voc) for s in read_dataset(folder).samples}
    sentences = []
    for line in (Path(__file__).parent / "sentences.tsv").read_text(encoding="utf-8").splitlines():
        stem, kind, text, *rest = line.split("\t")
        sample = samples[stem]

        def pixels(boxes: str, size=(sample.width, sample.height) * 2) -> np.ndarray:
            return np.array([box.split() for box in boxes.split(";")], float) * size / 1000

        if kind == "caption":
            targets = []
            while match := PHRASE.search(text):
                span = match.start(), match.start() + len(match[1])
                targets.append(Target(pixels(match[2]), span))
                text = text[: match.start()] + match[1] + text[match.end() :]
        else:
            targets = [Target(sample.boxes[[int(rest[0])]] if kind == "label" else pixels(rest[0]))]
        sentences.append(Sentence(sample.path, text, tuple(targets), kind, generated=True))
    return sentences


if __name__ == "__main__":
    coco, voc, out = map(Path, sys.argv[1:])
    rows = read_rows(coco, voc)
    write_captions([row for row in rows if row.is_caption], out / "captions")
    write_expressions([row for row in rows if not row.is_caption], out / "expressions.jsonl")
