"""Runs the jobs of OV-VG's tables in a work folder."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from synground.datasets import SentenceSet, read_sentences
from synground.errors import DataError
from synground.evaluation import Grounding, evaluate_sentences
from synground.evaluation.run import RESAMPLES
from synground.model import load
from synground.reproduce.comparison import Measurement
from synground.reproduce.inputs import stamp
from synground.reproduce.plans import ovvg_departures, ovvg_settings
from synground.reproduce.setup import Setup
from synground.reproduce.tables import RECALLS, SIZES, Referring
from synground.reproduce.workshop import MEASUREMENT, RESULTS, WEIGHTS, Workshop, named, save
from synground.training.ovvg.presets import Preset
from synground.training.ovvg.train import train_ovvg
from synground.training.processes import on_main


class Labels(NamedTuple):
    """A set of sentences: its field of `Setup`, and how many photos the paper uses."""

    title: str
    option: str
    photos: int


REFCOCO = Labels("RefCOCO's training split", "refcoco", 16_994)
OV_VG, OV_PL = Labels("OV-VG", "ovvg", 7_272), Labels("OV-PL", "ovpl", 1_000)


class OvvgLab(Workshop):
    """Trains Grounding DINO on RefCOCO, and scores it on OV-VG or OV-PL."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._read, self._stamp = cache(self._read_sentences), cache(stamp)

    def check(self, job: Referring) -> None:
        """Read a job's data, so that what is wrong with it shows before days of training."""
        for labels in _needed(job):
            self._read(labels)

    def measure(self, job: Referring) -> Measurement:
        """Run what is left of a job."""
        preset, test = ovvg_settings(job, self._setup, self._processes), _needed(job)[0]
        stamped = self._stamp(preset.model)
        deciding = (replace(preset, model=stamped), self._identity(REFCOCO)) if job.trained else ()
        folder = self._setup.work / named(f"ovvg-{job.preset}", stamped, *deciding)
        record = folder / named(test.option, self._identity(test)) / MEASUREMENT
        if not self._exists(record):
            model = str(self._model(preset, folder / WEIGHTS)) if job.trained else preset.model
            on_main(self._accelerator, lambda: self._score(job, model, record))
        return self._measurement(record)

    def _model(self, preset: Preset, file: Path) -> Path:
        def train() -> None:
            self._announce(f"Training Grounding DINO in {file.parent}")
            sets, machine = [self._read(REFCOCO)], self._setup.machine
            train_ovvg(sets, preset, file, folder=file.parent, machine=machine)

        return self._trained(file, train)

    def _score(self, job: Referring, model: str, record: Path) -> None:
        self._announce(f"Scoring {model}")
        result = evaluate_sentences(
            self._read(_needed(job)[0]),
            load(model, device=str(self._accelerator.device)),
            synonyms=False,
            resamples=0 if self._setup.toy else RESAMPLES,
        )
        results = record.with_name(RESULTS)
        save(results, result.to_json())
        files, departures = {"model": model, "results": str(results)}, (*self._departures(job),)
        save(record, Measurement(figures(result), departures, result.audit.regime, files))

    def _departures(self, job: Referring) -> Iterator[str]:
        yield from ovvg_departures(job, self._setup)
        for labels in _needed(job):
            sentences = self._read(labels)
            if (count := len(sentences.photos)) != labels.photos:
                yield f"{count:,} photos stand for {labels.title}, not {labels.photos:,}."
            if any(sentence.generated for sentence in sentences):
                yield f"Generated sentences stand for {labels.title}."

    def _identity(self, labels: Labels) -> tuple[list[str], int | None]:
        return [*map(self._stamp, self._read(labels).label_files)], self._setup.photo_limit

    def _read_sentences(self, labels: Labels) -> SentenceSet:
        setup, training = self._setup, labels == REFCOCO
        if (path := getattr(setup, labels.option)) is None:
            raise DataError(f"name the labels of {labels.title} with --{labels.option}")
        images = setup.train_images if training else setup.test_images
        sentences = read_sentences(path, images=images, training=training)
        if sentences.has_captions != (labels == OV_PL):
            wanted = "captions" if labels == OV_PL else "referring expressions"
            raise DataError(f"{path} holds no {wanted}: check --{labels.option}")
        return sentences.select(limit=setup.photo_limit)


def _needed(job: Referring) -> list[Labels]:
    """Its test, and then any training set."""
    return [OV_PL if job.captions else OV_VG, *[REFCOCO] * job.trained]


def figures(result: Grounding) -> dict[str, float | None]:
    """A test's figures, under the names that tables use."""

    def value(division: str, part: str, figure: str) -> float | None:
        own = result.parts.get(division, {}).get(part)
        return own.figures[figure].value if own else None

    if result.sentences.has_captions:
        kinds = {name: name.split() for name in RECALLS}
        return {name: value("caption", part, f"{k} any") for name, (part, k) in kinds.items()}
    by_size = {size: value("size", size, "Acc50") for size in SIZES}
    return by_size | {"all": result.figures["Acc50"].value}
