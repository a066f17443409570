"""The published recipes and ours. docs/synclip.md sets them side by side."""

from dataclasses import replace
from typing import Any

from synground.errors import TrainingError
from synground.training.settings import Schedule
from synground.training.synclip.settings import SynclipSettings

_PAPER = SynclipSettings()
_RELEASE = replace(
    _PAPER,
    schedule=replace(_PAPER.schedule, batch_size=16, learning_rate=1e-5),
    last_block="csa-release",
    variant="release",
    semantic_weight=0.1,
    alpha=0.3,
)
_NO_MODULES = replace(_RELEASE, ssa=False, sar=False)
_GRID = replace(_NO_MODULES, regions="grid", enlarge=1)
_CLIPSELF = replace(_GRID, last_block="value", context_weight=0, side=1024)
_LARGE: dict[str, Any] = {
    "tower": "eva02-l",
    "content_weight": 2,
    "context_weight": 0.05,
    "student_share": 0.95,
}

PRESETS = {
    "cpu": SynclipSettings(
        tower="siglip2",
        vfm="facebook/dinov2-small",
        schedule=Schedule(epochs=2, batch_size=4, learning_rate=1e-3, warmup_steps=10, clip_norm=1),
        last_block="ordinary",
        trained_blocks=1,
        rank=16,
        student_share=0.5,
        patches=280,
        min_share=0.01,  # the teacher names smaller crops far worse than the student does
        max_regions=3,
        redraw=False,
        enlarge=1.2,
        pooling="coverage",
        context_weight=0.01,
        semantic_weight=1,
    ),
    "paper": _PAPER,
    "paper-l": replace(_PAPER, **_LARGE),
    "release": _RELEASE,
    "release-l": replace(_RELEASE, **_LARGE),
    "declip": replace(_GRID, last_block="qq", vfm="facebook/dinov2-base", context_weight=0.1),
    "declip-l": replace(_NO_MODULES, **_LARGE),
    "clipself": _CLIPSELF,
    "clipself-l": replace(_CLIPSELF, tower="eva02-l", side=896, student_share=0.95),
}


def preset(name: str) -> SynclipSettings:
    """One of `PRESETS`."""
    if name not in PRESETS:
        raise TrainingError(f"the preset must be one of {', '.join(PRESETS)}, not {name!r}")
    return PRESETS[name]
