"""Grounding DINO as an engine. Its backbone runs once a photo, and the rest once a text."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from synground.arrays import Array
from synground.boxes import suppress
from synground.dino.bundle import Bundle
from synground.dino.network import Looks, log_shares
from synground.dino.prompts import Prompt, Span
from synground.dino.terms import read_query
from synground.errors import ModelError
from synground.lexicon.index import Lexicon
from synground.photos.reading import Photo, PhotoSource, read_photo
from synground.results.assembly import Answer, assemble
from synground.results.found import Found
from synground.results.segmentation import Segmentation
from synground.scene import Scene
from synground.scoring import MAX_IOU
from synground.text.example import Example
from synground.text.queries import MAX_QUERIES
from synground.text.readings import Reading
from synground.text.sentences import in_own_words

NO_EXAMPLES = "Grounding DINO finds by words alone: for examples, use the default model"
EQUAL = 0.98  # a box with this share of the best one's score fits a sentence equally well


class Inputs(NamedTuple):
    """A decoded photo, and what `Framing.frame` made of it."""

    photo: Photo
    pixels: Tensor
    mask: Tensor


@dataclass(frozen=True, eq=False)
class DinoScene(Scene):
    """A photo as the image backbone saw it."""

    looks: Looks = field(repr=False)


class DinoEngine:
    """A bundle on a device. Each text has a pass of its own, so none affects another."""

    detail, batch_size = "default", 1
    classes: tuple[str, ...] = ()

    def __init__(
        self, bundle: Bundle, lexicon: Lexicon, runtime: tuple[str, str], threads: int | None
    ) -> None:
        if threads:
            torch.set_num_threads(threads)
        self.bundle, self.lexicon = bundle, lexicon
        self.weights, self.provenance = bundle.identity, bundle.provenance
        self._device, self._precision = torch.device(runtime[0]), runtime[1]
        self._network = network = bundle.network.to(self._device)
        modules = " + LGFA" * (network.lgfa is not None) + " + TIQS" * network.tiqs
        self.runtime = f"Grounding DINO{modules}, {', '.join(runtime)}"
        self._lock = threading.Lock()
        self._query = lru_cache(maxsize=MAX_QUERIES)(self._read_query)

    def read(self, photo: PhotoSource) -> Inputs:
        framing = self.bundle.framing
        decoded = read_photo(photo, min_side=framing.short)
        return Inputs(decoded, *framing.frame(decoded.image, self._network.config.num_queries))

    def encode(self, batch: Sequence[Inputs]) -> list[DinoScene]:
        scenes = []
        for photo, *tensors in batch:
            with self._lock, torch.inference_mode(), self._autocast():
                looks = self._network.look(*(x[None].to(self._device) for x in tensors))
            scenes.append(DinoScene.of(photo, self.weights, looks=looks))
        return scenes

    def understand(self, texts: tuple[str, ...]) -> list[Reading]:
        if any(isinstance(text, Example) for text in texts):
            raise ModelError(NO_EXAMPLES)
        return [self._query(text)[0] for text in texts]

    def example(self, scene: DinoScene, box: object, words: str | None, label: str) -> Example:
        raise ModelError(NO_EXAMPLES)

    def find(self, scene: DinoScene, texts: tuple[str, ...], threshold: float) -> Found:
        known: dict[tuple[str, ...], Answer] = {}  # synonyms share their passes
        answers = {}
        for text in texts:
            reading, prompts = self._query(text)
            if (phrases := tuple(sense.phrase for sense in reading.senses)) not in known:
                senses = [self._ask(scene, prompt)[0] for prompt in prompts]
                known[phrases] = _distinct(senses, threshold)
            answers[text] = known[phrases]
        return assemble(scene, answers, dict(zip(texts, self.understand(texts), strict=True)))

    def ground(self, scene: DinoScene, sentence: str, threshold: float, look_again: bool) -> Found:
        """The best box, and any that fit equally. There is no second look."""
        prompt = self.bundle.prompter.prompt(in_own_words(sentence, self.lexicon)[0])
        found = assemble(scene, {sentence: _distinct(self._ask(scene, prompt), threshold)}, {})
        best = found[found.scores >= EQUAL * found.scores.max(initial=0)]
        return replace(best, ambiguous=len(best) > 1)

    def phrases(
        self, scene: DinoScene, caption: str, spans: Sequence[Span], threshold: float
    ) -> list[Found]:
        """Each span's boxes, from one pass over the whole caption."""
        if not spans:
            return []
        prompt = self.bundle.prompter.prompt(*in_own_words(caption, self.lexicon, spans))
        return [
            assemble(scene, {caption[start:end]: _distinct([answer], threshold)}, {})
            for (start, end), answer in zip(spans, self._ask(scene, prompt), strict=True)
        ]

    def segment(
        self, photo: PhotoSource | Scene, texts: tuple[str, ...], threshold: float | None
    ) -> Segmentation:
        raise ModelError("Grounding DINO has no dense features to segment: use the default model")

    def maps(self, scene: DinoScene, texts: tuple[str, ...]) -> tuple[Array, Array]:
        raise ModelError("Grounding DINO has no similarity maps to explain: use the default model")

    def _read_query(self, text: str) -> tuple[Reading, list[Prompt]]:
        reading = read_query(text, self.lexicon)
        return reading, [self.bundle.prompter.prompt(sense.phrase) for sense in reading.senses]

    def _ask(self, scene: DinoScene, prompt: Prompt) -> list[Answer]:
        """Every query's box and score, for each phrase of a prompt."""
        ids, named = (torch.tensor(part, device=self._device) for part in prompt)
        real = torch.ones_like(ids, dtype=torch.bool)
        with self._lock, torch.inference_mode(), self._autocast():
            outputs = self._network(scene.looks.to(self._device), ids[None], real[None])
        if self._network.tuned:
            scores = log_shares(outputs.queries[-1, 0], outputs.text[0], named).exp()
        else:
            scores = (outputs.logits[0].float().sigmoid() * named[:, None]).amax(-1)
        boxes = outputs.boxes[-1, 0].clamp(0, 1).numpy(force=True)
        return [Answer(boxes, own) for own in scores.numpy(force=True)]

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.float16, self._precision == "float16")


def _distinct(answers: Sequence[Answer], threshold: float) -> Answer:
    """The boxes that reach the threshold and overlap no better one."""
    boxes, scores = map(np.concatenate, zip(*answers, strict=True))
    _, kept = suppress(boxes, scores[None], threshold, MAX_IOU)
    return Answer(boxes[kept], scores[kept])
