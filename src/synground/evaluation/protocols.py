"""The benchmarks' rules: which classes and photos count, and which figures lead."""

from dataclasses import dataclass, replace

import numpy as np

from synground import data
from synground.arrays import Array
from synground.datasets import Dataset
from synground.errors import DataError

NAMES = ("coco", "ov-coco", "ov-lvis")
FREQUENCIES = {"r": "rare", "c": "common", "f": "frequent"}
STANDARD = ("AP", "AP50", "AP75", "APs", "APm", "APl", "AR")


@dataclass(frozen=True, eq=False)
class Protocol:
    """A benchmark's rules for one set of K classes.

    Attributes:
        name: One of `NAMES`.
        groups: Masks (K,) of classes; "all" holds every class that is asked for and scored.
        figures: For each figure's name, one of `STANDARD` and the group that it is averaged over.
        max_boxes: How many of a photo's boxes count.
        novel: The group that the benchmark takes to be unseen in training, if any.
    """

    name: str
    groups: dict[str, Array]
    figures: dict[str, tuple[str, str]]
    max_boxes: int
    novel: str | None = None

    @property
    def federated(self) -> bool:
        """Whether a class is judged only on the photos that were checked for it."""
        return self.name == "ov-lvis"

    def group_of(self, position: int) -> str:
        """A class's group besides "all", or ""."""
        return next((k for k, mask in self.groups.items() if k != "all" and mask[position]), "")

    def photos(self, dataset: Dataset) -> Dataset:
        """The photos that count: OV-COCO leaves out those with none of its classes."""
        if self.name != "ov-coco":
            return dataset
        scored = self.groups["all"]
        return dataset.select(only=[s.id for s in dataset.samples if scored[s.classes].any()])


def choose_protocol(
    dataset: Dataset, name: str | None = None, max_boxes: int | None = None
) -> Protocol:
    """The rules of that name; by default "ov-lvis" for LVIS labels and "coco" for any others."""
    name = name or ("ov-lvis" if dataset.format == "LVIS" else "coco")
    if name not in NAMES:
        raise DataError(f"the protocol must be one of {', '.join(NAMES)}, not {name!r}")
    if max_boxes is not None and max_boxes < 1:
        raise DataError(f"max_boxes must be at least 1, not {max_boxes}")
    protocol = {"coco": _coco, "ov-coco": _ov_coco, "ov-lvis": _ov_lvis}[name](dataset)
    return replace(protocol, max_boxes=max_boxes or protocol.max_boxes)


def _coco(dataset: Dataset) -> Protocol:
    everything = np.ones(len(dataset.categories), dtype=bool)
    return Protocol("coco", {"all": everything}, {name: (name, "all") for name in STANDARD}, 100)


def _ov_coco(dataset: Dataset) -> Protocol:
    roles, names = data.coco_classes(), dataset.names
    if missing := [name for name, role in roles.items() if role != "unused" and name not in names]:
        raise DataError(f"ov-coco needs COCO's classes, and {dataset.source} lacks {missing[0]!r}")
    novel, base = (np.array([roles.get(n) == role for n in names]) for role in ("novel", "base"))
    figures = {"AP50 novel": ("AP50", "novel"), "AP50 base": ("AP50", "base")}
    figures |= {name: (name, "all") for name in ("AP50", *STANDARD)}
    return Protocol(
        "ov-coco", {"all": novel | base, "novel": novel, "base": base}, figures, 100, "novel"
    )


def _ov_lvis(dataset: Dataset) -> Protocol:
    stated = np.array([category.frequency or "" for category in dataset.categories])
    if dataset.format != "LVIS" or not stated.astype(bool).all():
        raise DataError(
            f"ov-lvis needs each photo's `neg_category_ids` and each class's `frequency`, "
            f"which {dataset.source} lacks: use --protocol coco"
        )
    plain = _coco(dataset)
    groups = plain.groups | {group: stated == letter for letter, group in FREQUENCIES.items()}
    figures = {f"AP{letter}": ("AP", group) for letter, group in FREQUENCIES.items()}
    return Protocol("ov-lvis", groups, figures | plain.figures, 300, "rare")
