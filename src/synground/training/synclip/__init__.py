"""SynCLIP pretraining (arXiv 2607.11008), with its baselines CLIPSelf and DeCLIP."""

from synground.training.synclip.presets import PRESETS, preset
from synground.training.synclip.run import SynclipResult, train_synclip
from synground.training.synclip.settings import SynclipSettings

__all__ = ["PRESETS", "SynclipResult", "SynclipSettings", "preset", "train_synclip"]
