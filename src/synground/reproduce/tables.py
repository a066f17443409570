"""The published tables, as data: for each row, a job and the figures that it gave the authors."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from synground.errors import SyngroundError


@dataclass(frozen=True)
class Pretraining:
    """One of SynCLIP's presets, and changes to its settings."""

    preset: str
    changes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Detection:
    """Pretrain a tower, train one of F-ViT's presets on it, and score that, perhaps on synonyms."""

    tower: Pretraining
    preset: str = "ov-coco-b"
    synonyms: bool = False


@dataclass(frozen=True)
class Timing:
    """Time one epoch of pretraining."""

    tower: Pretraining


@dataclass(frozen=True)
class Referring:
    """Train one of OV-VG's presets on RefCOCO, or not; score it on OV-VG, or OV-PL's captions."""

    preset: str
    lgfa: bool = False
    tiqs: bool = False
    trained: bool = True
    captions: bool = False


Job = Detection | Timing | Referring


@dataclass(frozen=True)
class Row:
    """`published` has a value for each of its table's figures, or None if there is none."""

    label: str
    job: Job
    published: tuple[float | None, ...]


@dataclass(frozen=True)
class Table:
    """One table of a paper.

    Attributes:
        figures: Named as the rows' jobs name what they measure.
        quoted: The published figures of methods that we do not run.
        regime: "leak-free" or "leakage", where the paper says which its figures are.
        digits: Printed after the point.
    """

    title: str
    figures: tuple[str, ...]
    rows: tuple[Row, ...]
    notes: tuple[str, ...] = ()
    quoted: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    regime: str | None = None
    digits: int = 1


SIZES = ("small", "middle", "large")
RECALLS = tuple(f"{kind} R@{rank}" for kind in ("base", "base+novel") for rank in (1, 5, 10))
_METHODS = {"CLIPSelf": "clipself", "DeCLIP": "declip", "SynCLIP": "paper"}
_TOWERS = {"b": "B/16", "l": "L/14"}
_HEAD = "Our F-ViT head departs from the paper's, chiefly by group norms: see docs/reproduce.md."
_OVVG = "The paper leaves parts of its training open: docs/grounding-dino.md has our choices."


def _tower(method: str, size: str = "b") -> Pretraining:
    return Pretraining(_METHODS[method] + ("-l" if size == "l" else ""))


def _headline(protocol: str, **published: tuple[float, float]) -> tuple[Row, ...]:
    return tuple(
        Row(f"{method} {name}", Detection(_tower(method, size), f"{protocol}-{size}"), (both[n],))
        for n, (size, name) in enumerate(_TOWERS.items())
        for method, both in published.items()
    )


def _ablation(label: str, *published: float, **changes: Any) -> Row:
    return Row(label, Detection(Pretraining("paper", changes)), published)


def _modules(preset: str, *published: tuple[float, ...]) -> tuple[Row, ...]:
    labels = ("neither", "LGFA", "TIQS", "both")
    return tuple(
        Row(label, Referring(preset, label in ("LGFA", "both"), label in ("TIQS", "both")), own)
        for label, own in zip(labels, published, strict=True)
    )


