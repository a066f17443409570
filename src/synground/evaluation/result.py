"""What an evaluation returns."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from synground.arrays import Array
from synground.datasets import Dataset
from synground.evaluation.audit import Audit
from synground.evaluation.bootstrap import LEVEL, Estimate
from synground.evaluation.mistakes import Mistakes
from synground.evaluation.predictions import Predictions
from synground.evaluation.protocols import Protocol
from synground.evaluation.substitution import Substitution
from synground.files import check_outputs, write_text

VERSION = 1
REPORT_FILES = ("report.html", "results.json", "classes.csv")


class Result(ABC):
    """What the results of every kind of test can do."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The record that `synground eval --json` prints."""

    @abstractmethod
    def files(self) -> Iterable[Path]:
        """Every file that was read; `save` never overwrites one."""

    @abstractmethod
    def _report(self) -> tuple[str, str]:
        """The web page, and the classes as CSV."""

    def to_json(self) -> str:
        """`to_dict` as one line of JSON."""
        return json.dumps(self.to_dict(), allow_nan=False)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write `report.html`, `results.json` and `classes.csv`; return the report's path."""
        paths = [Path(folder).expanduser() / name for name in REPORT_FILES]
        check_outputs(paths, self.files())
        report, results, classes = paths
        write_text(results, [self.to_json(), "\n"])
        for path, text in zip((report, classes), self._report(), strict=True):
            write_text(path, [text])
        return report


class Reworded(NamedTuple):
    """One class under one wording."""

    wording: str
    ap50: Estimate


class ClassResult(NamedTuple):
    """One class's figures. `mask` is empty unless masks were scored; `wordings` is by column."""

    id: int
    name: str
    group: str
    objects: int
    box: dict[str, Estimate]
    mask: dict[str, Estimate]
    wordings: dict[str, Reworded]


@dataclass(frozen=True, eq=False)
class Evaluation(Result):
    """Figures in percent, with what they rest on.

    Attributes:
        subject: The model or prediction file, in words.
        box: The protocol's figures by name, the leading one first.
        mask: The same for masks; empty unless they were scored.
        classes: A row for each class that was asked for.
        wordings: By group of classes: "all", the protocol's groups, and "held-out" for the
            wordings that are in no lexicon or record. Empty without wordings.
        audit: What the subject saw in training.
        mistakes: Hits, false boxes and missed objects at one threshold.
        curves: Each group's mean precision at IoU 0.5, at recalls 0, 0.01 ... 1, (101,).
        inputs: The files that were read besides the set's; `save` never overwrites them.
    """

    subject: str
    dataset: Dataset
    protocol: Protocol = field(repr=False)
    box: dict[str, Estimate]
    mask: dict[str, Estimate]
    classes: list[ClassResult] = field(repr=False)
    wordings: dict[str, Substitution] = field(repr=False)
    audit: Audit = field(repr=False)
    predictions: Predictions = field(repr=False)
    mistakes: Mistakes = field(repr=False)
    curves: dict[str, Array] = field(repr=False)
    resamples: int
    seed: int
    notes: tuple[str, ...]
    inputs: tuple[Path, ...] = field(repr=False)

    def describe(self) -> str:
        """The test in one line."""
        dataset, split = self.dataset, f", split {self.dataset.split}" if self.dataset.split else ""
        return (
            f"{dataset.source} ({dataset.format}{split}): {len(dataset)} photos, "
            f"{sum(row.objects for row in self.classes)} objects of "
            f"{sum(row.objects > 0 for row in self.classes)} classes; protocol {self.protocol.name}"
        )

    def to_dict(self) -> dict[str, Any]:
        """The record that `synground eval --json` prints."""
        dataset = self.dataset
        record = {
            "version": VERSION,
            "subject": self.subject,
            "data": {
                "source": str(dataset.source),
                "format": dataset.format,
                "split": dataset.split,
                "photos": len(dataset),
            },
            "protocol": self.protocol.name,
            "max_boxes": self.protocol.max_boxes,
            "bootstrap": {"resamples": self.resamples, "seed": self.seed, "level": LEVEL},
            "box": self.box,
            "mask": self.mask,
            "at_threshold": {"threshold": self.mistakes.threshold, **self.mistakes.rates()},
            "wordings": {group: vars(entry) for group, entry in self.wordings.items()},
            "classes": self.classes,
            "leakage": self.audit.record(),
            "notes": self.notes,
        }
        return plain(record)

    def files(self) -> Iterable[Path]:
        """The set's files and the other inputs."""
        return (*self.inputs, *self.dataset.files())

    def _report(self) -> tuple[str, str]:
        from synground.evaluation.report import class_csv, html_report

        return html_report(self), class_csv(self)

    def save_predictions(self, path: str | os.PathLike[str]) -> None:
        """Write the boxes that were scored under the class names, as a COCO results file."""
        check_outputs([Path(path).expanduser()], self.files())
        self.predictions.write(path, self.dataset)


def plain(value: Any) -> Any:
    """Named tuples as objects, and other tuples as lists."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value
