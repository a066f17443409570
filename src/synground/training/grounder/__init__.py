"""Training the OV-VG network that answers sentences on our own towers."""

from synground.training.grounder.run import SCHEDULE, train_grounder

__all__ = ["SCHEDULE", "train_grounder"]
