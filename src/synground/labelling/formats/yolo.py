"""Ultralytics' layout: `data.yaml`, and a text file in `labels/` for each photo in `images/`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import yaml

from synground.files import write_text
from synground.labelling.formats.base import Entry, one_polygon
from synground.labelling.objects import Labels, Object


def write(folder: Path, entries: Iterable[Entry], names: Sequence[str], masks: bool) -> None:
    """A photo without objects gets an empty file. With no `path`, the set can be moved."""
    for name, _, labels in entries:
        rows = (_row(one, labels) for one in labels.objects)
        write_text(folder / "labels" / f"{Path(name).stem}.txt", rows)
    settings = {"train": "images", "val": "images", "nc": len(names), "names": list(names)}
    text = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False)
    write_text(
        folder / "data.yaml", ["# Not split: `train` and `val` are the same photos.\n", text]
    )


def _row(one: Object, labels: Labels) -> str:
    if one.polygons:
        shares = one_polygon(one, labels).ravel()
    else:
        first, last = np.reshape(one.box, (2, 2)) / (labels.width, labels.height)
        shares = np.concatenate([(first + last) / 2, last - first])
    return f"{one.category} {' '.join(f'{share:.6f}' for share in shares)}\n"
