"""A second, closer look at the places where a tiny thing may be."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from synground.arrays import Array
from synground.boxes import box_area
from synground.encoding import SceneEncoder, place
from synground.grounding.ranking import Ranking
from synground.grounding.relations import centres, sides, within
from synground.photos.reading import read_photo
from synground.photos.views import pixel_window
from synground.scene import Candidates, Evidence, Opinion, TowerScene

TINY = 0.004  # of the photo's area
LEAST_FIT = 0.1
MAX_WINDOWS = 2
SPAN = 0.33  # a window's side, as a share of the photo's long side


def likely_windows(scene: TowerScene, ranking: Ranking) -> Array:
    """Where to look again, as xyxy shares (W, 4); nowhere unless the best answer is tiny."""
    areas, windows = box_area(ranking.boxes), np.zeros((0, 4), np.float32)
    if not len(areas) or areas[0] > TINY or ranking.fits[0] < LEAST_FIT:
        return windows
    size = np.minimum(
        SPAN * max(scene.width, scene.height) / np.array([scene.width, scene.height]), 1
    )
    for box in ranking.boxes[(areas <= 2 * TINY) & (ranking.shares >= 0.3), None]:
        if (
            len(windows) < MAX_WINDOWS
            and (sides(box) < size).all()
            and (within(box, windows) < 1).all()
        ):
            start = (centres(box) - size / 2).clip(0, 1 - size)
            windows = np.vstack([windows, np.hstack([start, start + size])])
    return windows


def with_closer_looks(scene: TowerScene, windows: Array, encoder: SceneEncoder) -> TowerScene:
    """The scene with the candidates of some windows added. It is unchanged if its file has."""
    if not scene.is_current():
        return scene
    image = read_photo(scene.backdrop, min_side=round(encoder.side / SPAN)).image
    frames = [pixel_window(window, image.size) for window in windows]
    looks = encoder.encode([encoder.read(image.crop(frame)) for frame in frames])
    parts, colours = [scene.candidates], [scene.colours]
    for frame, look in zip(frames, looks, strict=True):
        shares = np.array(frame) / (image.size * 2)
        placed = [
            place(boxes, shares, (scene.width, scene.height))
            for boxes in look.candidates.box_sets()
        ]
        whole = placed[0][1]
        parts.append(_taken(look.candidates, [boxes for boxes, _ in placed], whole))
        colours.append(look.colours[whole])
    return replace(scene, candidates=_joined(parts), colours=np.concatenate(colours))


def _taken(candidates: Candidates, box_sets: Sequence[Array], kept: Array) -> Candidates:
    """Some candidates, with other boxes in place of their `box_sets`."""

    def evidence(own: Evidence) -> Evidence:
        return Evidence(own.vectors[kept], own.offsets[kept], own.bank[kept])

    def opinion(own: Opinion | None, boxes: Array) -> Opinion | None:
        return own and Opinion(
            boxes[kept], own.chances[:, kept], own.overlaps[kept[: len(own.overlaps)]]
        )

    return Candidates(
        box_sets[0][kept],
        evidence(candidates.proposer),
        candidates.namer and evidence(candidates.namer),
        None if candidates.quality is None else candidates.quality[kept],
        opinion(candidates.expert, box_sets[1]),
        opinion(candidates.taught, box_sets[2]),
    )


def _joined(parts: Sequence[Candidates]) -> Candidates:
    def join(values: Sequence[Any], name: str = "") -> Any:
        if values[0] is None:
            return None
        if isinstance(values[0], np.ndarray):
            return np.concatenate(values, axis=int(name == "chances"))
        return type(values[0])(
            **{n: join([vars(v)[n] for v in values], n) for n in vars(values[0])}
        )

    return join(parts)
