"""A contact sheet of the closest calls."""

import heapq
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from synground.labelling.formats.base import Entry
from synground.labelling.objects import Object
from synground.photos.reading import read_photo
from synground.results.drawing import colour, draw_caption

COLUMNS, TILE, LINE, GAP = 6, 200, 22, 8
MAX_KEPT, MAX_MISSED, MAX_OF_A_PHOTO = 18, 6, 2
CONTEXT = 1.5  # a tile's side, over its box's longer one
MIN_WINDOW = 64  # pixels


class Doubt(NamedTuple):
    """An object, by how far its score is from changing the labels."""

    margin: float
    photo: str
    size: tuple[int, int]
    one: Object


class Review:
    """Keeps the least certain labels, and the likeliest objects that were left out."""

    def __init__(self, names: Sequence[str], threshold: float) -> None:
        self._names, self._threshold = names, threshold
        self.kept: list[Doubt] = []
        self.missed: list[Doubt] = []

    def add(self, entry: Entry) -> None:
        """Consider a photo's objects."""
        self.kept = self._closest(self.kept, entry, entry.labels.objects, MAX_KEPT)
        self.missed = self._closest(self.missed, entry, entry.labels.misses, MAX_MISSED)

    def _closest(
        self, known: list[Doubt], entry: Entry, objects: list[Object], limit: int
    ) -> list[Doubt]:
        size = entry.labels.width, entry.labels.height
        own = (
            Doubt(abs(o.score - (o.rival[1] if o.rival else self._threshold)), entry.name, size, o)
            for o in objects
        )
        fresh = heapq.nsmallest(MAX_OF_A_PHOTO, own, key=lambda doubt: doubt.margin)
        return sorted(known + fresh, key=lambda doubt: doubt.margin)[:limit]

    def draw(self, photos: Path) -> Image.Image:
        """The sheet, from the set's folder of photos."""
        sections = [
            ("Labelled, least certain first" if self.kept else "Nothing was labelled", self.kept),
            *[("Not labelled, but nearly", self.missed)] * bool(self.missed),
        ]
        step, width = TILE + 2 * LINE + GAP, GAP + COLUMNS * (TILE + GAP)
        heights = [2 * LINE + step * math.ceil(len(doubts) / COLUMNS) for _, doubts in sections]
        sheet, start = Image.new("RGB", (width, sum(heights)), "white"), 0
        for (title, doubts), height in zip(sections, heights, strict=True):
            draw_caption(sheet, (GAP, start + 6, width, start + 2 * LINE - 6), title, fallback="")
            for number, doubt in enumerate(doubts):
                row, column = divmod(number, COLUMNS)
                left, top = GAP + column * (TILE + GAP), start + 2 * LINE + row * step
                sheet.paste(_tile(photos / doubt.photo, doubt), (left, top))
                for line, (text, fallback) in enumerate(self._captions(doubt)):
                    at = top + TILE + line * LINE
                    draw_caption(sheet, (left, at, left + TILE, at + LINE), text, fallback=fallback)
            start += height
        return sheet

    def _captions(self, doubt: Doubt) -> list[tuple[str, str]]:
        """Each line, and what stands for it if no font has its letters."""
        options = [(doubt.one.category, doubt.one.score), *filter(None, [doubt.one.rival])]
        named = " or ".join(f"{score:.2f} {self._names[n]}" for n, score in options)
        numbered = " or ".join(f"{score:.2f} class {n + 1}" for n, score in options)
        name = doubt.photo if len(doubt.photo) <= 28 else f"...{doubt.photo[-25:]}"
        return [(named, numbered), (name, ascii(name)[1:-1])]


def _tile(photo: Path, doubt: Doubt) -> Image.Image:
    """A box with its surroundings."""
    box, size = np.reshape(doubt.one.box, (2, 2)), np.array(doubt.size)
    sides = np.minimum(max(CONTEXT * np.ptp(box, axis=0).max(), MIN_WINDOW), size)
    corner = (box.mean(axis=0) - sides / 2).clip(0, size - sides)
    zoom = TILE / sides.max()
    image = read_photo(photo, min_side=math.ceil(size.min() * zoom)).image
    window = (np.array([corner, corner + sides]) / size).clip(0, 1) * image.size
    shown = (sides * zoom).round().clip(1).astype(int)
    part = image.resize(tuple(shown), Image.Resampling.BICUBIC, tuple(window.ravel()))
    tile, offset = Image.new("RGB", (TILE, TILE), "gainsboro"), (TILE - shown) // 2
    tile.paste(part, tuple(offset))
    outline = ((box - corner) * zoom + offset).ravel().tolist()
    ImageDraw.Draw(tile).rectangle(outline, outline=colour(doubt.one.category), width=3)
    return tile
