"""The leakage audit: which of a test's photos, classes and wordings a model saw in training."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from synground.datasets import Dataset
from synground.evaluation.protocols import Protocol
from synground.lexicon.index import Lexicon
from synground.model import Model
from synground.photos.fingerprints import fingerprint, have_copies
from synground.progress import progress
from synground.provenance import Names, Photos, Provenance, coco_id
from synground.text.spelling import normalise

Status = Literal["seen", "unknown", "unseen"]
Answers = list[bool | None]  # whether one part saw each item; None where it cannot be told
LEXICON = "lexicon"


def meanings(name: str, lexicon: Lexicon) -> set[str]:
    """Two class names that share one of these are one class, such as "sofa" and "Couches"."""
    return {normalise(name), *(match.concept.key for match in lexicon.lookup(name))}


class Photo(NamedTuple):
    """A test's photo: what its verdict is filed under, its name in the labels, and its file."""

    id: str
    name: str
    path: Path | None


class Verdict(NamedTuple):
    """Seen by some parts; unseen if every part's record rules it out; otherwise unknown."""

    status: Status
    seen_by: tuple[str, ...] = ()


@dataclass(frozen=True)
class Audit:
    """A verdict for each photo id, class name and wording of a test.

    Attributes:
        novel: The names of the classes that the benchmark takes to be unseen.
    """

    provenance: Provenance
    photos: dict[str, Verdict]
    classes: dict[str, Verdict]
    wordings: dict[str, Verdict]
    novel: tuple[str, ...] = ()

    @property
    def regime(self) -> Literal["leakage", "unknown", "leak-free"]:
        """Judged by the photos, and by the novel classes, or all classes if there are none."""
        classes = [self.classes[name] for name in self.novel or self.classes]
        found = {verdict.status for verdict in (*self.photos.values(), *classes)}
        return "leakage" if "seen" in found else "unknown" if "unknown" in found else "leak-free"

    def kinds(self) -> dict[str, dict[str, Verdict]]:
        """The verdicts under their headings, without the headings that have none."""
        novel = {name: self.classes[name] for name in self.novel}
        kinds = {"photos": self.photos, "classes": self.classes, "novel classes": novel}
        return {name: kind for name, kind in (kinds | {"wordings": self.wordings}).items() if kind}

    def summary(self) -> list[str]:
        """A sentence for each kind of item, then what follows from them."""
        return [*map(_describe, self.kinds().items()), *self._conclusions()]

    def record(self) -> dict[str, Any]:
        """Its part of a result file."""
        return {
            "regime": self.regime,
            "summary": self.summary(),
            "parts": [{"name": p.name, "trained_on": p.trained_on} for p in self.provenance.parts],
            "photos": self.photos,
            "classes": self.classes,
            "wordings": self.wordings,
        }

    def _conclusions(self) -> Iterable[str]:
        if self.regime == "leak-free":
            yield f"No part saw these photos or {'novel ' if self.novel else ''}classes."
        if self.regime == "unknown":
            yield "The records are incomplete, so leakage cannot be ruled out."
        if _any_seen(self.photos.values()):
            yield "Figures on photos seen in training are optimistic: leave them out with --skip."
        if _any_seen(self.classes[name] for name in self.novel or self.classes):
            yield (
                'Labels of these classes were seen in training, so "novel" and zero-shot figures '
                "are in the leakage regime: do not set them beside leak-free results."
            )


def _any_seen(verdicts: Iterable[Verdict]) -> bool:
    return any(verdict.status == "seen" for verdict in verdicts)


