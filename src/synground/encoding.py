"""Photos to scenes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from synground.arrays import Array, unit
from synground.photos import views
from synground.photos.colours import colour_shares
from synground.photos.reading import Photo, PhotoSource, read_photo
from synground.runtime.base import Network
from synground.runtime.prepared import Prepared
from synground.scene import Evidence, Scene, contrast


@dataclass(frozen=True)
class Detail:
    """How closely a photo is looked at. docs/benchmarks.md has the accuracy and time of each.

    Attributes:
        max_stretch: How far the short side is stretched to use more of the proposer's patches.
        namer_patches: The size of the namer's input; 0 leaves the namer out.
        zoom: Also look at the photo's two halves, which finds more small objects.
    """

    max_stretch: float
    namer_patches: int
    zoom: bool = False


DETAILS = {
    "fast": Detail(max_stretch=1.17, namer_patches=0),
    "default": Detail(max_stretch=1.8, namer_patches=280),
    "detailed": Detail(max_stretch=1.8, namer_patches=280, zoom=True),
}
DENSE_PATCHES = 600
HALF_SHARE = 0.6
CUT_MARGIN = 0.02  # a box this near a half's inner edge, as a share of its side, was cut by it
MIN_CONTRAST = 4  # grey levels; a flatter photo is blank
MIN_COLOUR_SHARE = 0.01


@dataclass(frozen=True)
class Look:
    """A window of a photo, resized for each tower."""

    window: views.Window
    proposer: views.View
    namer: views.View | None


@dataclass(frozen=True)
class Inputs:
    """A decoded photo and the looks to take at it."""

    photo: Photo
    looks: list[Look]


@dataclass(frozen=True)
class Sighting:
    """What one look gave: boxes as shares of its window, (R, 4), and each tower's evidence."""

    boxes: Array
    proposer: Evidence
    namer: Evidence | None


