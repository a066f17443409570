"""`train`: teach the model a user's own classes."""

from synground.training.teach.run import CURVES_FILE, Training, train

__all__ = ["CURVES_FILE", "Training", "train"]
