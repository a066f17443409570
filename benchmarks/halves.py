"""The two halves of the COCO sample that the figures in docs/benchmarks.md are measured on."""

from pathlib import Path

from synground.datasets import Dataset, read_dataset
from synground.files import read_lines


def read_half(folder: Path, half: str) -> Dataset:
    """The photos that the folder's `tune.txt` lists, for "tune"; otherwise the rest."""
    dataset, tune = read_dataset(folder), read_lines(folder / "tune.txt")
    return dataset.select(only=tune) if half == "tune" else dataset.select(skip=tune)
