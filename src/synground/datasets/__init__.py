"""Labelled photos in: COCO, LVIS, YOLO and VOC sets, as one `Dataset` type."""

from synground.datasets.dataset import Category, Dataset, Sample
from synground.datasets.layouts import list_splits, read_dataset

__all__ = ["Category", "Dataset", "Sample", "list_splits", "read_dataset"]
