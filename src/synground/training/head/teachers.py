"""Labels for photos that have none, from frozen teachers that are too slow for everyday use.

The `detailed` model, which has DETR at full size and zoomed looks, finds the objects. The namer
checks each on a crop of its own, and SAM 2.1 may tighten the boxes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from synground.arrays import Array
from synground.boxes import box_iou
from synground.heads.taught import Classes
from synground.masking.masker import Masker
from synground.model import Model
from synground.photos.reading import read_photo
from synground.photos.views import pixel_window
from synground.training.examples import Example
from synground.training.features import FeatureCache, Features
from synground.training.frozen import Frozen

SURE, DOUBTFUL = 0.5, 0.15  # between them a find is neither right nor wrong
MIN_CROP_MARGIN = -9  # the namer's log-odds of the class against its bank
CROP_MARGIN = 0.15  # of the box's sides, all round
MIN_SAM_AGREEMENT = 0.75  # a mask's box that overlaps less is of a part, or of something else


@dataclass(frozen=True)
class Teachers:
    """Call it on an `Example` to label it. Its answers are cached.

    Attributes:
        frozen: Runs the namer on crops.
        finder: A model at `detail="detailed"`.
        classes: What to look for.
        sam: A SAM 2 checkpoint, or None to leave the boxes as they are found.
    """

    frozen: Frozen
    finder: Model
    classes: Classes
    sam: str | None

    @cached_property
    def identity(self) -> str:
        """Changes with what it would answer."""
        sam = self.sam and self._masker.identity
        settings = self.classes.names, sam, SURE, DOUBTFUL, MIN_CROP_MARGIN, MIN_SAM_AGREEMENT
        return f"{self.finder.engine.weights}\n{self.frozen.identity}\n{settings}"

    def __call__(self, example: Example) -> Example:
        labels = FeatureCache("teachers", self.identity).get(
            example.path, lambda: self._label(example)
        )
        return replace(example, masks=(b"",) * len(labels["boxes"]), **labels)  # type: ignore[arg-type]

    def _label(self, example: Example) -> Features:
        names, found = (
            self.classes.names,
            self.finder.find(example.path, self.classes.names, DOUBTFUL),
        )
        boxes = (found.boxes / (example.size * 2)).astype(np.float32)
        classes = np.array([names.index(label) for label in found.labels], dtype=int)
        counted, image = found.scores >= SURE, read_photo(example.path, min_side=1024).image
        for number in np.flatnonzero(counted):
            counted[number] = (
                self.crop_margin(image, boxes[number], classes[number]) > MIN_CROP_MARGIN
            )
        if self.sam and counted.any():
            boxes[counted] = self.tighten(image, boxes[counted])
        return {"boxes": boxes, "classes": classes, "counted": counted}

    def crop_margin(self, image: Image.Image, box: Array, category: int) -> float:
        """The namer's log-odds that a box (4,), seen close up, holds a class."""
        around = (box + CROP_MARGIN * (box - box[[2, 3, 0, 1]])).clip(0, 1)
        crop = image.crop(pixel_window(around, image.size))
        inner = (box - np.tile(around[:2], 2)) / np.tile(around[2:] - around[:2], 2)
        evidence = self.frozen.name(crop, inner[None].astype(np.float32))
        return float((evidence.logits(self.classes.texts[0][[category]]) - evidence.bank)[0, 0])

    @cached_property
    def _masker(self) -> Masker:
        return Masker(self.sam, str(self.frozen.device))

    def tighten(self, image: Image.Image, boxes: Array) -> Array:
        """Boxes as shares (N, 4), each moved halfway to its mask's if the two nearly agree."""
        logits = self._masker.logits(self._masker.look(image), boxes)
        masks: Any = np.stack(list(logits)) > 0
        spans = masks.any(axis=1), masks.any(axis=2)
        starts = [span.argmax(axis=1) / span.shape[1] for span in spans]
        ends = [1 - span[:, ::-1].argmax(axis=1) / span.shape[1] for span in spans]
        tight = np.column_stack([*starts, *ends])
        agree = (box_iou(boxes, tight).diagonal() >= MIN_SAM_AGREEMENT) & masks.any(axis=(1, 2))
        return np.where(agree[:, None], (boxes + tight) / 2, boxes)
