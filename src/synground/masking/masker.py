"""The masks of boxes in a scene."""

import os
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from synground.arrays import Array
from synground.photos.reading import read_photo
from synground.photos.views import pixel_window
from synground.results.found import Found
from synground.results.masks import Mask, Masks
from synground.runtime.checkpoints import DEFAULT_SAM, SAM, locate
from synground.scene import Scene


class Masker:
    """Opens SAM when it is first needed. The arguments are those of `load`."""

    def __init__(
        self,
        sam: str | os.PathLike[str] | None = None,
        device: str | None = None,
        precision: str | None = None,
        threads: int | None = None,
    ) -> None:
        self._source, self._threads = sam or DEFAULT_SAM, threads

    @cached_property
    def _sam(self) -> Any:
        import transformers

        from synground.networks.pretrained import load_pretrained

        return load_pretrained(transformers.Sam2Model, locate(self._source, SAM)).eval()

    def added(self, scene: Scene, found: Found) -> Found:
        """A scene's result, with its masks."""
        return replace(found, masks=self.masks(scene, found.boxes))

    def of_boxes(self, photo: Any, boxes: Any) -> Masks:
        """As `Model.masks`."""
        if not isinstance(photo, Scene):
            photo = Scene.of(read_photo(photo, min_side=1024), "")
        return self.masks(photo, np.reshape(boxes, (-1, 4)))

    def masks(self, scene: Scene, boxes: Array) -> Masks:
        """The masks of xyxy pixels (N, 4)."""
        import torch

        from synground.networks.sam import SamImage

        size, parts = (scene.width, scene.height), []
        if len(boxes):
            image = read_photo(scene.backdrop, min_side=1024).image.resize((1024, 1024))
            with torch.inference_mode():
                seen = SamImage(self._sam)(torch.tensor(np.asarray(image))[None])
                for box in np.divide(boxes, size * 2, dtype=np.float32):
                    prompt = torch.tensor(box * 1024)[None, None]
                    out = self._sam(
                        image_embeddings=seen, input_boxes=prompt, multimask_output=False
                    )
                    logits, frame = out.pred_masks[0, 0, 0].numpy(), np.array([0, 0, *size])
                    parts.append(Mask.from_logits(logits, frame, pixel_window(box, size)))
        return Masks(parts, *size)
