"""A job's settings under a setup, and how they then differ from the paper's."""

from collections.abc import Iterator
from dataclasses import replace

from synground.networks.towers import SHORT_NAMES
from synground.reproduce.setup import Setup
from synground.reproduce.tables import Pretraining, Referring
from synground.training import synclip
from synground.training.fvit.presets import PRESETS, Preset
from synground.training.ovvg import presets as ovvg
from synground.training.settings import Schedule
from synground.training.synclip import SynclipSettings

TOY_SIDE = 224  # suits patches of 14 and of 16 pixels
TOY_DINO_SIDE = 256  # has a proposal for each of 900 queries
TOY_DINO = {"d_model": 64, "encoder_layers": 1, "decoder_layers": 2, "num_queries": 20}


def tower_settings(job: Pretraining, setup: Setup, processes: int) -> SynclipSettings:
    """How a tower is pretrained."""
    name = job.preset.replace("paper", "release") if setup.release else job.preset
    settings = replace(synclip.preset(name), **job.changes)
    other = setup.large_tower if job.preset.endswith("-l") else setup.tower
    return replace(
        settings,
        tower=other or settings.tower,
        vfm=setup.vfm or settings.vfm,
        side=TOY_SIDE if setup.toy else settings.side,
        schedule=_schedule(settings.schedule, setup, processes),
    )


def detector_settings(name: str, setup: Setup, processes: int) -> Preset:
    """How a detector is trained."""
    preset = PRESETS[name]
    if setup.toy:
        narrow = preset.changed(side=TOY_SIDE, channels=16, proposals=20, prompts=1)
        preset = replace(narrow, regions=8)
    return replace(preset, schedule=_schedule(preset.schedule, setup, processes))


def tower_departures(job: Pretraining, used: SynclipSettings, setup: Setup) -> Iterator[str]:
    """Each way, apart from the photos, in which pretraining is not the paper's."""
    paper = synclip.preset(job.preset)
    if setup.toy:
        yield f"Toy size: {TOY_SIDE} pixels, one epoch, small batches and a narrow head."
    if SHORT_NAMES.get(used.tower, used.tower) != SHORT_NAMES[paper.tower]:
        yield f"The tower is {used.tower}, not {paper.tower}."
    if used.uses_vfm and used.vfm != paper.vfm:
        yield f"The vision foundation model is {used.vfm}, not {paper.vfm}."
    if used.variant != paper.variant:
        yield "SynCLIP has the settings of its released code, not those that the paper states."
    if used.uses_corpus and setup.sevic is None:
        yield "Synonyms and definitions are the built-in lexicon's, not SEViC's (--sevic)."


def ovvg_settings(job: Referring, setup: Setup, processes: int) -> ovvg.Preset:
    """How a Grounding DINO is trained."""
    paper = ovvg.PRESETS[job.preset]
    preset = replace(paper, model=_other_model(job, setup) or paper.model)
    if setup.toy:
        preset = replace(preset, side=TOY_DINO_SIDE, sizes=TOY_DINO if paper.on_clip else {})
    schedule = _schedule(paper.schedule, setup, processes)
    return replace(preset, lgfa=job.lgfa, tiqs=job.tiqs, schedule=schedule)


def ovvg_departures(job: Referring, setup: Setup) -> Iterator[str]:
    """Each way, apart from the sentences, in which a job is not the paper's."""
    paper = ovvg.PRESETS[job.preset].model
    if setup.toy and job.trained:
        yield f"Toy size: {TOY_DINO_SIDE} pixels, one epoch and small batches."
    if (other := _other_model(job, setup)) not in (None, paper):
        yield f"The pretrained model is {other}, not {paper}."


def _other_model(job: Referring, setup: Setup) -> str | None:
    return setup.clip if ovvg.PRESETS[job.preset].on_clip else setup.dino


def _schedule(schedule: Schedule, setup: Setup, processes: int) -> Schedule:
    if setup.toy:
        schedule = replace(schedule, epochs=1, batch_size=max(2, processes), warmup_steps=0)
    return replace(schedule, seed=setup.seed)
