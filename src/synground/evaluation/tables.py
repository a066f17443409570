"""An evaluation as rows of text, for the terminal and the report alike."""

from typing import NamedTuple

from synground.evaluation.bootstrap import LEVEL
from synground.evaluation.result import Evaluation

INTERVAL = f"{LEVEL}% interval"


class Table(NamedTuple):
    """The first `text_columns` columns hold words, and the rest numbers."""

    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1


def figure_table(result: Evaluation) -> Table:
    """The protocol's figures, for boxes and masks."""
    kinds = {name: kind for name, kind in (("box", result.box), ("mask", result.mask)) if kind}
    rows = [
        [name, *(text for k in kinds.values() for text in (str(k[name]), k[name].interval))]
        for name in result.box
    ]
    return Table(["", *(text for name in kinds for text in (name, INTERVAL))], rows)


def threshold_line(result: Evaluation) -> str:
    """Precision, recall and F1 as a sentence."""
    rates = ", ".join(f"{name} {rate}" for name, rate in result.mistakes.rates().items())
    return f"At threshold {result.mistakes.threshold:.3g} and IoU 0.5: {rates}."


def wording_tables(result: Evaluation) -> dict[str, Table]:
    """A table for each group of classes that differs from "all", under its heading."""
    header = ["", "classes", "names AP50", "AP50", "loss %", INTERVAL, "same boxes %"]
    tables = {}
    for group, substitution in result.wordings.items():
        if group == "all" or substitution != result.wordings["all"]:
            heading = "Held-out wordings" if group == "held-out" else f"Wordings of {group} classes"
            rows = [
                [
                    name,
                    *map(
                        str,
                        (c.classes, c.names_ap50, c.ap50, c.loss, c.loss.interval, c.same_boxes),
                    ),
                ]
                for name, c in substitution.rows()
            ]
            tables[heading] = Table(header, rows)
    return tables


def class_table(result: Evaluation) -> Table:
    """A row for each class with objects, with its AP50 under each column of wordings."""
    columns = list(dict.fromkeys(title for row in result.classes for title in row.wordings))
    header = ["class", "group", "in training", "objects", "AP", "AP50", INTERVAL]
    header += [*(["mask AP"] if result.mask else []), *columns]
    rows = [
        [
            row.name,
            row.group,
            result.audit.classes[row.name].status,
            *map(str, (row.objects, row.box["AP"], row.box["AP50"], row.box["AP50"].interval)),
            *([str(row.mask["AP"])] if row.mask else []),
            *(str(row.wordings[title].ap50) if title in row.wordings else "" for title in columns),
        ]
        for row in result.classes
        if row.objects
    ]
    if result.protocol.novel:
        return Table(header, rows, 3)
    header, *rows = ([name, *rest] for name, _, *rest in (header, *rows))
    return Table(header, rows, 2)


def weakest_wordings(result: Evaluation, count: int = 20) -> Table:
    """The single wordings that lose the most AP50."""
    drops = [
        (drop, [row.name, title, entry.wording, str(row.box["AP50"]), str(entry.ap50)])
        for row in result.classes
        for title, entry in row.wordings.items()
        if (drop := (row.box["AP50"].value or 0) - (entry.ap50.value or 0)) > 0
    ]
    rows = [cells for _, cells in sorted(drops, reverse=True)[:count]]
    return Table(["class", "column", "wording", "name AP50", "AP50"], rows, 3)
