"""Labelled photos in: boxes with classes as a `Dataset`, and with sentences as a `SentenceSet`."""

from synground.datasets.dataset import Category, Dataset, Sample
from synground.datasets.describing import Expression, describe
from synground.datasets.entities import write_captions
from synground.datasets.expressions import write_expressions
from synground.datasets.layouts import list_splits, read_dataset
from synground.datasets.sentence_layouts import holds_sentences, read_sentences
from synground.datasets.sentences import Sentence, SentenceSet, Target

__all__ = [
    "Category",
    "Dataset",
    "Expression",
    "Sample",
    "Sentence",
    "SentenceSet",
    "Target",
    "describe",
    "holds_sentences",
    "list_splits",
    "read_dataset",
    "read_sentences",
    "write_captions",
    "write_expressions",
]
