"""The report's charts."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence

import matplotlib
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from synground.evaluation.bootstrap import Estimate
from synground.evaluation.matching import RECALLS
from synground.evaluation.result import Evaluation

MAX_BARS = 40
BLUE = "#3b74b8"
STYLE = {
    "text.parse_math": False,  # "$5 bill" is a class name
    "svg.fonttype": "none",  # the browser sets the text, and has fonts for every script
    "svg.hashsalt": "synground",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
}


def curve_plot(result: Evaluation) -> bytes:
    """Mean precision against recall for each group of classes, as SVG."""

    def draw(axes: Axes) -> None:
        for group, curve in result.curves.items():
            axes.plot(100 * RECALLS, curve, label=f"{group} classes", clip_on=False)
        axes.set(xlabel="Recall (%)", ylabel="Box precision at IoU 0.5 (%)")
        axes.set(xlim=(0, 100), ylim=(0, 100))
        axes.grid()
        axes.legend(frameon=False)

    return _svg(draw, 3.6)


def class_plot(result: Evaluation) -> bytes:
    """AP50 by class, as SVG."""
    rows = [(f"{r.name} ({r.objects})", r.box["AP50"]) for r in result.classes if r.objects]
    return ranked_plot(rows, "Box AP50 (%), with the number of objects after each name")


def ranked_plot(figures: Sequence[tuple[str, Estimate]], title: str) -> bytes:
    """Percentages from the highest down, as SVG; of many, the best and the worst."""
    rows = sorted(figures, key=lambda row: -(row[1].value or 0))
    if (hidden := len(rows) - MAX_BARS) > 1:
        rows[MAX_BARS // 2 : -MAX_BARS // 2] = [(f"... {hidden} more ...", Estimate(None))]
    return _bars(rows, title, (0, 100))


def loss_plot(result: Evaluation) -> bytes:
    """Each column's loss against the names, as SVG."""
    rows = [(name, change.loss) for name, change in result.wordings["all"].rows()]
    return _bars(rows, "AP50 lost against the class names (%)")


def _bars(
    rows: Sequence[tuple[str, Estimate]], title: str, limits: tuple[float, float] | None = None
) -> bytes:
    def draw(axes: Axes) -> None:
        axes.use_sticky_edges = False
        axes.barh(range(len(rows)), [estimate.value or 0 for _, estimate in rows], color=BLUE)
        for place, (_, estimate) in enumerate(rows):
            if estimate.low is not None and estimate.high is not None:
                axes.hlines(place, estimate.low, estimate.high, "black", linewidth=1)
        axes.set_yticks(range(len(rows)), [_label(name) for name, _ in rows])
        axes.set(xlabel=title, xlim=limits, ylim=(len(rows) - 0.4, -0.6))
        axes.grid(axis="x")

    return _svg(draw, 0.8 + 0.21 * len(rows))


def _label(text: str) -> str:
    legal = "".join(sign if sign.isprintable() else " " for sign in text)  # XML forbids the rest
    return textwrap.fill(legal, 40, max_lines=1, placeholder="...")


def _svg(draw: Callable[[Axes], None], height: float) -> bytes:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, file = Figure((7.5, height), layout="constrained"), io.BytesIO()
        draw(figure.subplots())
        figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
