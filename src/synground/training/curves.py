"""A picture of how a run went."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from synground.errors import TrainingError
from synground.evaluation.plots import BLUE, STYLE
from synground.files import replacing

COLUMNS = 3
MAX_POINTS = 100  # a longer curve is drawn faintly, behind the means of so many stretches


def plot_curves(history: Mapping[str, Sequence[tuple[int, float]]], path: Path) -> None:
    """Write a PNG with a panel for each loss and each validation figure that `fit` returned."""
    names = [
        name
        for kind in ("loss/", "validation/")
        for name, points in history.items()
        if name.startswith(kind) and points
    ]
    if not names:
        raise TrainingError("there are no losses or validation figures to plot")
    rows = math.ceil(len(names) / COLUMNS)
    columns = math.ceil(len(names) / rows)
    with matplotlib.style.context(["default", STYLE]):
        figure, first = Figure((4 * columns, 2.9 * rows), layout="constrained"), None
        for place, name in enumerate(names, 1):
            axes = figure.add_subplot(rows, columns, place, sharex=first)
            _draw(axes, name, history[name])
            first = first or axes
        try:
            with replacing(path) as draft:
                figure.savefig(draft, format="png", dpi=110)
        except OSError as error:
            raise TrainingError(f"cannot write {path}: {error.strerror}") from error


def _draw(axes: Axes, name: str, points: Sequence[tuple[int, float]]) -> None:
    kind, figure = name.split("/", 1)
    colour, curve = BLUE if kind == "loss" else "#c8642c", np.array(points, dtype=float)
    if len(curve) > MAX_POINTS:
        axes.plot(*curve.T, color=colour, alpha=0.2, linewidth=0.6)
        curve = np.array([stretch.mean(axis=0) for stretch in np.array_split(curve, MAX_POINTS)])
    axes.plot(*curve.T, color=colour, marker="o" if len(curve) <= 30 else None, markersize=3.5)
    axes.set_title(f"{kind.capitalize()}: {figure}", loc="left", fontsize=11)
    axes.set_xlabel("Step")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.grid()
