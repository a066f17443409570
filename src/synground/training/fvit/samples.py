"""F-ViT's training photos: base classes only, with scale jitter, a crop, a flip and padding."""

from dataclasses import dataclass, fields
from itertools import compress

import numpy as np
import torch
from faster_coco_eval.core import mask as mask_tools
from PIL import Image
from torch import Tensor

from synground.arrays import Array
from synground.datasets import Dataset
from synground.datasets.masks import to_rle
from synground.errors import DataError
from synground.evaluation.protocols import choose_protocol
from synground.photos.reading import read_photo
from synground.training.examples import Example, Examples
from synground.training.fvit.presets import Preset
from synground.training.trainer import Source

MASK_SIDE = 112  # four times the head's, and far smaller than a photo for each object
MIN_SIDE = 1.0  # of a box on the input, in pixels


@dataclass(frozen=True)
class Objects:
    """N objects, in xyxy pixels of the input.

    Attributes:
        boxes: What the crop left of them, (N, 4).
        classes: Positions among the base classes, (N,).
        outlined: Which have a mask, bool (N,).
        masks: How much of each cell an object covers, uint8 (N, S, S).
        frames: The uncropped boxes, which the masks span, (N, 4).
    """

    boxes: Tensor
    classes: Tensor
    outlined: Tensor
    masks: Tensor
    frames: Tensor

    def to(self, device: torch.device) -> "Objects":
        """A copy on a device."""
        return Objects(*(getattr(self, field.name).to(device) for field in fields(self)))


@dataclass(frozen=True)
class Item:
    """One input.

    Attributes:
        pixels: uint8 RGB, (side, side, 3), black to the right of and below the photo.
        size_hw: Of the photo in it.
        objects: Its labels.
        seed: For sampling its anchors and proposals.
    """

    pixels: Tensor
    size_hw: tuple[int, int]
    objects: Objects
    seed: int


def base_examples(dataset: Dataset, preset: Preset) -> Examples:
    """The photos with an object of a base class. Objects of other classes become background."""
    try:
        rules = choose_protocol(dataset, preset.protocol)
    except DataError as error:
        raise DataError(
            f"{dataset.source} lacks the classes of {preset.protocol}: choose another --preset, "
            f"or train on --all-classes"
        ) from error
    base = rules.groups["all"] & ~rules.groups[rules.novel] if rules.novel else rules.groups["all"]
    examples = Examples(dataset).keep_classes(compress(dataset.names, base))
    examples = examples.take([n for n, example in enumerate(examples) if example.counted.any()])
    if not len(examples):
        raise DataError(f"{dataset.source}: these photos hold no object of a base class")
    if preset.design.masks and not any(any(example.masks) for example in examples):
        raise DataError(f"{dataset.source} has no masks of base classes: pass --no-masks")
    return examples


class Augmented(Source[Item]):
    """Photos at a random scale, cropped or padded to the input, and perhaps mirrored."""

    def __init__(self, examples: Examples, preset: Preset) -> None:
        self._examples, self._preset = examples, preset

    def __len__(self) -> int:
        return len(self._examples)

    def load(self, number: int, random: np.random.Generator) -> Item:
        example, side = self._examples[number], self._preset.design.side
        scale = random.uniform(*self._preset.jitter) * side / max(example.size)
        scaled = np.maximum(np.multiply(example.size, scale).round(), 1).astype(int)
        shown = np.minimum(scaled, side)
        corner = random.integers(scaled - shown + 1)
        flipped = random.random() < self._preset.flip

        image = read_photo(example.path, min_side=int(scaled.min())).image
        window = np.hstack([corner, corner + shown]) / np.tile(scaled, 2)
        pixels = _resample(image, window, shown, Image.Resampling.BICUBIC)
        frames = example.boxes * np.tile(scaled, 2) - np.tile(corner, 2)
        if flipped:
            pixels = pixels[:, ::-1]
            frames[:, [0, 2]] = shown[0] - frames[:, [2, 0]]
        boxes = frames.clip(0, np.tile(shown, 2))
        visible = (boxes[:, 2:] - boxes[:, :2] >= MIN_SIDE).all(axis=1)
        rows = np.flatnonzero(visible & example.counted)

        outlined = np.array([self._preset.design.masks and bool(example.masks[n]) for n in rows])
        masks = np.zeros((len(rows), MASK_SIDE, MASK_SIDE), np.uint8)
        for at in np.flatnonzero(outlined):
            masks[at] = _boxed_mask(example, rows[at])[:, :: -1 if flipped else 1]
        width, height = shown.tolist()
        return Item(
            torch.from_numpy(
                np.pad(pixels, [(0, side - height), (0, side - width), (0, 0)]).copy()
            ),
            (height, width),
            Objects(
                torch.tensor(boxes[rows], dtype=torch.float32),
                torch.tensor(example.classes[rows], dtype=torch.int64),
                torch.tensor(outlined, dtype=torch.bool),
                torch.from_numpy(masks),
                torch.tensor(frames[rows], dtype=torch.float32),
            ),
            int(random.integers(2**63)),
        )


def _boxed_mask(example: Example, row: int) -> Array:
    """An object's mask over its box, uint8 (S, S)."""
    try:
        whole = mask_tools.decode(to_rle(example.masks[row], *example.size))
    except ValueError as error:
        raise DataError(f"the mask of an object in {example.path} is wrong: {error}") from error
    image, size = Image.fromarray(whole * np.uint8(255)), np.array([MASK_SIDE, MASK_SIDE])
    return _resample(image, example.boxes[row], size, Image.Resampling.BILINEAR)


def _resample(image: Image.Image, window: Array, size: Array, method: Image.Resampling) -> Array:
    """A window, in xyxy shares of an image's sides, at a width and height."""
    box = window * np.tile(image.size, 2)
    return np.asarray(image.resize(tuple(size.tolist()), method, tuple(box.tolist())))
