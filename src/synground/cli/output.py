"""Text for the terminal. Users' words and file names stay text."""

import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

EXIT_SKIPPED = 1
EXIT_BAD_INPUT = 2


def printable(text: str) -> str:
    """Escape control characters, which a terminal would obey."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)


def report(message: str) -> None:
    """Print a line to standard error."""
    print(printable(message), file=sys.stderr)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> str:
    """Lay out rows: the first columns as text, on the left; the rest as numbers, on the right."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def pad(column: int, cell: str) -> str:
        space = " " * (widths[column] - cell_len(cell))
        return cell + space if column < text_columns else space + cell

    return "\n".join("  ".join(pad(*cell) for cell in enumerate(line)).rstrip() for line in lines)
