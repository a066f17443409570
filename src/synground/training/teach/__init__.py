"""`train`: teach the model a user's own classes."""

from synground.training.teach.run import Training, train

__all__ = ["Training", "train"]
