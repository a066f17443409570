"""Run a paper's tables and set our figures beside its own. Importing this needs no PyTorch."""

from collections.abc import Iterable, Iterator, Sequence

from synground.reproduce.comparison import Comparison
from synground.reproduce.setup import Setup
from synground.reproduce.tables import TABLES, choose

__all__ = ["TABLES", "Comparison", "Setup", "choose", "reproduce"]


def reproduce(
    names: Sequence[str], setup: Setup, *, rows: Iterable[str] = ()
) -> Iterator[Comparison]:
    """Check the inputs of all the tables named, then run each in turn. Finished runs are reused.

    Args:
        names: Keys of `TABLES`.
        setup: The data, the hardware, and any departures from the paper.
        rows: The labels of the rows to run; by default all.
    """
    tables = choose(names, rows)
    from synground.reproduce.lab import Lab

    lab = Lab(setup)
    for row in (row for table in tables.values() for row in table.rows):
        lab.check(row.job)
    return (
        Comparison(name, table, tuple(lab.measure(row.job) for row in table.rows))
        for name, table in tables.items()
    )
