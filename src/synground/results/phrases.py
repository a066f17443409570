"""What `phrases` returns: each phrase of a caption, with its boxes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, overload

import numpy as np
from PIL import Image

from synground.photos.reading import PhotoSource
from synground.results.drawing import draw_boxes, draw_masks, picture_html, with_marked_text
from synground.results.found import Found
from synground.results.masks import Masks


class Phrase(NamedTuple):
    """One noun phrase: `caption[slice(*span)] == text`."""

    text: str
    span: tuple[int, int]
    found: Found


@dataclass(frozen=True, eq=False, repr=False)
class Phrases(Sequence[Phrase]):
    """A caption's phrases, in its order.

    Attributes:
        caption: As given.
    """

    caption: str
    _phrases: tuple[Phrase, ...]
    _blank: Found = field(kw_only=True)  # knows the photo, even if there is no phrase

    def __len__(self) -> int:
        return len(self._phrases)

    @overload
    def __getitem__(self, index: int) -> Phrase: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Phrase]: ...
    def __getitem__(self, index: int | slice) -> Phrase | Sequence[Phrase]:
        return self._phrases[index]

    def __repr__(self) -> str:
        rows = [f"  {text!r} {list(span)}: {len(found)} found" for text, span, found in self]
        return "\n".join([f"{len(self)} phrases in {self.caption!r}", *rows])

    def to_dict(self) -> dict[str, Any]:
        """The record that `synground phrases --json` prints."""
        phrases = [
            {"text": text, "span": list(span), "detections": found.to_dict()["detections"]}
            for text, span, found in self
        ]
        detections = [entry for phrase in phrases for entry in phrase["detections"]]
        detections.sort(key=lambda entry: -entry["score"])
        own = {"detections": detections, "caption": self.caption, "phrases": phrases}
        return self._blank.to_dict() | own

    def to_json(self) -> str:
        """`to_dict` as one line of JSON."""
        return json.dumps(self.to_dict())

    def draw(self, photo: PhotoSource | None = None, *, max_side: int = 2048) -> Image.Image:
        """The boxes, and below them the caption with each phrase in its boxes' colour.

        The arguments are those of `Found.draw`.
        """
        image, parts = self._blank.draw(photo, max_side=max_side), [p.found for p in self]
        if parts:
            scale = np.tile(np.divide(image.size, (self._blank.width, self._blank.height)), 2)
            columns = zip(
                *((own.boxes * scale, own.labels, own.scores) for own in parts), strict=True
            )
            numbers = np.repeat(np.arange(len(parts)), list(map(len, parts)))
            boxes, labels, scores = map(np.concatenate, columns)
            if masks := Masks.joined([own.masks for own in parts]):
                draw_masks(image, masks, numbers)
            draw_boxes(image, boxes, labels, scores, numbers)
        marks = {number: phrase.span for number, phrase in enumerate(self) if phrase.found}
        return with_marked_text(image, self.caption, marks)

    def _repr_html_(self) -> str:
        return picture_html(self.draw(max_side=800), repr(self))
