"""Our figures beside the published ones."""

from dataclasses import dataclass
from typing import Any

from synground.reproduce.tables import Table

VERSION = 1


@dataclass(frozen=True)
class Measurement:
    """What a job gave.

    Attributes:
        figures: By name; None where the photos hold no object to score.
        departures: A sentence for each way in which its settings were not the paper's.
        regime: The leakage audit's verdict, if there was a test.
        files: By role, what it left in the work folder.
    """

    figures: dict[str, float | None]
    departures: tuple[str, ...]
    regime: str | None
    files: dict[str, str]


@dataclass(frozen=True)
class Comparison:
    """A table, and a measurement for each of its rows."""

    name: str
    table: Table
    measurements: tuple[Measurement, ...]

    @property
    def departures(self) -> list[str]:
        """Why the figures must not be compared. Empty if the settings are the paper's."""
        return list(dict.fromkeys(text for m in self.measurements for text in m.departures))

    @property
    def notes(self) -> list[str]:
        """What to keep in mind even at the paper's settings."""
        notes = list(self.table.notes)
        if self.table.regime:
            verdicts = " or ".join(sorted({str(m.regime) for m in self.measurements}))
            notes.append(
                f"The published figures are of the {self.table.regime} regime: set them beside no "
                f"others. The audit's verdict on our runs: {verdicts}."
            )
        elif any(measurement.regime == "leakage" for measurement in self.measurements):
            notes.append(
                "The leakage audit finds test photos or novel classes in training; the "
                "published recipe pretrains on the labels of all classes."
            )
        return notes

    def cells(self) -> list[list[str]]:
        """A header and the rows, as text."""
        lines = [["", *(text for name in self.table.figures for text in (name, "paper"))]]
        rows = [
            (row.label, measurement.figures, row.published)
            for row, measurement in zip(self.table.rows, self.measurements, strict=True)
        ]
        rows += [(label, {}, published) for label, published in self.table.quoted.items()]
        digits = self.table.digits
        for label, figures, published in rows:
            ours = map(figures.get, self.table.figures)
            values = (value for pair in zip(ours, published, strict=True) for value in pair)
            lines.append([label, *("-" if x is None else f"{x:.{digits}f}" for x in values)])
        return lines

    def to_dict(self) -> dict[str, Any]:
        """The record that `synground reproduce --json` prints."""
        rows = [
            {
                "label": row.label,
                "ours": measurement.figures,
                "published": dict(zip(self.table.figures, row.published, strict=True)),
                "regime": measurement.regime,
                "files": measurement.files,
            }
            for row, measurement in zip(self.table.rows, self.measurements, strict=True)
        ]
        return {
            "version": VERSION,
            "table": self.name,
            "title": self.table.title,
            "comparable": not self.departures,
            "departures": self.departures,
            "rows": rows,
            "quoted": {
                label: dict(zip(self.table.figures, published, strict=True))
                for label, published in self.table.quoted.items()
            },
            "published_regime": self.table.regime,
            "notes": self.notes,
        }
