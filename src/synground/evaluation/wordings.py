"""Other words for a set's classes, in named columns."""

import csv
import io
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from synground.datasets import Dataset
from synground.errors import DataError, QueryError
from synground.files import read_text
from synground.text.prompts import plain_name
from synground.text.queries import check_queries

Wordings = Mapping[str, Mapping[str, str]]  # column, then class name, then wording


def read_wordings(path: str | os.PathLike[str]) -> dict[str, dict[str, str]]:
    """Read a TSV or CSV file whose header is `class` and a name for each column of wordings."""
    file = Path(path).expanduser()
    text = read_text(file)
    # The header's first word is known, so the sign after it is the separator.
    separator = text.lstrip().lower().removeprefix('"').removeprefix("class").lstrip('" ')[:1]
    if not text.lstrip().lstrip('"').lower().startswith("class") or separator not in [*"\t,;"]:
        raise DataError(f"{file} must start with a header: `class`, then a name for each column")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise DataError(
            f"{file}, line {reader.line_num}: a quote is misplaced ({error})"
        ) from error
    (_, (_, *header)), *rows = [(line, cells) for line, cells in rows if any(cells)]
    columns: dict[str, dict[str, str]] = {name: {} for name in header if name}
    if len(columns) < sum(map(bool, header)):
        raise DataError(f"{file}: two columns have the same name")
    lines: dict[str, int] = {}
    for line, (name, *cells) in rows:
        if lines.setdefault(name, line) != line:
            raise DataError(f"{file}, line {line}: {name!r} is also on line {lines[name]}")
        for number, cell in enumerate(cells):
            if cell and not any(header[number : number + 1]):
                raise DataError(f"{file}, line {line}: {cell!r} is in a column without a name")
            if cell:
                columns[header[number]][name] = cell
    return columns


def by_position(wordings: Wordings, dataset: Dataset) -> dict[str, dict[int, str]]:
    """Check wordings against a set, and key them by class position. Blank ones are left out."""
    positions = defaultdict(list)
    for number, name in enumerate(dataset.names):
        positions[plain_name(name)].append(number)
    if not wordings:
        raise DataError("the wordings have no column besides `class`")
    columns: dict[str, dict[int, str]] = {column: {} for column in wordings}
    for column, words in wordings.items():
        for name, wording in words.items():
            if plain_name(name) not in positions:
                raise DataError(
                    f"the wordings name the class {name!r}, which {dataset.source} lacks"
                )
            if wording.strip():
                exact = [
                    n for n in positions[plain_name(name)] if dataset.categories[n].name == name
                ]
                columns[column] |= dict.fromkeys(exact or positions[plain_name(name)], wording)
        if not columns[column]:
            raise DataError(f"the wordings' column {column!r} is empty")
        try:
            check_queries(columns[column].values())
        except QueryError as error:
            raise DataError(f"the wordings' column {column!r}: {error}") from error
    return columns