class SceneEncoder:
    """Reads photos, which any thread may do, and runs the image towers on batches of them."""

    def __init__(self, parts: Prepared, detail: Detail, weights: str) -> None:
        self._parts = parts
        self._detail = detail
        self.weights = weights

    def read(self, source: PhotoSource) -> Inputs:
        """Decode and resize one photo."""
        zoom, side = self._detail.zoom, self._parts.shapes.proposer_side
        photo = read_photo(source, min_side=round(side / HALF_SHARE) if zoom else side)
        size = photo.image.size
        windows = [(0, 0, *size), *(views.halves(size, HALF_SHARE) if zoom else [])]
        return Inputs(photo, [self._look(photo, window) for window in windows])

    def _look(self, photo: Photo, window: views.Window) -> Look:
        shapes, detail, image = self._parts.shapes, self._detail, photo.image.crop(window)
        side = shapes.proposer_side
        if shapes.proposer_pads:
            proposer = views.padded_view(image, side)
        else:
            proposer = views.stretched_view(image, side, shapes.proposer_patch, detail.max_stretch)
        if not detail.namer_patches:
            return Look(window, proposer, None)
        namer = views.proportional_view(image, detail.namer_patches, shapes.namer_patch)
        return Look(window, proposer, namer)

    def encode(self, batch: Sequence[Inputs]) -> list[Scene]:
        """Encode photos, each independently of the others."""
        sightings = iter(self._sight([look for item in batch for look in item.looks]))
        return [self._scene(item, list(islice(sightings, len(item.looks)))) for item in batch]

    def patch_vectors(self, photo: PhotoSource) -> Array:
        """The namer's unit vector for each patch of a photo, (rows, columns, Dn)."""
        shapes = self._parts.shapes
        image = read_photo(photo, min_side=shapes.proposer_side).image
        pixels = views.proportional_view(image, DENSE_PATCHES, shapes.namer_patch).pixels
        rows, columns = (side // shapes.namer_patch for side in pixels.shape[:2])
        corners = np.indices((rows, columns))[::-1].reshape(2, -1).T
        cells = (np.hstack([corners, corners + 1]) / ((columns, rows) * 2)).astype(np.float32)
        ((vectors, _),) = self._run("namer_image", [(pixels, cells)])
        return unit(vectors).reshape(rows, columns, -1)

    def _sight(self, looks: list[Look]) -> list[Sighting]:
        shares, proposers = [], []
        outputs = self._run("proposer_image", [(look.proposer.pixels,) for look in looks])
        for look, (boxes, joined, bank) in zip(looks, outputs, strict=True):
            shares.append((boxes / np.array(look.proposer.extent * 2, np.float32)).clip(0, 1))
            proposers.append(Evidence(joined[:, :-1], joined[:, -1], bank))
        jobs = [
            (look.namer.pixels, boxes)
            for look, boxes in zip(looks, shares, strict=True)
            if look.namer
        ]
        namers = [
            Evidence(vectors, np.zeros_like(bank), bank)
            for vectors, bank in self._run("namer_image", jobs)
        ]
        return [Sighting(*parts) for parts in zip_longest(shares, proposers, namers)]

    def _run(self, network: Network, jobs: Sequence[tuple[Array, ...]]) -> list[tuple[Array, ...]]:
        """Run jobs of equal shapes together, and return each one's outputs."""
        groups = defaultdict(list)
        for number, job in enumerate(jobs):
            groups[tuple(part.shape for part in job)].append(number)
        results: dict[int, tuple[Array, ...]] = {}
        for numbers in groups.values():
            inputs = map(np.stack, zip(*(jobs[number] for number in numbers), strict=True))
            outputs = self._parts.runtime.run(network, *inputs)
            results.update(zip(numbers, zip(*outputs, strict=True), strict=True))
        return [results[number] for number in range(len(jobs))]

    def _scene(self, inputs: Inputs, sightings: list[Sighting]) -> Scene:
        photo = inputs.photo
        placed = [
            _place(sighting.boxes, look.window, photo)
            for sighting, look in zip(sightings, inputs.looks, strict=True)
        ]
        boxes, kept = map(np.concatenate, zip(*placed, strict=True))
        kept &= not _is_blank(photo)  # the towers would still see "sky" or "paper"
        namers = [sighting.namer for sighting in sightings if sighting.namer]
        proposer = Evidence.gather([sighting.proposer for sighting in sightings], kept)
        namer = Evidence.gather(namers, kept) if namers else None
        return Scene(
            boxes[kept],
            proposer,
            namer,
            self._colours(photo, boxes[kept], proposer, namer),
            *photo.size,
            photo=photo.path,
            backdrop=photo.image
            if photo.path is None
            else Path(photo.path).expanduser().absolute(),
            weights=self.weights,
        )

    def _colours(
        self, photo: Photo, boxes: Array, proposer: Evidence, namer: Evidence | None
    ) -> Array:
        """Each box's colour logits (R, C), from its pixels and from both towers."""
        router = self._parts.router
        logits = np.log(colour_shares(photo.image, boxes / (photo.size * 2)) + MIN_COLOUR_SHARE)
        logits += contrast(namer, proposer, router.namer_colours, router.proposer_colours).T
        return logits - logits.max(axis=1, keepdims=True)


def _place(shares: Array, window: views.Window, photo: Photo) -> tuple[Array, Array]:
    """Boxes in a window as pixels of the original (R, 4), and which are whole objects (R,)."""
    frame = np.array(window) / (photo.image.size * 2)
    boxes = (np.tile(frame[:2], 2) + shares * np.tile(frame[2:] - frame[:2], 2)).clip(0, 1)
    boxes = (boxes * (photo.size * 2)).astype(np.float32)
    outline = np.array([0, 0, 1, 1])
    cut = ((np.abs(shares - outline) < CUT_MARGIN) & (frame != outline)).any(axis=1)
    sliver = (boxes[:, 2:] - boxes[:, :2] < 1).any(axis=1)  # such as those in the padding
    return boxes, ~cut & ~sliver


def _is_blank(photo: Photo) -> bool:
    return all(np.ptp(band.getextrema()) < MIN_CONTRAST for band in photo.image.split())
