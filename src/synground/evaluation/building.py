"""Tests in the manner of OV-VG and OV-PL, generated from a set's boxes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from synground.arrays import Array
from synground.datasets import Dataset, Sample, Sentence, SentenceSet, Target, describe
from synground.datasets.describing import indefinite, is_plural, plural, spoken
from synground.datasets.frames import label_turn, photo_path, to_upright
from synground.errors import DataError
from synground.evaluation.roles import BASE, NOVEL, Roles
from synground.lexicon.index import Lexicon
from synground.progress import progress

CLASS_CHOICES = ("paper", "novel", "all")
PER_CLASS, PHOTOS = 100, 1000  # as in OV-VG and OV-PL
MAX_PHRASES = 4
FRAMES = ("A photo of {} .", "The picture shows {} .", "We can see {} .", "A scene with {} .")
COUNTS = dict(enumerate("two three four five six".split(), 2))


def build_expressions(
    dataset: Dataset, *, classes: str = "paper", per_class: int = PER_CLASS, seed: int = 0
) -> SentenceSet:
    """One expression for each of some objects, first for those with others of their class.

    Args:
        classes: Of the targets: OV-VG's 100 ("paper"), any outside COCO ("novel"), or "all".
        per_class: The most objects of one class.
        seed: Of the choice of objects and wordings.
    """
    roles, random = _start(classes, per_class, seed)
    wanted = {name for name in dataset.names if classes == "all" or _is_novel(name, classes, roles)}
    pools = defaultdict(list)
    for sample in progress(dataset.samples, "Describing"):
        rows, names = _complete(sample, dataset)
        if wanted.isdisjoint(names):
            continue
        boxes, options = _upright(sample)[rows], defaultdict(list)
        for expression in describe(boxes, names, random):
            if names[expression.target] in wanted:
                options[expression.target].append(expression)
        for row, own in options.items():
            text, _, kind, _ = own[random.integers(len(own))]
            target = Target(boxes[[row]], category=names[row])
            sentence = Sentence(photo_path(sample), text, (target,), generated=True, kind=kind)
            pools[names[row]].append((names.count(names[row]) == 1, random.random(), sentence))
    kept = [
        sentence
        for pool in pools.values()
        for *_, sentence in sorted(pool, key=lambda entry: entry[:2])[:per_class]
    ]
    return _gather(dataset, "JSON lines", kept, f"no object of the {classes} classes stands out")


def build_captions(
    dataset: Dataset, *, classes: str = "paper", photos: int = PHOTOS, seed: int = 0
) -> SentenceSet:
    """Two captions for the photos with most objects: of base classes, and of base and novel ones.

    A phrase stands for every object of its class, and its type is "base" or "novel".

    Args:
        classes: The novel ones: OV-VG's 100 ("paper"), or any outside COCO ("novel" or "all").
        photos: The most photos.
        seed: Of the choice of classes and wordings.
    """
    roles, random = _start(classes, photos, seed)
    candidates = []
    for sample in dataset.samples:
        rows, names = _complete(sample, dataset)
        base = sorted({name for name in names if roles.of(name) == BASE})
        novel = sorted({name for name in names if _is_novel(name, classes, roles)})
        if base and novel:
            candidates.append((sample, rows, np.array(names), base, novel))
    captions = []
    for sample, rows, labels, base, novel in sorted(candidates, key=lambda c: -len(c[1]))[:photos]:
        boxes = _upright(sample)[rows]
        mixed = [*random.permutation(base)[: MAX_PHRASES // 2], *random.permutation(novel)]
        for chosen in (random.permutation(base).tolist(), mixed):
            phrases = [(name, boxes[labels == name], roles.of(name)) for name in chosen]
            captions.append(_caption(photo_path(sample), phrases[:MAX_PHRASES], random))
    return _gather(dataset, "Entities", captions, f"no photo has both base and {classes} classes")


def _start(classes: str, count: int, seed: int) -> tuple[Roles, np.random.Generator]:
    if classes not in CLASS_CHOICES:
        raise DataError(f"classes must be one of {', '.join(CLASS_CHOICES)}, not {classes!r}")
    if count < 1 or seed < 0:
        raise DataError("the count must be at least 1, and the seed at least 0")
    return Roles(Lexicon()), np.random.default_rng(seed)


def _is_novel(name: str, classes: str, roles: Roles) -> bool:
    return roles.in_paper(name) if classes == "paper" else roles.of(name) == NOVEL


def _complete(sample: Sample, dataset: Dataset) -> tuple[Array, list[str]]:
    """The rows and names of the objects whose class has a box on each of its objects."""
    doubtful = [*sample.partial, *sample.classes[~sample.counted]]
    rows = np.flatnonzero(~np.isin(sample.classes, doubtful))
    return rows, [dataset.categories[position].name for position in sample.classes[rows]]


def _upright(sample: Sample) -> Array:
    boxes = sample.boxes.clip(0, [sample.width, sample.height] * 2)
    return to_upright(boxes, sample, label_turn(sample))


def _caption(
    photo: Path, phrases: Sequence[tuple[str, Array, str]], random: np.random.Generator
) -> Sentence:
    text, ending = str(random.choice(FRAMES)).split("{}")
    targets = []
    for joint, (name, boxes, role) in zip(_joints(len(phrases)), phrases, strict=True):
        words = _counted(spoken(name), len(boxes))
        text += joint + words
        targets.append(Target(boxes, (len(text) - len(words), len(text)), role))
    return Sentence(photo, text + ending, tuple(targets), generated=True)


def _joints(count: int) -> Iterator[str]:
    return ("" if n == 0 else " and " if n == count - 1 else " , " for n in range(count))


def _counted(name: str, count: int) -> str:
    if count == 1 or is_plural(name):
        return indefinite(name)
    return f"{COUNTS.get(count, 'many')} {plural(name)}"


def _gather(dataset: Dataset, format: str, sentences: list[Sentence], lack: str) -> SentenceSet:
    if not sentences:
        raise DataError(f"{dataset.source}: {lack}; try other --classes")
    ordered = tuple(sorted(sentences, key=lambda sentence: sentence.photo))
    return SentenceSet(dataset.source, format, ordered, dataset.label_files)
