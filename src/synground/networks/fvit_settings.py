"""What it takes to rebuild an F-ViT and to score as it does. Importing this needs no PyTorch."""

from dataclasses import dataclass

from synground.errors import ModelError
from synground.text.prompts import TEMPLATES


@dataclass(frozen=True)
class Scoring:
    """How regions become detections. None of it is used in training.

    Attributes:
        tower_scale: T_v, the inverse temperature of the tower's own opinion of a region.
        base_share: γ, the tower's share in the score of a class that the head was trained on.
        novel_share: Its share for any other class.
        min_score: The lowest score kept.
        max_iou: A box that overlaps a better one of its class by more than this is dropped.
        max_boxes: In a photo.
    """

    tower_scale: float
    base_share: float
    novel_share: float
    min_score: float
    max_iou: float
    max_boxes: int


@dataclass(frozen=True)
class Design:
    """An F-ViT, apart from its tower.

    Attributes:
        side: Of the square input, in pixels.
        masks: Whether it has a mask head.
        scoring: How regions become detections.
        channels: Of the pyramid and the heads' convolutions.
        proposals: Kept in a photo, of twice as many from each level.
        prompts: A class's text is the mean over the first so many of `TEMPLATES`.
    """

    side: int
    masks: bool
    scoring: Scoring
    channels: int = 256
    proposals: int = 1000
    prompts: int = len(TEMPLATES)

    def __post_init__(self) -> None:
        for name in ("side", "channels", "proposals", "prompts"):
            if getattr(self, name) < 1:
                raise ModelError(f"{name} must be at least 1, not {getattr(self, name)}")
        if self.prompts > len(TEMPLATES):
            raise ModelError(f"there are {len(TEMPLATES)} prompts, not {self.prompts}")