TABLES = {
    "ov-coco": Table(
        "OV-COCO: box AP50 of the 17 novel classes",
        ("novel",),
        _headline("ov-coco", CLIPSelf=(37.6, 44.3), DeCLIP=(41.1, 46.2), SynCLIP=(43.6, 49.8)),
        (_HEAD,),
    ),
    "ov-lvis": Table(
        "OV-LVIS: mask AP of the 337 rare classes",
        ("rare",),
        _headline("ov-lvis", CLIPSelf=(25.3, 34.9), DeCLIP=(26.8, 37.2), SynCLIP=(27.8, 37.2)),
        (_HEAD,),
    ),
    "synonyms": Table(
        "OV-COCO, B/16: AP50 under names and under synonyms",
        ("novel", "novel synonyms", "base", "base synonyms"),
        tuple(
            Row(method, Detection(_tower(method), synonyms=True), published)
            for method, published in {
                "CLIPSelf": (37.6, 28.8, 54.9, 48.3),
                "DeCLIP": (41.0, 31.5, 50.9, 48.7),
                "SynCLIP": (43.6, 39.2, 51.8, 51.2),
            }.items()
        ),
        (
            _HEAD,
            "The paper does not list its synonyms: compare the rows' drops with each other. "
            "Ours are tried one at a time, and a class gets the mean of its own.",
        ),
    ),
    "modules": Table(
        "OV-COCO, B/16: AP50 with and without SSA and SAR",
        ("novel", "base", "all"),
        (
            _ablation("neither", 41.0, 50.9, 48.3, ssa=False, sar=False),
            _ablation("SSA", 41.1, 51.8, 48.2, sar=False),
            _ablation("SAR", 42.2, 52.2, 49.6, ssa=False),
            _ablation("both", 43.6, 51.8, 49.6),
        ),
        (_HEAD, "The published 48.2 is probably a misprint: its classes' mean is 49.0."),
    ),
    "enriched": Table(
        "OV-COCO, B/16: AP50 by what the teacher reads besides the name",
        ("novel", "base"),
        (
            _ablation("name", 41.1, 51.7, ssa=False),
            _ablation("synonyms", 42.1, 51.5, enriched="synonyms"),
            _ablation("definition", 42.3, 51.7, enriched="definition"),
            _ablation("both", 43.6, 51.8),
        ),
        (_HEAD, "Here `name` is the run `SAR` of `modules`; the paper's two figures differ."),
    ),
    "k": Table(
        "OV-COCO, B/16: AP50 by the number of patches that SAR starts from",
        ("novel",),
        tuple(
            _ablation(str(k), novel, k=k)
            for k, novel in {1: 42.5, 7: 43.6, 10: 42.2, 20: 41.5}.items()
        ),
        (_HEAD,),
    ),
    "alpha": Table(
        "OV-COCO, B/16: AP50 by the spatial share of SAR's target",
        ("novel", "base"),
        tuple(
            _ablation(str(alpha), *published, alpha=alpha)
            for alpha, published in {
                0.9: (41.4, 51.0),
                0.8: (41.8, 51.3),
                0.7: (41.4, 51.1),
                0.6: (42.4, 51.4),
                0.5: (43.6, 51.8),
                0.4: (43.1, 52.1),
                0.3: (43.5, 52.2),
                0.2: (42.5, 52.1),
                0.1: (41.7, 51.7),
            }.items()
        ),
        (_HEAD,),
    ),
    "cost": Table(
        "Minutes for an epoch of pretraining",
        ("minutes",),
        tuple(
            Row(f"{method} {_TOWERS[size]}", Timing(_tower(method, size)), (minutes,))
            for method, size, minutes in (
                ("DeCLIP", "b", 19.3),
                ("SynCLIP", "b", 32.5),
                ("DeCLIP", "l", 103.4),
                ("SynCLIP", "l", 144.7),
            )
        ),
        ("Ours are timed without the cache of the frozen networks' outputs.",),
    ),
    "ovvg-leak-free": Table(
        "OV-VG, CLIP's towers and RefCOCO alone: Acc50 by the target's size",
        (*SIZES, "all"),
        _modules(
            "leak-free",
            (0, 0.04, 9.10, 3.29),
            (0, 0.06, 9.74, 3.53),
            (0, 0.08, 9.29, 3.38),
            (0, 0.04, 10.07, 3.64),
        ),
        (_OVVG,),
        {
            "TransVG": (0, 0.04, 7.17, 2.57),
            "VLTVG": (0, 0.04, 8.05, 2.78),
            "Grounding DINO": (0, 0.08, 7.07, 2.59),
        },
        "leak-free",
        digits=2,
    ),
    "ovvg-pretrained": Table(
        "OV-VG, pretrained Grounding DINO-T tuned on RefCOCO: Acc50 by the target's size",
        (*SIZES, "all"),
        (
            Row("untuned", Referring("pretrained", trained=False), (7.48, 34.63, 53.88, 37.38)),
            *_modules(
                "pretrained",
                (20.49, 35.64, 51.79, 39.12),
                (19.45, 38.01, 52.37, 40.49),
                (17.31, 37.02, 53.18, 39.80),
                (18.15, 38.80, 55.27, 41.55),
            ),
        ),
        (_OVVG, "The paper chose its one epoch on the test set: six gave 28.53 to 41.55."),
        {"OpenSeeD": (16.93, 27.63, 31.96, 27.38), "Kosmos-2": (0.75, 18.33, 62.68, 30.70)},
        "leakage",
        digits=2,
    ),
    "ov-pl": Table(
        "OV-PL, pretrained models: recall of phrases, by the classes that a caption names",
        RECALLS,
        tuple(
            Row(label, Referring("pretrained", on, on, on, captions=True), (None,) * len(RECALLS))
            for label, on in (("untuned", False), ("both", True))
        ),
        (
            "The paper tests neither Grounding DINO nor its own network on OV-PL.",
            "A phrase with several boxes is right on any of them; the paper does not say. "
            "The results files also have the figures for merged boxes.",
        ),
        {
            "GLIP": (64.5, 77.1, 79.7, 41.6, 56.0, 60.2),
            "FIBER": (76.9, 83.5, 84.0, 59.7, 70.6, 72.7),
        },
        "leakage",
    ),
}


def choose(names: Sequence[str], rows: Iterable[str] = ()) -> dict[str, Table]:
    """Some tables, cut down to the rows with some labels, in any letter case."""
    if unknown := [name for name in names if name not in TABLES]:
        raise SyngroundError(f"the tables are {', '.join(TABLES)}, not {unknown[0]!r}")
    labels = {row.label.casefold(): row.label for name in names for row in TABLES[name].rows}
    wanted = {label.casefold() for label in rows} or set(labels)
    if unknown := sorted(wanted - set(labels)):
        raise SyngroundError(f"the rows are {', '.join(labels.values())}, not {unknown[0]!r}")
    kept = {n: tuple(r for r in TABLES[n].rows if r.label.casefold() in wanted) for n in names}
    if empty := [name for name, own in kept.items() if not own]:
        raise SyngroundError(f"the table {empty[0]} has none of these rows")
    return {name: replace(TABLES[name], rows=own) for name, own in kept.items()}
