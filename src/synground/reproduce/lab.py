"""Runs the jobs of SynCLIP's tables in a work folder."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import torch

from synground.detector import Detector
from synground.errors import DataError
from synground.evaluation import Evaluation, evaluate
from synground.evaluation.run import RESAMPLES
from synground.networks.towers import load_tower
from synground.reproduce.comparison import Measurement
from synground.reproduce.inputs import COCO_TRAIN, LVIS_TRAIN, SPLITS, Inputs, Split
from synground.reproduce.plans import detector_settings, tower_departures, tower_settings
from synground.reproduce.setup import Setup
from synground.reproduce.tables import Detection, Pretraining, Timing
from synground.reproduce.workshop import MEASUREMENT, RESULTS, WEIGHTS, Workshop, named, save
from synground.training.fvit.presets import Preset
from synground.training.fvit.train import train_fvit
from synground.training.processes import on_main
from synground.training.runs import CHECKPOINT
from synground.training.synclip import SynclipSettings, train_synclip
from synground.training.synclip.cache import DEFAULT_GIGABYTES
from synground.training.synclip.corpus import read_sevic

PAPER_GPUS, PAPER_GPU = 4, "A100"


class Lab(Workshop):
    """Pretrains towers, trains F-ViT on them, and scores that."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        for file in (setup.sevic, setup.synonyms):
            if file and not file.is_file():
                raise DataError(f"cannot read {file}: no such file")
        self._inputs = Inputs(setup)

    def check(self, job: Detection | Timing) -> None:
        """Read a job's data, so that what is wrong with it shows before days of training."""
        if not self._exists(self._record(job)):
            for split in self._splits(job):
                self._inputs.read(split)
            if self._setup.sevic and self._settings(job.tower).uses_corpus:
                read_sevic(self._setup.sevic)
            if isinstance(job, Detection) and job.synonyms:
                _ = self._inputs.synonyms

    def measure(self, job: Detection | Timing) -> Measurement:
        """Run what is left of a job."""
        record = self._record(job)
        if not self._exists(record):
            if isinstance(job, Timing):
                self._time(job, record)
            else:
                detector = self._detector(job)
                on_main(self._accelerator, lambda: self._score(job, detector, record))
        return self._measurement(record)

    def _tower(self, job: Pretraining) -> Path:
        file = self._tower_folder(job) / WEIGHTS
        return self._trained(file, lambda: self._pretrain(job, self._settings(job), file))

    def _detector(self, job: Detection) -> Path:
        file, preset = self._detector_folder(job) / WEIGHTS, self._preset(job)

        def train() -> None:
            tower, data = self._tower(job.tower), self._inputs.read(SPLITS[preset.protocol][0])
            self._announce(f"Training F-ViT in {file.parent}")
            machine = self._setup.machine
            train_fvit(data, load_tower(tower), preset, file, folder=file.parent, machine=machine)

        return self._trained(file, train)

    def _pretrain(
        self,
        job: Pretraining,
        settings: SynclipSettings,
        file: Path,
        cache_gb: float = DEFAULT_GIGABYTES,
    ) -> tuple[float, ...]:
        """Returns each epoch's seconds."""
        self._announce(f"Pretraining in {file.parent}")
        coco, *links = map(self._inputs.read, self._tower_splits(job))
        return train_synclip(
            coco,
            file,
            settings,
            sevic=self._setup.sevic,
            links=links,
            machine=self._setup.machine,
            folder=file.parent,
            cache_gb=0 if self._setup.toy else cache_gb,
        ).epoch_seconds

    def _time(self, job: Timing, record: Path) -> None:
        settings, file = self._settings(job.tower), record.with_name(WEIGHTS)
        once = replace(settings, schedule=replace(settings.schedule, epochs=1))
        [seconds] = self._pretrain(job.tower, once, file, cache_gb=0)
        departures, (count, name) = list(self._departures(job)), self._hardware()
        if count != PAPER_GPUS or PAPER_GPU not in name:
            departures.append(f"The hardware is {count} x {name}, not {PAPER_GPUS} x {PAPER_GPU}.")
        measurement = Measurement({"minutes": seconds / 60}, tuple(departures), None, {})
        on_main(self._accelerator, lambda: save(record, measurement))
        self._remove(file, file.with_name(CHECKPOINT))

    def _score(self, job: Detection, file: Path, record: Path) -> None:
        self._announce(f"Scoring {file}")
        preset, precision = self._preset(job), self._setup.machine.precision
        result = evaluate(
            self._inputs.read(SPLITS[preset.protocol][1]),
            detector=Detector.load(file, device=str(self._accelerator.device), precision=precision),
            protocol=preset.protocol,
            wordings=self._inputs.synonyms if job.synonyms else None,
            masks=preset.design.masks,
            resamples=0 if self._setup.toy else RESAMPLES,
        )
        results, tower = record.with_name(RESULTS), self._tower_folder(job.tower) / WEIGHTS
        save(results, result.to_json())
        files = {"tower": str(tower), "detector": str(file), "results": str(results)}
        departures = tuple(self._departures(job))
        measurement = Measurement(
            figures(result, job.synonyms), departures, result.audit.regime, files
        )
        save(record, measurement)

    def _departures(self, job: Detection | Timing) -> Iterator[str]:
        settings = self._settings(job.tower)
        yield from tower_departures(job.tower, settings, self._setup)
        if settings.uses_names and not self._inputs.has(LVIS_TRAIN):
            yield "A photo's names in pretraining are COCO's alone, without LVIS's (--lvis)."
        yield from self._inputs.shortfalls(*self._splits(job))

    def _settings(self, job: Pretraining) -> SynclipSettings:
        return tower_settings(job, self._setup, self._processes)

    def _preset(self, job: Detection) -> Preset:
        return detector_settings(job.preset, self._setup, self._processes)

    def _tower_splits(self, job: Pretraining) -> list[Split]:
        linked = self._settings(job).uses_names and self._inputs.has(LVIS_TRAIN)
        return [COCO_TRAIN, LVIS_TRAIN] if linked else [COCO_TRAIN]

    def _splits(self, job: Detection | Timing) -> list[Split]:
        own = SPLITS[self._preset(job).protocol] if isinstance(job, Detection) else ()
        return list(dict.fromkeys([*self._tower_splits(job.tower), *own]))

    def _tower_folder(self, job: Pretraining) -> Path:
        settings, stamp = self._settings(job), self._inputs.stamp
        weights = replace(settings, tower=stamp(settings.tower), vfm=stamp(settings.vfm))
        data = list(map(self._inputs.identity, self._tower_splits(job)))
        corpus = stamp(self._setup.sevic) if settings.uses_corpus else None
        return self._setup.work / named(job.preset, weights, data, corpus)

    def _detector_folder(self, job: Detection) -> Path:
        preset = self._preset(job)
        data = self._inputs.identity(SPLITS[preset.protocol][0])
        return self._tower_folder(job.tower) / named(job.preset, preset, data)

    def _record(self, job: Detection | Timing) -> Path:
        if isinstance(job, Timing):
            name = named("timing", self._hardware(), self._setup.machine)
            return self._tower_folder(job.tower) / name / MEASUREMENT
        data = self._inputs.identity(SPLITS[self._preset(job).protocol][1])
        words = self._inputs.stamp(self._setup.synonyms) if job.synonyms else None
        name = named("synonyms" if job.synonyms else "names", data, words)
        return self._detector_folder(job) / name / MEASUREMENT

    def _hardware(self) -> tuple[int, str]:
        on_gpu = self._accelerator.device.type == "cuda"
        return self._processes, torch.cuda.get_device_name() if on_gpu else "CPU"


def figures(result: Evaluation, reworded: bool) -> dict[str, float | None]:
    """An evaluation's figures, under the names that tables use."""
    if result.protocol.federated:
        names = {"rare": "APr", "common": "APc", "frequent": "APf", "all": "AP"}
        return {name: result.mask[figure].value for name, figure in names.items()}
    names = {"novel": "AP50 novel", "base": "AP50 base", "all": "AP50"}
    found = {name: result.box[figure].value for name, figure in names.items()}
    for group in ("novel", "base") if reworded else ():
        # A class without a synonym keeps its name, so both figures are over the same classes.
        tried = [
            [entry.ap50 for entry in row.wordings.values()] or [row.box["AP50"]]
            for row in result.classes
            if row.group == group and row.objects
        ]
        means = [fmean(estimate.value or 0 for estimate in own) for own in tried]
        found[f"{group} synonyms"] = fmean(means) if means else None
    return found
