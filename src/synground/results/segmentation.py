"""What `segment` returns: a label for each pixel."""

from dataclasses import dataclass

from synground.arrays import Array


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """A photo divided among Q labels and "none of these"."""

    labels: tuple[str, ...]
    chances: Array
