import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
import tiny
from checks import run_command
from labelled import write_json
from miniature import save_sets
from typer.testing import CliRunner

from synground import SyngroundError
from synground.cli import app
from synground.detector import Detector
from synground.evaluation import evaluate
from synground.reproduce import TABLES, Comparison, Setup, lab, reproduce
from synground.reproduce.comparison import Measurement
from synground.reproduce.inputs import COCO_TEST, Inputs
from synground.reproduce.plans import detector_settings, tower_departures, tower_settings
from synground.reproduce.tables import Detection
from synground.training import fvit
from synground.training.fvit.presets import PRESETS
from synground.training.settings import Machine
from synground.weights import Weights

SYNCLIP_TABLES = {name: table for name, table in TABLES.items() if not table.regime}
VOCABULARY = {
    "person": {"definition": "A human being.", "synonyms": ["Person", "human", "individual"]},
    "cat": {"definition": "A small feline.", "synonyms": ["kitty"]},
    "background": {"definition": "What lies behind.", "synonyms": ["backdrop"]},
}


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    root = save_sets(tmp_path_factory.mktemp("coco"), photos=2)
    sevic = write_json(root / "sevic.json", VOCABULARY)
    return Setup(
        root,
        root / "work",
        sevic=sevic,
        synonyms=sevic,
        tower=str(tiny.save_siglip(root / "siglip")),
        large_tower=str(tiny.save_eva(root / "eva", patch_size=14)),
        vfm=str(tiny.save_dinov2(root / "dinov2")),
        toy=True,
        machine=Machine("cpu"),
    )


def options(setup):
    named = {"coco": setup.coco, "work": setup.work, "sevic": setup.sevic, "vfm": setup.vfm}
    named |= {"tower": setup.tower, "device": "cpu"}
    return ["--toy", *(f"--{name}={value}" for name, value in named.items())]


def run(*arguments):
    return CliRunner().invoke(app, ["reproduce", *arguments], catch_exceptions=False).stdout


def measure(setup, table, row):
    [result] = reproduce([table], setup, rows=[row])
    return result.measurements[0]


@pytest.mark.parametrize("name", SYNCLIP_TABLES)
def test_every_table_runs_at_toy_size(setup, name):
    [result] = reproduce([name], setup)
    record = result.to_dict()
    assert not record["comparable"]
    assert "2 photos of instances_train2017.json are used, not 118,287." in record["departures"]
    for row, planned in zip(record["rows"], TABLES[name].rows, strict=True):
        assert all(0 <= row["ours"][figure] <= 100 for figure in row["published"])
        if isinstance(planned.job, Detection):
            trained = Weights.read(row["files"]["tower"], "tower").header.settings
            assert planned.job.tower.changes.items() <= trained.items()
            assert trained["tower"] == (
                setup.large_tower if "L/14" in row["label"] else setup.tower
            )
        else:
            assert row["ours"]["minutes"] > 0
            assert "The hardware is 1 x CPU, not 4 x A100." in record["departures"]
    detectors = [row["files"]["detector"] for row in record["rows"] if row["files"]]
    assert len(set(detectors)) == len(detectors)


def test_runs_that_tables_share_are_done_once(setup, monkeypatch):
    first = measure(setup, "ov-coco", "SynCLIP B/16")
    monkeypatch.setattr(lab, "train_synclip", None)
    assert measure(setup, "ov-lvis", "SynCLIP B/16").files["tower"] == first.files["tower"]
    monkeypatch.setattr(lab, "train_fvit", None)
    assert measure(setup, "synonyms", "SynCLIP").files["detector"] == first.files["detector"]
    monkeypatch.setattr(lab, "evaluate", None)
    for table, row in {"modules": "both", "enriched": "both", "k": "7", "alpha": "0.5"}.items():
        assert measure(setup, table, row) == first


def test_other_settings_or_data_get_runs_of_their_own(setup, tmp_path):
    job = TABLES["modules"].rows[-1].job
    other = write_json(tmp_path / "sevic.json", {"cat": VOCABULARY["cat"]})
    changes = [{}, {"seed": 1}, {"limit": 1}, {"release": True}, {"sevic": other}]
    changes += [{"toy": False}, {"tower": setup.large_tower}, {"lvis": tmp_path}]
    records = {lab.Lab(replace(setup, **change))._record(job) for change in changes}
    assert len(records) == len(changes)


