"""What a grounding test returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synground.datasets import SentenceSet
from synground.evaluation.audit import Audit
from synground.evaluation.bootstrap import LEVEL, Estimate
from synground.evaluation.grounding.failures import Miss
from synground.evaluation.grounding.scores import Figures
from synground.evaluation.result import Result, plain

VERSION = 1


@dataclass(frozen=True, eq=False)
class Grounding(Result):
    """Figures in percent, with what they rest on. A case is an expression, or a boxed phrase.

    Attributes:
        subject: The model, in words.
        cases: How many were scored.
        figures: "Acc50"; for captions "R@1 any" to "R@10 merged".
        parts: The same for each part of "group", "split", "caption" (base, base+novel), "type",
            "kind" (of a generated expression), "size" and "classes" (base, novel), where known.
        classes: The same for each class.
        roles: Each class as "base" or "novel".
        at_threshold: The share of cases that reach `threshold`, and figures of those.
        end_to_end: For captions, figures without being told the phrases; else empty.
        synonyms: Of the cases whose head noun was swapped; None without the synonym test.
        failures: By kind, the highest scores first.
        audit: What the subject saw in training.
    """

    subject: str
    sentences: SentenceSet
    cases: int
    figures: dict[str, Estimate]
    parts: dict[str, dict[str, Figures]] = field(repr=False)
    classes: dict[str, Figures] = field(repr=False)
    roles: dict[str, str] = field(repr=False)
    threshold: float
    at_threshold: dict[str, Estimate]
    end_to_end: dict[str, Estimate]
    synonyms: Figures | None
    failures: dict[str, list[Miss]] = field(repr=False)
    audit: Audit = field(repr=False)
    resamples: int
    seed: int
    notes: tuple[str, ...]

    @property
    def leading(self) -> str:
        """The name of the figure that judges the best box alone."""
        return next(iter(self.figures))

    @property
    def unit(self) -> str:
        """What its cases are."""
        return "phrases" if self.sentences.has_captions else "expressions"

    @property
    def generated(self) -> int:
        """How many of the sentences no person wrote."""
        return sum(sentence.generated for sentence in self.sentences)

    def describe(self) -> str:
        """The test in one line."""
        data = self.sentences
        split = f", split {data.split}" if data.split else ""
        captions = f" with boxes in {len(data)} captions" if data.has_captions else ""
        generated = f"; {self.generated} sentences are generated" if self.generated else ""
        return (
            f"{data.source} ({data.format}{split}): {len(data.photos)} photos, "
            f"{self.cases} {self.unit}{captions}{generated}"
        )

    def to_dict(self) -> dict[str, Any]:
        """The record that `synground eval --json` prints."""
        data = self.sentences
        record = {
            "version": VERSION,
            "task": self.unit,
            "subject": self.subject,
            "data": {
                "source": str(data.source),
                "format": data.format,
                "split": data.split,
                "photos": len(data.photos),
                "sentences": len(data),
                "generated": self.generated,
            },
            "bootstrap": {"resamples": self.resamples, "seed": self.seed, "level": LEVEL},
            "cases": self.cases,
            "figures": self.figures,
            "parts": self.parts,
            "classes": {n: {"role": self.roles[n], **c._asdict()} for n, c in self.classes.items()},
            "at_threshold": {"threshold": self.threshold, **self.at_threshold},
            "end_to_end": self.end_to_end,
            "synonyms": self.synonyms,
            "failures": {
                kind: [miss._asdict() | {"photo": str(miss.photo)} for miss in misses]
                for kind, misses in self.failures.items()
            },
            "leakage": self.audit.record(),
            "notes": self.notes,
        }
        return plain(record)

    def files(self) -> Iterable[Path]:
        """The set's files."""
        return self.sentences.files()

    def _report(self) -> tuple[str, str]:
        from synground.evaluation.grounding.report import class_csv, html_report

        return html_report(self), class_csv(self)
