"""OV-VG's two settings, as its paper has them. Importing this needs no PyTorch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from synground.runtime.checkpoints import CLIP_RESNET, DEFAULT_DINO
from synground.training.settings import Schedule


@dataclass(frozen=True)
class Preset:
    """All that decides a trained Grounding DINO, apart from its sentences.

    Attributes:
        model: What `load` takes for Grounding DINO; with `on_clip`, an open_clip ResNet.
        on_clip: Whether all but CLIP's two towers starts from random weights.
        schedule: The optimiser's settings.
        lgfa: Language-guided feature attention.
        tiqs: Text-image query selection.
        side: Of the square input, in pixels.
        tower_rate: The image and text backbones' share of the learning rate.
        sizes: With `on_clip`, changes to `GroundingDinoConfig`'s defaults.
    """

    model: str
    on_clip: bool
    schedule: Schedule
    lgfa: bool = True
    tiqs: bool = True
    side: int = 640
    tower_rate: float = 0.1
    sizes: Mapping[str, Any] = field(default_factory=dict)

    def changed(self, **changes: Any) -> Self:
        """A copy with other values for its own fields or its schedule's."""
        steps = {f.name: changes.pop(f.name) for f in fields(Schedule) if f.name in changes}
        return replace(self, schedule=replace(self.schedule, **steps), **changes)


_SCHEDULE = Schedule(10, 16, 1e-4, weight_decay=1e-5, drops=(), clip_norm=0.1)
PRESETS = {
    "pretrained": Preset(DEFAULT_DINO, False, replace(_SCHEDULE, epochs=1)),
    "leak-free": Preset(CLIP_RESNET, True, _SCHEDULE),
}
