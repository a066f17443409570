"""A grounding test as rows of text, for the terminal and the report alike."""

from collections.abc import Mapping

from synground.evaluation.bootstrap import Estimate
from synground.evaluation.grounding.result import Grounding
from synground.evaluation.grounding.scores import Figures
from synground.evaluation.tables import INTERVAL, Table


def figure_table(result: Grounding) -> Table:
    """The figures of the whole test."""
    return _estimates(result.figures)


def part_tables(result: Grounding) -> list[Table]:
    """A table for each way to divide the test, except where the set states only one part."""
    return [
        Table([division, *_header(result)], [[name, *_cells(part)] for name, part in parts.items()])
        for division, parts in result.parts.items()
        if len(parts) > 1 or division not in ("group", "split")
    ]


def class_table(result: Grounding) -> Table:
    """A row for each class."""
    rows = [
        [name, result.roles[name], result.audit.classes[name].status, *_cells(part)]
        for name, part in result.classes.items()
    ]
    return Table(["class", "group", "in training", *_header(result)], rows, 3)


def other_tables(result: Grounding) -> dict[str, Table]:
    """The threshold, the model's own phrases and the synonym test, under their headings."""
    tables = {f"At threshold {result.threshold:.3g}": _estimates(result.at_threshold)}
    if result.end_to_end:
        tables["When the model picks the phrases"] = _estimates(result.end_to_end)
    if result.synonyms:
        count = f"{result.synonyms.cases} of {result.cases} {result.unit}"
        heading = f"Synonym test: {result.leading} of the {count} whose head noun was swapped"
        tables[heading] = _estimates(result.synonyms.figures)
    return tables


def failure_table(result: Grounding) -> Table:
    """How many best boxes missed, by kind."""
    rows = [
        [kind, str(len(misses)), f"{100 * len(misses) / result.cases:.1f}"]
        for kind, misses in result.failures.items()
    ]
    return Table(["failure", result.unit, "% of all"], rows)


def _estimates(figures: Mapping[str, Estimate]) -> Table:
    rows = [[name, str(estimate), estimate.interval] for name, estimate in figures.items()]
    return Table(["", "%", INTERVAL], rows)


def _header(result: Grounding) -> list[str]:
    leading, *others = result.figures
    return [result.unit, leading, INTERVAL, *others]


def _cells(part: Figures) -> list[str]:
    leading, *others = part.figures.values()
    return [str(part.cases), str(leading), leading.interval, *map(str, others)]
