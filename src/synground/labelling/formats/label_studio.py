"""Label Studio's tasks, with the labels as predictions, and the project's labelling config."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from synground.datasets.label_studio import TASKS_FILE
from synground.files import write_text
from synground.labelling.formats.base import Entry, json_list, one_polygon
from synground.labelling.objects import Labels, Object
from synground.results.drawing import colour

CONFIG_FILE = "config.xml"
FILES = (TASKS_FILE, CONFIG_FILE)
ADDRESS = "/data/local-files/?d=images/"


def write(folder: Path, entries: Iterable[Entry], names: Sequence[str], masks: bool) -> None:
    """Photos are addressed as local files, with the set's folder as the document root."""
    write_text(folder / TASKS_FILE, json_list(_task(entry, names) for entry in entries))
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image", zoom="true", zoomControl="true")
    tool = SubElement(
        view, "PolygonLabels" if masks else "RectangleLabels", name="label", toName="image"
    )
    for number, name in enumerate(names):
        SubElement(tool, "Label", value=name, background=f"#{bytes(colour(number)).hex()}")
    indent(view)
    write_text(folder / CONFIG_FILE, [tostring(view, "unicode"), "\n"])


def _task(entry: Entry, names: Sequence[str]) -> dict[str, Any]:
    """A task's score is its weakest object's, so sorting by it puts doubtful photos first."""
    labels = entry.labels
    prediction = {
        "model_version": "synground",
        "score": min((one.score for one in labels.objects), default=0),
        "result": [_region(n, one, labels, names) for n, one in enumerate(labels.objects, 1)],
    }
    return {"data": {"image": ADDRESS + quote(entry.name)}, "predictions": [prediction]}


def _region(number: int, one: Object, labels: Labels, names: Sequence[str]) -> dict[str, Any]:
    value: dict[str, Any]
    if one.polygons:
        points = (100 * one_polygon(one, labels)).round(4).tolist()
        kind, value = "polygonlabels", {"points": points, "closed": True}
    else:
        first, last = 100 * np.reshape(one.box, (2, 2)) / (labels.width, labels.height)
        x, y, width, height = np.concatenate([first, last - first]).round(4).tolist()
        kind = "rectanglelabels"
        value = {"x": x, "y": y, "width": width, "height": height, "rotation": 0}
    return {
        "id": f"object{number}",
        "type": kind,
        "from_name": "label",
        "to_name": "image",
        "original_width": labels.width,
        "original_height": labels.height,
        "image_rotation": 0,
        "score": one.score,
        "value": value | {kind: [names[one.category]]},
    }
