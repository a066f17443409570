"""Photos to scenes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from synground.arrays import Array
from synground.boxes import box_iou
from synground.photos.reading import Photo, PhotoSource, read_photo
from synground.photos.views import View, padded_view, proportional_view, stretched_view
from synground.runtime.base import Network, Runtime, Shapes
from synground.scene import Evidence, Scene


@dataclass(frozen=True)
class Detail:
    """How closely a photo is looked at. docs/benchmarks.md has the accuracy and time of each.

    Attributes:
        max_stretch: How far the short side is stretched to use more of the proposer's patches.
        namer_patches: The size of the namer's input; 0 leaves the namer out.
        mirror: Also look at the mirrored photo, and average the two opinions.
    """

    max_stretch: float
    namer_patches: int
    mirror: bool = False


DETAILS = {
    "fast": Detail(max_stretch=1.17, namer_patches=0),
    "default": Detail(max_stretch=1.8, namer_patches=280),
    "detailed": Detail(max_stretch=1.8, namer_patches=280, mirror=True),
}
MIN_CONTRAST = 4  # grey levels; a flatter photo is blank
MIN_MIRROR_IOU = 0.5
UNCONFIRMED_PENALTY = 0.5  # taken off the logits of a box that the mirrored photo lacks


@dataclass(frozen=True)
class Inputs:
    """A photo, decoded and resized for the towers."""

    photo: Photo
    proposer: View
    namer: View | None


class SceneEncoder:
    """Reads photos, which any thread may do, and runs the image towers on batches of them."""

    def __init__(self, runtime: Runtime, shapes: Shapes, detail: Detail, weights: str) -> None:
        self._runtime = runtime
        self._shapes = shapes
        self._detail = detail
        self.weights = weights

    def read(self, source: PhotoSource) -> Inputs:
        """Decode and resize one photo."""
        shapes, detail = self._shapes, self._detail
        photo = read_photo(source, min_side=shapes.proposer_side)
        if shapes.proposer_pads:
            proposer = padded_view(photo.image, shapes.proposer_side)
        else:
            proposer = stretched_view(
                photo.image, shapes.proposer_side, shapes.proposer_patch, detail.max_stretch
            )
        namer = None
        if detail.namer_patches:
            namer = proportional_view(photo.image, detail.namer_patches, shapes.namer_patch)
        return Inputs(photo, proposer, namer)

    def encode(self, batch: Sequence[Inputs]) -> list[Scene]:
        """Encode photos, each independently of the others."""
        proposals = self._propose([item.proposer for item in batch])
        if self._detail.mirror:
            mirrored = self._propose([item.proposer.mirrored() for item in batch])
            proposals = list(map(_average, proposals, mirrored))
        namers: list[Evidence | None] = [None] * len(batch)
        if views := [item.namer for item in batch if item.namer]:
            jobs = [(view.pixels, boxes) for view, (boxes, _) in zip(views, proposals, strict=True)]
            namers = [
                Evidence(vectors, np.zeros_like(bank), bank)
                for vectors, bank in self._run("namer_image", jobs)
            ]
        return [
            self._scene(item.photo, boxes, proposer, namer)
            for item, (boxes, proposer), namer in zip(batch, proposals, namers, strict=True)
        ]

    def _propose(self, views: list[View]) -> list[tuple[Array, Evidence]]:
        """Boxes as shares of each photo's sides, (R, 4), and the proposer's evidence."""
        outputs = self._run("proposer_image", [(view.pixels,) for view in views])
        return [
            (
                (boxes / np.array(view.extent * 2, dtype=np.float32)).clip(0, 1),
                Evidence(vectors[:, :-1], vectors[:, -1], bank),
            )
            for view, (boxes, vectors, bank) in zip(views, outputs, strict=True)
        ]

    def _run(self, network: Network, jobs: Sequence[tuple[Array, ...]]) -> list[tuple[Array, ...]]:
        """Run jobs of equal shapes together, and return each one's outputs."""
        groups = defaultdict(list)
        for number, job in enumerate(jobs):
            groups[tuple(part.shape for part in job)].append(number)
        results: dict[int, tuple[Array, ...]] = {}
        for numbers in groups.values():
            inputs = map(np.stack, zip(*(jobs[number] for number in numbers), strict=True))
            outputs = self._runtime.run(network, *inputs)
            results.update(zip(numbers, zip(*outputs, strict=True), strict=True))
        return [results[number] for number in range(len(jobs))]

    def _scene(
        self, photo: Photo, shares: Array, proposer: Evidence, namer: Evidence | None
    ) -> Scene:
        boxes = shares * np.array(photo.size * 2, dtype=np.float32)
        # Slivers lie in the padding. On a blank photo the towers still see "sky" or "paper".
        real = (boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1) & (not _is_blank(photo))
        return Scene(
            boxes[real],
            proposer[real],
            None if namer is None else namer[real],
            *photo.size,
            photo=photo.path,
            backdrop=photo.image
            if photo.path is None
            else Path(photo.path).expanduser().absolute(),
            weights=self.weights,
        )


def _is_blank(photo: Photo) -> bool:
    return all(np.ptp(band.getextrema()) < MIN_CONTRAST for band in photo.image.split())


def _average(
    plain: tuple[Array, Evidence], mirrored: tuple[Array, Evidence]
) -> tuple[Array, Evidence]:
    """Average each box with its twin in the mirrored photo: the likeliest object overlapping it."""
    (boxes, own), (other_boxes, other) = plain, mirrored
    other_boxes = np.abs(np.array([1, 0, 1, 0], dtype=np.float32) - other_boxes[:, [2, 1, 0, 3]])
    overlap = box_iou(boxes, other_boxes)
    fitness = np.where(overlap > MIN_MIRROR_IOU, overlap * np.exp(other.bank.clip(-30, 0) / 2), 0)
    twin, paired = fitness.argmax(axis=1), fitness.any(axis=1)

    def mean(mine: Array, theirs: Array, penalty: float = 0) -> Array:
        result = mine - penalty
        result[paired] = (mine[paired] + theirs[twin[paired]]) / 2
        return result

    return mean(boxes, other_boxes), Evidence(
        mean(own.vectors, other.vectors),
        mean(own.offsets, other.offsets, UNCONFIRMED_PENALTY),
        mean(own.bank, other.bank, UNCONFIRMED_PENALTY),
    )
