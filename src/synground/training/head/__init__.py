"""Training the default model's region head, from labels and from frozen teachers."""

from synground.training.head.run import train_head

__all__ = ["train_head"]
