"""Run a paper's tables and set our figures beside its own. Importing this needs no PyTorch."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, Protocol

from synground.reproduce.comparison import Comparison, Measurement
from synground.reproduce.setup import Setup
from synground.reproduce.tables import TABLES, Job, Referring, choose

__all__ = ["TABLES", "Comparison", "Setup", "choose", "reproduce"]


class _Lab(Protocol):
    def check(self, job: Any) -> None: ...

    def measure(self, job: Any) -> Measurement: ...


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
    lab = cache(lambda is_ovvg: _open_lab(setup, is_ovvg))
    jobs = [row.job for table in tables.values() for row in table.rows]
    for job in jobs:
        lab(isinstance(job, Referring)).check(job)

    def measure(job: Job) -> Measurement:
        return lab(isinstance(job, Referring)).measure(job)

    return (
        Comparison(name, table, tuple(measure(row.job) for row in table.rows))
        for name, table in tables.items()
    )


def _open_lab(setup: Setup, is_ovvg: bool) -> _Lab:
    """Each paper's is imported late, since it needs libraries that the other does not."""
    if is_ovvg:
        from synground.reproduce.ovvg_lab import OvvgLab

        return OvvgLab(setup)
    from synground.reproduce.lab import Lab

    return Lab(setup)
