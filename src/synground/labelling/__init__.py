"""Turn a folder of photos and a list of names into a labelled set."""

from synground.labelling.classes import read_queries
from synground.labelling.run import Labelling, label

__all__ = ["Labelling", "label", "read_queries"]
