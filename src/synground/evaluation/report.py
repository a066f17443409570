"""An evaluation as a web page and as a spreadsheet. Users' words stay text in both."""

import csv
import io
from base64 import b64encode
from collections.abc import Mapping, Sequence

import jinja2
from PIL import Image

from synground.evaluation import failures, plots, tables
from synground.evaluation.result import Evaluation
from synground.evaluation.substitution import SAME_IOU

FORMULA_SIGNS = ("=", "+", "-", "@")


def html_report(result: Evaluation) -> str:
    """A detection test's page."""
    return render(
        "report.html",
        result=result,
        tables=tables,
        plots=plots,
        failures=failures,
        same_iou=SAME_IOU,
    )


def render(template: str, **values: object) -> str:
    """One page that needs no other file, script or network."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("synground.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"svg": lambda chart: _data_url(chart, "svg+xml"), "jpeg": _jpeg_url}
    return environment.get_template(template).render(values)


def _jpeg_url(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=85)
    return _data_url(file.getvalue(), "jpeg")


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def class_csv(result: Evaluation) -> str:
    """A row for each class."""
    records = []
    for row in result.classes:
        record: dict[str, object] = {"id": row.id, "class": row.name, "group": row.group}
        record |= {"in training": result.audit.classes[row.name].status, "objects": row.objects}
        for kind, figures in (("box", row.box), ("mask", row.mask)):
            for name, estimate in figures.items():
                record |= estimate.cells(f"{kind} {name}")
        for title, entry in row.wordings.items():
            record[f"wording: {title}"] = entry.wording
            record[f"in training: {title}"] = result.audit.wordings[entry.wording].status
            record[f"AP50: {title}"] = entry.ap50.value
        records.append(record)
    return to_csv(records)


def to_csv(records: Sequence[Mapping[str, object]]) -> str:
    """Rows by heading, with a byte order mark so that spreadsheets read them as UTF-8."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for record in records for key in record)))
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in records)
    return "\ufeff" + text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(FORMULA_SIGNS):
        return f"'{value}"
    return round(value, 2) if isinstance(value, float) else value