def _describe(kind: tuple[str, Mapping[str, Verdict]]) -> str:
    heading, verdicts = kind
    counts = Counter(verdict.status for verdict in verdicts.values())
    parts = dict.fromkeys(part for verdict in verdicts.values() for part in verdict.seen_by)
    seen = [name for name, verdict in verdicts.items() if verdict.status == "seen"]
    examples = ", ".join(seen[:3]) + (", ..." if len(seen) > 3 else "")
    detail = f" (by {', '.join(parts)}: {examples})" if seen else ""
    return (
        f"{heading.capitalize()}: {counts['seen']} of {len(verdicts)} seen{detail}, "
        f"{counts['unknown']} unknown, {counts['unseen']} unseen."
    )


def audit(
    provenance: Provenance,
    dataset: Dataset,
    protocol: Protocol,
    wordings: Iterable[str] = (),
    model: Model | None = None,
) -> Audit:
    """`audit_items` for a detection test."""
    photos = [Photo(str(sample.id), sample.name, sample.path) for sample in dataset.samples]
    scored = protocol.groups["all"]
    names = [name for name, asked in zip(dataset.names, scored, strict=True) if asked]
    novel = [n for at, n in enumerate(dataset.names) if protocol.group_of(at) == protocol.novel]
    return audit_items(provenance, photos, names, novel, wordings, model)


def audit_items(
    provenance: Provenance,
    samples: Sequence[Photo],
    names: Sequence[str],
    novel: Iterable[str],
    wordings: Iterable[str],
    model: Model | None,
) -> Audit:
    """Check a test against a record. With the model, wordings are also looked up in its lexicon."""
    parts, words = provenance.parts, list(dict.fromkeys(wordings))
    prints: list[str | None] = [None] * len(samples)
    if any(part.photos.fingerprints for part in parts):
        paths = progress([sample.path for sample in samples], "Fingerprinting")
        prints = [fingerprint(path) if path else None for path in paths]
    in_words = [(part.name, _saw_words(part.words, words)) for part in parts]
    if model:
        in_words.append((LEXICON, [model.understand(wording).seen for wording in words]))
    lexicon = model.lexicon if model else Lexicon()
    return Audit(
        provenance,
        _verdicts(
            [sample.id for sample in samples],
            [(part.name, _saw_photos(part.photos, samples, prints)) for part in parts],
        ),
        _verdicts(
            names, [(part.name, _saw_classes(part.classes, names, lexicon)) for part in parts]
        ),
        _verdicts(words, in_words),
        tuple(novel),
    )


def _verdicts(items: Sequence[str], parts: Sequence[tuple[str, Answers]]) -> dict[str, Verdict]:
    verdicts = {}
    for number, item in enumerate(items):
        seen_by = tuple(dict.fromkeys(name for name, answers in parts if answers[number]))
        open_question = any(answers[number] is None for _, answers in parts)
        status: Status = "seen" if seen_by else "unknown" if open_question else "unseen"
        verdicts[item] = Verdict(status, seen_by)
    return verdicts


def _answer(found: bool, conclusive: bool) -> bool | None:
    return found if found or conclusive else None


def _saw_words(record: Names, wordings: Sequence[str]) -> Answers:
    known = set(map(normalise, record.names))
    return [_answer(normalise(wording) in known, record.complete) for wording in wordings]


def _saw_classes(record: Names, names: Sequence[str], lexicon: Lexicon) -> Answers:
    known = {meaning for name in record.names for meaning in meanings(name, lexicon)}
    return [
        _answer(not known.isdisjoint(meanings(name, lexicon)), record.complete) for name in names
    ]


def _saw_photos(record: Photos, samples: Sequence[Photo], prints: Sequence[str | None]) -> Answers:
    ids, present = set(record.coco_ids), [entry for entry in prints if entry]
    copied = dict(zip(present, have_copies(present, record.fingerprints), strict=True))
    answers = []
    for sample, entry in zip(samples, prints, strict=True):
        number = coco_id(sample.name)
        # A photo that cannot be compared with the list may still be a renamed copy.
        comparable = entry is not None if record.fingerprints else number is not None or not ids
        found = number in ids or (entry is not None and copied[entry])
        answers.append(_answer(found, record.complete and comparable))
    return answers
