"""One COCO file beside `images/`."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from synground.files import write_text
from synground.labelling.formats.base import Entry, json_list

FILE = "annotations.json"


def write(folder: Path, entries: Iterable[Entry], names: Sequence[str], masks: bool) -> None:
    """All ids count from 1, since COCO's evaluator takes 0 for "no match"."""
    categories = [{"id": n, "name": name, "supercategory": ""} for n, name in enumerate(names, 1)]
    ids = count(1)
    with tempfile.TemporaryFile("w+", dir=folder) as images:

        def annotations() -> Iterator[dict[str, Any]]:
            for number, (name, _, labels) in enumerate(entries, 1):
                size = {"width": labels.width, "height": labels.height}
                print(json.dumps({"id": number, "file_name": name, **size}), file=images)
                for one in labels.objects:
                    left, top, right, bottom = one.box
                    width, height = round(right - left, 2), round(bottom - top, 2)
                    yield {
                        "id": next(ids),
                        "image_id": number,
                        "category_id": one.category + 1,
                        "bbox": [left, top, width, height],
                        "area": one.area or round(width * height, 2),
                        "segmentation": one.polygons,
                        "iscrowd": 0,
                        "score": one.score,
                    }

        def pieces() -> Iterator[str]:
            yield '{"info": {"description": "Model-labelled by Synground"}, "licenses": [],\n'
            yield '"categories": '
            yield from json_list(categories)
            yield ',\n"annotations": '
            yield from json_list(annotations())
            images.seek(0)
            yield ',\n"images": '
            yield from json_list(map(json.loads, images))
            yield "}\n"

        write_text(folder / FILE, pieces())