def test_a_killed_run_resumes_to_the_same_detector(setup, tmp_path, monkeypatch):
    whole = measure(setup, "modules", "both")
    again = replace(setup, work=tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Detector, "save", lambda *_: sys.exit("killed"))
        with pytest.raises(SystemExit):
            measure(again, "modules", "both")
    monkeypatch.setattr(lab, "train_synclip", None)
    monkeypatch.setattr(fvit.train, "photo_losses", None)  # every step is in the checkpoint
    resumed = measure(again, "modules", "both")
    assert resumed.figures == whole.figures
    first, second = (Weights.read(m.files["detector"], "detector") for m in (whole, resumed))
    assert all((value == second.tensors[name]).all() for name, value in first.tensors.items())


def test_two_processes_train_the_same_detector_and_print_once(setup, tmp_path):
    alone = measure(setup, "ov-lvis", "SynCLIP B/16")
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    command = ["--local-addr=127.0.0.1", "-m", "synground", "reproduce", "ov-lvis", "--json"]
    done = subprocess.run(
        [*launch, *command, "--row=synclip b/16", *options(replace(setup, work=tmp_path))],
        capture_output=True,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    [row] = json.loads(done.stdout)["rows"]
    first, second = (Weights.read(f["detector"], "detector") for f in (alone.files, row["files"]))
    # A step moves a weight by about 1e-4.
    gaps = [abs(v - second.under("head")[name]).mean() for name, v in first.under("head").items()]
    assert max(gaps) < 5e-6


def test_the_command_says_when_figures_must_not_be_compared(setup):
    lines = run("modules", "--row", "both", *options(setup)).splitlines()
    assert lines[2].split()[::2] == ["both", "43.6", "51.8", "49.6"]
    assert lines[3].startswith("NOT COMPARABLE")
    assert f"  The tower is {setup.tower}, not eva02-b." in lines
    assert any("leakage audit" in line for line in lines)


def test_the_papers_settings_are_no_departure(setup):
    paper = Setup(setup.coco, setup.work, sevic=setup.sevic, tower="eva02-b")

    def departures(job, setup):
        return list(tower_departures(job, tower_settings(job, setup, 4), setup))

    assert not any(
        departures(row.job.tower, paper) for t in SYNCLIP_TABLES.values() for row in t.rows
    )
    assert all(detector_settings(name, paper, 4) == preset for name, preset in PRESETS.items())
    job = TABLES["k"].rows[0].job.tower
    for change in ({"sevic": None}, {"release": True}, {"vfm": "other"}, {"toy": True}):
        assert len(departures(job, replace(paper, **change))) == 1
    measurements = (Measurement({"novel": None}, (), "unknown", {}),) * 4
    result = Comparison("k", TABLES["k"], measurements)
    assert result.to_dict()["comparable"]
    assert result.cells()[1] == ["1", "-", "42.5"]


def test_a_class_gets_the_mean_of_its_synonyms_or_else_its_name(setup):
    inputs = Inputs(setup)
    assert inputs.synonyms == {
        "synonym 1": {"person": "human", "cat": "kitty"},
        "synonym 2": {"person": "individual"},
    }
    detector = Detector.load(measure(setup, "modules", "both").files["detector"])
    result = evaluate(
        inputs.read(COCO_TEST), detector=detector, protocol="ov-coco", wordings=inputs.synonyms
    )
    known = {"person": (90, 10, 30), "car": (60,), "cat": (50, 40)}
    for row in filter(lambda row: row.name in known, result.classes):
        named, *others = (row.box["AP50"]._replace(value=value) for value in known[row.name])
        row.box["AP50"] = named
        for (title, entry), value in zip(row.wordings.items(), others, strict=True):
            row.wordings[title] = entry._replace(ap50=value)
    figures = lab.figures(result, reworded=True)
    assert (figures["base synonyms"], figures["novel synonyms"]) == ((20 + 60) / 2, 40)


def test_with_no_table_they_are_listed_without_torch():
    done = run_command("reproduce", "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert [json.loads(line)["table"] for line in done.stdout.splitlines()] == list(TABLES)
    assert "| torch\n" not in done.stderr
    assert "synground.reproduce" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["headline"], "the tables are ov-coco, "),
        (["k", "--row", "3"], "the rows are 1, 7, 10, 20"),
        (["k", "alpha", "--row", "7"], "alpha has none"),
        (["k", "synonyms"], "pass --synonyms"),
        (["k", "ov-lvis", "--lvis", "."], "cannot find lvis_v1_.*check --lvis"),
        (["k", "--coco", "."], "cannot find instances_.*check --coco"),
        (["k", "--coco", "nowhere"], "is not a folder"),
        (["k", "--sevic", "nothing.json"], "no such file"),
        (["k", "--sevic", __file__], "not a SEViC vocabulary"),
    ],
)
def test_mistakes_show_before_any_training(setup, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SyngroundError, match=message):
        run(*options(replace(setup, work=tmp_path / "work")), *arguments)
    assert not (tmp_path / "work").exists()
