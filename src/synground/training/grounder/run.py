"""A whole run, from sentences and labelled photos to a model's file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from synground.blueprint import Source, draw_up
from synground.datasets import Dataset
from synground.datasets.sentences import Sentence, SentenceSet
from synground.errors import TrainingError
from synground.grounding.cues import ROLES
from synground.heads.grounder import Design, GrounderHead, batch_of
from synground.lexicon.index import Lexicon, LexiconSource
from synground.networks.grounder import Grounder
from synground.progress import progress
from synground.training.examples import Examples
from synground.training.frozen import Frozen
from synground.training.grounder.generating import generate
from synground.training.grounder.lessons import Lessons
from synground.training.grounder.recipe import GrounderRecipe
from synground.training.outputs import PathLike, plan_outputs
from synground.training.processes import on_main, share_out, start
from synground.training.sentences import photo_digests, sentence_record
from synground.training.settings import Machine, Schedule
from synground.training.trainer import fit

PART = "grounding network"
SCHEDULE = Schedule(epochs=4, batch_size=6, learning_rate=2e-3, warmup_steps=50, clip_norm=5)


def train_grounder(
    sets: Sequence[SentenceSet | Dataset],
    out: PathLike,
    *,
    model: Source | None = None,
    design: Design = Design(),  # noqa: B008
    schedule: Schedule = SCHEDULE,
    lexicon: LexiconSource = None,
    machine: Machine = Machine(),  # noqa: B008
) -> Path:
    """Train the network behind `ground` and `phrases`, and write a file for `load`.

    An equal run resumes. `find` is not affected.

    Args:
        sets: Referring expressions, captions, and sets of boxes to generate expressions from.
        out: The .safetensors file to write.
        model: As for `load`. Its own grounding network, if any, is replaced.
        design: The network's sizes and modules.
        schedule: A batch is of photos, each with all its sentences.
        lexicon: As for `load`.
        machine: How to use the hardware.
    """
    file, folder = plan_outputs(out, [], [model, *(f for own in sets for f in own.files())])
    accelerator, terms = start(machine), Lexicon(lexicon)
    base = draw_up(model, None, expert=True)
    frozen = Frozen(replace(base, heads=replace(base.heads, grounder=None)), terms, accelerator)
    by_photo: dict[Path, list[Sentence]] = {}
    for own in sets:
        for sentence in own if isinstance(own, SentenceSet) else _generated(frozen, own):
            by_photo.setdefault(sentence.photo.resolve(), []).append(sentence)
    digests = photo_digests(by_photo)
    identity = "\n".join([frozen.identity, frozen.engine.weights, *(i.digest for i in terms.own)])
    lessons = Lessons(by_photo, identity)
    for number in share_out(accelerator, len(lessons), "Reading sentences"):
        if not lessons.is_ready(number):
            photo = lessons.photos[number]
            lessons.prepare(number, frozen.engine, frozen.scene(photo), by_photo[photo])
    loaded = (lessons.load(number, np.random.default_rng(0)) for number in range(len(lessons)))
    if not (first := next(filter(None, loaded), None)):
        raise TrainingError("no sentence can be trained on: the model finds none of their boxes")
    inputs = first[0].inputs
    torch.manual_seed(schedule.seed)
    network = Grounder(design, batch_of([inputs], inputs.regions.shape[1]), len(ROLES))
    job = repr((identity, design, list(digests.values()), lessons.variants))
    fit(GrounderRecipe(network), lessons, schedule, folder, job, machine)

    def write() -> None:
        weights = {name: value.numpy(force=True) for name, value in network.state_dict().items()}
        sentences = [sentence for own in by_photo.values() for sentence in own]
        sources = ", ".join(dict.fromkeys(own.source.name for own in sets))
        parts = [part for part in base.parts if part.name != PART]
        parts.append(sentence_record(PART, sentences, sources, terms))
        heads = replace(base.heads, grounder=GrounderHead(design, weights))
        replace(base, heads=heads, parts=tuple(parts)).write(file)

    on_main(accelerator, write)
    return file


def _generated(frozen: Frozen, dataset: Dataset) -> list[Sentence]:
    examples = Examples(dataset)
    return [
        sentence
        for number, example in enumerate(progress(examples, "Writing expressions"))
        for sentence in generate(
            frozen.engine, frozen.scene(example.path), example, examples.names, number
        )
    ]
