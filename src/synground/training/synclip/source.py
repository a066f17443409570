"""A photo's part in a step: what is drawn for it, its cached outputs, and pixels for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from synground.arrays import Array
from synground.photos import views
from synground.photos.reading import read_photo
from synground.training.synclip import regions
from synground.training.synclip.cache import Output, OutputCache
from synground.training.synclip.photos import LinkedPhoto, LinkedPhotos
from synground.training.synclip.settings import SynclipSettings
from synground.training.synclip.texts import Texts
from synground.training.trainer import Source

BICUBIC = Image.Resampling.BICUBIC
MIN_SIDE = 1024  # larger photos are decoded reduced


@dataclass(frozen=True)
class Sizes:
    """In pixels: the tower's patches, its crops, and the VFM's patches."""

    patch: int
    crop: int
    vfm_patch: int


@dataclass
class Item:
    """One photo, with P regions and N classes that frozen outputs cover, of which some are drawn.

    Attributes:
        number: Its place in the set.
        path: Its file.
        pixels: The student's input, uint8 (H, W, 3).
        boxes: The drawn regions, as xyxy shares of that input, (R, 4).
        drawn_regions: Their places among the P, (R,).
        classes: Rows of `Texts`, (N,).
        drawn_classes: Places among the N, (n,).
        variants: For each output that the run needs, what it depends on within the photo.
        outputs: Those that were cached, in float16: "crops" (P, D), the teacher's "maps" (N, M),
            the "start" of the trained blocks (T, C), and the "vfm" tokens (M, C).
        crops: uint8 (P, S, S, 3), unless their output was cached.
        vfm_pixels: The VFM's input, likewise.
    """

    number: int
    path: Path
    pixels: Array
    boxes: Array
    drawn_regions: Array
    classes: Array
    drawn_classes: Array
    variants: dict[Output, str]
    outputs: dict[Output, Array]
    crops: Array | None
    vfm_pixels: Array | None


class SynclipSource(Source[Item]):
    """Loads items. Whether their outputs are cached changes nothing that is drawn."""

    def __init__(
        self,
        photos: LinkedPhotos,
        texts: Texts,
        settings: SynclipSettings,
        sizes: Sizes,
        outputs: Sequence[Output],
        cache: OutputCache,
    ) -> None:
        self._photos, self._texts, self._settings = photos, texts, settings
        self._sizes, self._outputs, self._cache = sizes, outputs, cache

    def __len__(self) -> int:
        return len(self._photos)

    def load(self, number: int, random: np.random.Generator) -> Item:
        photo, settings = self._photos[number], self._settings
        image = read_photo(photo.path, min_side=MIN_SIDE).image
        view = self._view(image)
        boxes, drawn = self._regions(number, photo, random)
        classes = self._texts.rows(photo.names)
        windows = regions.enlarged(boxes, settings.enlarge)
        within = {
            "crops": windows.tobytes().hex(),
            "maps": repr([self._texts.enriched[row] for row in classes]),
        }
        variants = {kind: within.get(kind, "") for kind in self._outputs}
        found = {k: self._cache.read(k, number, photo.path, v) for k, v in variants.items()}
        lacking = {kind for kind, value in found.items() if value is None}
        return Item(
            number,
            photo.path,
            view.pixels,
            (boxes[drawn] * (view.extent * 2)).astype(np.float32),
            drawn,
            classes,
            random.permutation(len(classes))[: settings.max_names],
            variants,
            {kind: value for kind, value in found.items() if value is not None},
            np.stack([self._crop(image, w) for w in windows]) if "crops" in lacking else None,
            self._vfm_view(image, view) if "vfm" in lacking else None,
        )

    def _regions(
        self, number: int, photo: LinkedPhoto, random: np.random.Generator
    ) -> tuple[Array, Array]:
        """The regions to crop (P, 4), and the places of those that this step uses (R,)."""
        settings = self._settings
        if not settings.redraw:
            random = np.random.default_rng([settings.schedule.seed, number])
        if settings.regions == "grid":
            boxes = regions.grid_cells(random)
        else:
            boxes = regions.usable_boxes(photo.boxes, photo.size, settings.min_share)
        drawn = np.sort(random.permutation(len(boxes))[: settings.max_regions])
        if settings.redraw and settings.regions == "boxes" and self._cache.keeps("crops", number):
            return boxes, drawn  # later epochs will draw the others
        return boxes[drawn], np.arange(len(drawn))

    def _view(self, image: Image.Image) -> views.View:
        settings, patch = self._settings, self._sizes.patch
        if settings.patches:
            return views.proportional_view(image, settings.patches, patch)
        return views.padded_view(image, max(1, round(settings.side / patch)) * patch)

    def _vfm_view(self, image: Image.Image, view: views.View) -> Array:
        """The same grid of patches as the student's."""
        sizes = self._sizes
        height, width = (side // sizes.patch * sizes.vfm_patch for side in view.pixels.shape[:2])
        if self._settings.patches:
            return np.asarray(image.resize((width, height), BICUBIC))
        return views.padded_view(image, width).pixels

    def _crop(self, image: Image.Image, window: Array) -> Array:
        side, corners = self._sizes.crop, window * (image.size * 2)
        lengths = corners[2:] - corners[:2]
        size = (side, side) if self._settings.patches else side * lengths / lengths.max()
        width, height = (max(1, round(length)) for length in size)
        crop = image.resize((width, height), BICUBIC, tuple(corners.tolist()))
        left, top = (side - width) // 2, (side - height) // 2
        border = (left, top, side - width - left, side - height - top)
        return np.asarray(ImageOps.expand(crop, border))
