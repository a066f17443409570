"""F-ViT's settings, as SynCLIP's release has them. Importing this needs no PyTorch."""

from dataclasses import dataclass, fields, replace
from typing import Any

from synground.networks.fvit_settings import Design, Scoring
from synground.training.settings import Schedule


@dataclass(frozen=True)
class Preset:
    """All that decides a detector, apart from its tower and its photos.

    Attributes:
        protocol: Its base classes are trained on: "ov-coco", "ov-lvis", or "coco" for all classes.
        design: The networks, and how they score.
        schedule: The optimiser's settings.
        background_weight: Of background regions in the class loss.
        jitter: A photo's long side is a share of the input's, drawn from this range.
        flip: The chance that it is mirrored.
        anchors: Sampled in a photo for the RPN.
        regions: Sampled in a photo for the other heads.
    """

    protocol: str
    design: Design
    schedule: Schedule
    background_weight: float
    jitter: tuple[float, float] = (0.1, 2.0)
    flip: float = 0.5
    anchors: int = 256
    regions: int = 512

    def changed(self, **changes: Any) -> "Preset":
        """A copy with other values for fields of its design or its schedule.

        Unless they are given, the learning rate follows the batch size, and its drops the epochs.
        """
        design = {f.name: changes.pop(f.name) for f in fields(Design) if f.name in changes}
        old, new = self.schedule, replace(self.schedule, **changes)
        drops = old.drops and tuple(round(epoch * new.epochs / old.epochs) for epoch in old.drops)
        rate = old.learning_rate * (new.batch_size / old.batch_size)
        schedule = replace(replace(old, learning_rate=rate, drops=drops), **changes)
        return replace(self, design=replace(self.design, **design), schedule=schedule)


_SCHEDULE = Schedule(3, 64, 1e-4, weight_decay=0.1, warmup_steps=250, drops=(), clip_norm=1)
_COCO = Preset(
    "ov-coco",
    Design(640, masks=False, scoring=Scoring(75, 0.1, 0.8, 0.01, 0.4, 100)),
    _SCHEDULE,
    background_weight=0.6,
)
_LVIS = Preset(
    "ov-lvis",
    Design(1024, masks=True, scoring=Scoring(90, 0.1, 0.6, 1e-4, 0.5, 300)),
    replace(_SCHEDULE, epochs=48, drops=(32, 44)),
    background_weight=0.9,
)
PRESETS = {
    "ov-coco-b": _COCO,
    "ov-coco-l": _COCO.changed(side=896),
    "ov-lvis-b": _LVIS,
    "ov-lvis-l": _LVIS.changed(side=896),
}
