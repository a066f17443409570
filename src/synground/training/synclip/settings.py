"""What a SynCLIP run does. The defaults are the paper's, and the release's where it is silent."""

import math
from dataclasses import dataclass
from typing import Literal, get_args, get_origin, get_type_hints

from synground.errors import TrainingError
from synground.networks.last_blocks import LastBlock
from synground.training.settings import Schedule

Enriched = Literal["name", "synonyms", "definition", "both"]
Variant = Literal["paper", "release"]


@dataclass(frozen=True, kw_only=True)
class SynclipSettings:
    """Vary these with `dataclasses.replace`.

    Attributes:
        tower: The student and its frozen teacher: anything that `load_tower` takes.
        vfm: A DINOv2's folder or hub id.
        schedule: The optimiser's settings.
        last_block: How student and teacher read photos densely.
        trained_blocks: How many of the last blocks train; None for all.
        rank: Of the updates; None trains the weights themselves.
        student_share: Of the saved weights; the rest are the original's.
        side: Photos are fitted into a square of this many pixels, padded with black.
        patches: If given, photos instead keep their aspect ratio in about this many patches, and
            crops are stretched, not padded.
        base_only: Use the boxes and names of OV-COCO's 48 base classes alone.
        regions: The labelled boxes, or cells of a random grid, which need no labels.
        min_share: A box that covers less of its photo is no region. Its class is still a name.
        max_regions: Of a photo in a step.
        redraw: Whether each epoch draws a photo's regions anew.
        enlarge: A crop's sides over its region's.
        pooling: A 1x1 RoIAlign, or the namer's weighting of patches by their overlap.
        content_weight: Of the loss between regions and the teacher's crops.
        context_weight: Of the loss between the student's and the VFM's patch similarities.
        semantic_weight: Of the loss between maps. The variants need different ones.
        variant: Whose semantic loss, and whose order of synonyms and definition.
        max_names: Of a photo in a step.
        ssa: Whether the teacher reads enriched texts. Without it, it reads bare names; without SAR
            too, there is no semantic loss.
        enriched: What follows the name in those texts.
        sar: Whether the VFM refines the teacher's maps.
        k: The patches of a map that SAR starts from.
        alpha: The VFM's share of a refined map.
    """

    tower: str = "eva02-b"
    vfm: str = "facebook/dinov2-with-registers-large"
    schedule: Schedule = Schedule(epochs=6, batch_size=32, learning_rate=2e-5, warmup_steps=1000)  # noqa: RUF009
    last_block: LastBlock = "csa-paper"
    trained_blocks: int | None = None
    rank: int | None = None
    student_share: float = 0.7

    side: int = 560
    patches: int | None = None
    base_only: bool = False

    regions: Literal["boxes", "grid"] = "boxes"
    min_share: float = 0
    max_regions: int = 20
    redraw: bool = True
    enlarge: float = 1.5
    pooling: Literal["roi-align", "coverage"] = "roi-align"

    content_weight: float = 1
    context_weight: float = 0.25
    semantic_weight: float = 0.05
    variant: Variant = "paper"
    max_names: int = 20
    ssa: bool = True
    enriched: Enriched = "both"
    sar: bool = True
    k: int = 7
    alpha: float = 0.5

    def __post_init__(self) -> None:
        def require(holds: bool, name: str, wanted: str) -> None:
            if not holds:
                raise TrainingError(f"{name} must be {wanted}, not {getattr(self, name)!r}")

        for name, kind in get_type_hints(SynclipSettings).items():
            if get_origin(kind) is Literal:
                choices = get_args(kind)
                require(getattr(self, name) in choices, name, f"one of {', '.join(choices)}")
        for name in "trained_blocks rank side patches max_regions max_names k enlarge".split():
            value = getattr(self, name)
            require(value is None or 1 <= value < math.inf, name, "at least 1")
        for name in ("context_weight", "semantic_weight"):
            require(0 <= getattr(self, name) < math.inf, name, "0 or more")
        require(0 < self.content_weight < math.inf, "content_weight", "above 0")
        for name in ("student_share", "min_share", "alpha"):
            require(0 <= getattr(self, name) <= 1, name, "from 0 to 1")

    @property
    def uses_names(self) -> bool:
        """Whether there is a semantic loss."""
        return self.semantic_weight > 0 and (self.ssa or self.sar)

    @property
    def uses_corpus(self) -> bool:
        """Whether the teacher reads more than names."""
        return self.uses_names and self.ssa and self.enriched != "name"

    @property
    def uses_labels(self) -> bool:
        """Whether the photos need labels."""
        return self.uses_names or self.regions == "boxes"

    @property
    def uses_vfm(self) -> bool:
        """Whether the context loss or SAR is on."""
        return self.context_weight > 0 or (self.uses_names and self.sar)
