"""OV-VG's tables in `synground reproduce`, at toy size."""

from dataclasses import replace

import pytest
import tiny_dino
from typer.testing import CliRunner

from synground import DataError
from synground.cli import app
from synground.reproduce import TABLES, Setup, ovvg_lab, reproduce
from synground.reproduce.plans import ovvg_departures, ovvg_settings
from synground.training.ovvg.presets import PRESETS
from synground.training.settings import Machine
from synground.weights import Weights

BOX = "<bndbox><xmin>10</xmin><ymin>12</ymin><xmax>60</xmax><ymax>70</ymax></bndbox>"


def save_captions(folder):
    """Beside the photos: one caption of a base class, and one of a novel class too."""
    for name in ("Sentences", "Annotations"):
        (folder / name).mkdir()
    (folder / "Sentences" / "wide.txt").write_text(
        "[/EN#1/vehicles A car] stands .\n[/EN#1/vehicles A car] has [/EN#2/other a headlight] ."
    )
    size = "<size><width>160</width><height>120</height></size>"
    objects = f"<object><name>1</name><name>2</name>{BOX}</object>"
    (folder / "Annotations" / "wide.xml").write_text(f"<annotation>{size}{objects}</annotation>")
    return folder


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    root = tmp_path_factory.mktemp("ovvg")
    expressions = tiny_dino.save_expressions(root / "data")
    return Setup(
        None,
        root / "work",
        refcoco=expressions,
        ovvg=expressions,
        ovpl=save_captions(expressions.parent),
        dino=str(tiny_dino.save_dino(root / "dino")),
        clip=str(tiny_dino.save_clip(root / "clip")),
        limit=1,
        toy=True,
        machine=Machine("cpu"),
    )


@pytest.mark.parametrize("name", ["ovvg-leak-free", "ovvg-pretrained"])
def test_each_row_trains_its_own_modules(setup, name):
    [result] = reproduce([name], setup)
    record = result.to_dict()
    assert "1 photos stand for OV-VG, not 7,272." in record["departures"]
    for row in record["rows"]:
        assert (row["ours"]["small"], row["ours"]["middle"]) == (None, row["ours"]["all"])
        if row["label"] == "untuned":
            assert (row["files"]["model"], row["regime"]) == (setup.dino, "unknown")
            continue
        settings = Weights.read(row["files"]["model"], "grounding-dino").header.settings
        on = [module for module in ("LGFA", "TIQS") if settings[module.lower()]]
        assert on == {"neither": [], "both": ["LGFA", "TIQS"]}.get(row["label"], [row["label"]])
        assert (settings["clip"] is not None) == (name == "ovvg-leak-free")
        assert row["regime"] == "leakage"  # it was tested on the photo that it trained on


def test_ov_pl_reuses_the_tuned_model_and_quotes_the_published_ones(setup, monkeypatch):
    list(reproduce(["ovvg-pretrained"], setup, rows=["both"]))
    monkeypatch.setattr(ovvg_lab, "train_ovvg", None)
    options = [f"--{n}={getattr(setup, n)}" for n in ("work", "refcoco", "ovpl", "dino", "limit")]
    arguments = ["reproduce", "ov-pl", "--toy", "--device=cpu", *options]
    lines = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout.splitlines()
    label, *cells = lines[3].split()
    assert (label, cells[1::2]) == ("both", ["-"] * 6)
    assert float(cells[0]) <= float(cells[2]) <= float(cells[4])
    assert float(cells[6]) <= float(cells[8]) <= float(cells[10])
    assert lines[4].split()[:5] == ["GLIP", "-", "64.5", "-", "77.1"]
    assert lines[6].startswith("NOT COMPARABLE")
    assert "of the leakage regime" in lines[-2]


def test_the_papers_settings_are_no_departure(setup):
    paper = Setup(None, setup.work)
    for name, preset in PRESETS.items():
        job = TABLES[f"ovvg-{name}"].rows[-1].job
        assert ovvg_settings(job, paper, 2) == preset
        assert not list(ovvg_departures(job, paper))
        assert len(list(ovvg_departures(job, setup))) == 2


def test_published_sizes_add_up_to_the_published_totals():
    for name in ("ovvg-leak-free", "ovvg-pretrained"):
        small, middle, large, total = TABLES[name].rows[-1].published
        mean = (1537 * small + 4868 * middle + 3595 * large) / 10_000
        assert mean == pytest.approx(total, abs=0.01)


def test_mistakes_show_before_any_training(setup, tmp_path):
    for table, change, message in (
        ("ov-pl", {"ovpl": None}, "--ovpl"),
        ("ov-pl", {"ovpl": setup.ovvg}, "holds no captions"),
        ("ov-pl", {"refcoco": None}, "--refcoco"),
        ("k", {}, "--coco"),
    ):
        with pytest.raises(DataError, match=message):
            reproduce(["ovvg-pretrained", table], replace(setup, work=tmp_path, **change))
    assert list(tmp_path.iterdir()) == []
