"""What the writers share."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synground.arrays import Array
from synground.labelling.objects import Labels, Object
from synground.results.outlines import with_hole


class Entry(NamedTuple):
    """A labelled photo: its file's name in the set, its path in the user's folder, its labels."""

    name: str
    source: str
    labels: Labels


class Format(NamedTuple):
    """A format's writer and layout.

    Attributes:
        write: Takes the set's folder, the photos, the class names and whether there are polygons.
        photos: The subfolder for the photos.
        files: What `write` makes in the set's folder.
        only_jpeg: Whether its consumers look only for `.jpg`.
    """

    write: Callable[[Path, Iterable[Entry], Sequence[str], bool], None]
    photos: str
    files: tuple[str, ...]
    only_jpeg: bool = False


def json_list(items: Iterable[object]) -> Iterator[str]:
    """The pieces of a JSON list with an item on each line. It is ASCII, for any reader's locale."""
    yield "["
    for number, item in enumerate(items):
        yield f"{',' * bool(number)}\n{json.dumps(item)}"
    yield "\n]"


def one_polygon(one: Object, labels: Labels) -> Array:
    """An object's pieces joined by cuts of no width, as shares of the photo (K, 2)."""
    ring = reduce(with_hole, (np.reshape(piece, (-1, 2)) for piece in one.polygons))
    return ring / (labels.width, labels.height)
