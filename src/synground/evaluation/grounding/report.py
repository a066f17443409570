"""A grounding test as a web page and as a spreadsheet."""

from collections.abc import Sequence

import numpy as np

from synground.evaluation.failures import FALSE, MAX_SIDE, MISSED, Failure, draw_picture
from synground.evaluation.grounding import tables
from synground.evaluation.grounding.failures import Miss
from synground.evaluation.grounding.result import Grounding
from synground.evaluation.plots import ranked_plot
from synground.evaluation.report import render, to_csv
from synground.photos.reading import read_photo

PICTURES = 4  # of each kind of failure


def html_report(result: Grounding) -> str:
    """The figures, and pictures of each kind of failure."""
    name = result.leading
    bars = [(f"{title} ({row.cases})", row.figures[name]) for title, row in result.classes.items()]
    title = f"{name} (%), with the number of {result.unit} after each name"
    return render(
        "grounding/report.html",
        result=result,
        tables=tables,
        galleries={kind: _gallery(misses) for kind, misses in result.failures.items()},
        class_plot=ranked_plot(bars, title) if bars else None,
    )


def class_csv(result: Grounding) -> str:
    """A row for each class."""
    records, mark = [], {"test": "generated"} if result.generated else {}
    for name, row in result.classes.items():
        record: dict[str, object] = {"class": name, "group": result.roles[name]}
        record |= {"in training": result.audit.classes[name].status, result.unit: row.cases}
        for metric, estimate in row.figures.items():
            record |= estimate.cells(metric)
        records.append(record | mark)
    return to_csv(records)


def _gallery(misses: Sequence[Miss]) -> list[Failure]:
    """The first few, one a photo."""
    by_photo = {miss.photo: miss for miss in reversed(misses)}
    photos = list(dict.fromkeys(miss.photo for miss in misses))[:PICTURES]
    return [_draw(by_photo[photo]) for photo in photos]


def _draw(miss: Miss) -> Failure:
    rows = [(box, "target", None, MISSED) for box in miss.targets]
    answer = [(miss.box, "answer", miss.score, FALSE)] if miss.box else []
    boxes, labels, scores, colours = map(np.array, zip(*answer, *rows, strict=True))
    photo = read_photo(miss.photo, min_side=MAX_SIDE)
    words = f"“{miss.phrase}”" + (f" in “{miss.text}”" if miss.text != miss.phrase else "")
    caption = f"{words} ({miss.photo.name}, IoU {miss.iou:.2f})"
    return Failure(draw_picture(photo, boxes, labels, scores, colours), caption)
