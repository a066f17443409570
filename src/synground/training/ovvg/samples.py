"""Sentences with their photos and boxes, as Grounding DINO trains on them."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from synground.arrays import Array
from synground.boxes import box_area
from synground.datasets.sentences import Sentence, SentenceSet
from synground.dino.bundle import Bundle
from synground.dino.prompts import Prompt
from synground.errors import DataError, QueryError
from synground.lexicon.index import Lexicon
from synground.photos.reading import read_photo
from synground.progress import progress
from synground.provenance import Part
from synground.text.sentences import in_own_words
from synground.training.ovvg.losses import Truth
from synground.training.sentences import photo_digests, sentence_record
from synground.training.trainer import Source

logger = logging.getLogger(__name__)


class Item(NamedTuple):
    """A framed photo, a `Prompt` as tensors, and what its phrases refer to."""

    pixels: Tensor
    mask: Tensor
    ids: Tensor
    named: Tensor
    truth: Truth


class _Entry(NamedTuple):
    photo: Path
    prompt: Prompt
    boxes: Array  # xyxy pixels
    phrases: Array  # each box's row in `prompt.named`


class Samples(Source[Item]):
    """The sentences that have a box and that the network can read, in the lexicon's words.

    Nothing is augmented: a mirror or a crop would make "on the left" untrue.

    Attributes:
        identity: Changes with any sentence, box or photo.
    """

    def __init__(self, sets: Sequence[SentenceSet], bundle: Bundle, lexicon: Lexicon) -> None:
        self._framing, self._queries = bundle.framing, bundle.network.config.num_queries
        self._sources = ", ".join(own.source.name for own in sets)
        self._entries: list[_Entry] = []
        self._used: list[Sentence] = []
        self._lexicon = lexicon
        faults = []
        for sentence in progress([s for own in sets for s in own], "Reading sentences"):
            try:
                self._add(sentence, bundle, lexicon)
            except QueryError as error:
                faults.append(str(error))
        if not self._entries:
            cause = faults[0] if faults else "none has a box"
            raise DataError(f"{self._sources}: no sentence can be trained on: {cause}")
        if faults:
            logger.warning("Sentences left out: %d, such as: %s", len(faults), faults[0])
        self.identity = self._identity()

    def __len__(self) -> int:
        return len(self._entries)

    def load(self, number: int, random: np.random.Generator) -> Item:
        path, prompt, boxes, phrases = self._entries[number]
        photo = read_photo(path, min_side=self._framing.short)
        shares = torch.tensor((boxes / (photo.size * 2)).clip(0, 1), dtype=torch.float32)
        pixels, mask = self._framing.frame(photo.image, self._queries)
        ids, named = map(torch.tensor, prompt)
        return Item(pixels, mask, ids, named, Truth(shares, torch.tensor(phrases)))

    def record(self) -> Part:
        """What training on these shows a network."""
        return sentence_record("OV-VG training", self._used, self._sources, self._lexicon)

    def _add(self, sentence: Sentence, bundle: Bundle, lexicon: Lexicon) -> None:
        boxed = [(t, t.boxes[box_area(t.boxes) > 0]) for t in sentence.targets]
        if not (boxed := [(target, own) for target, own in boxed if len(own)]):
            return
        targets, boxes = zip(*boxed, strict=True)
        text, spans = in_own_words(sentence.text, lexicon, [t.span for t in targets if t.span])
        prompt = bundle.prompter.prompt(text, spans or None)
        phrases = np.repeat(np.arange(len(boxes)), list(map(len, boxes)))
        self._entries.append(_Entry(sentence.photo, prompt, np.concatenate(boxes), phrases))
        self._used.append(sentence)

    def _identity(self) -> str:
        digests = photo_digests(entry.photo for entry in self._entries)
        digest = hashlib.sha256()
        for path, prompt, *labels in self._entries:
            digest.update(digests[path] + b"".join(x.tobytes() for x in (*prompt, *labels)))
        return digest.hexdigest()
