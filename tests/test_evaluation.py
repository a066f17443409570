import copy
import csv
import json
import os
import re
import sys
import types
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest
from checks import CUP, run_command
from labelled import HEIGHT, WIDTH, as_predictions, coco_labels, diamond, random_test, write_json
from PIL import Image
from pycocotools import mask as mask_tools
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import synground
from synground import DataError, SyngroundError, data
from synground.datasets import read_dataset
from synground.evaluation import Predictions, evaluate, read_wordings
from synground.evaluation.bootstrap import draw_weights, resample
from synground.evaluation.matching import match
from synground.evaluation.protocols import choose_protocol
from synground.evaluation.substitution import count_same

NAMES = list("abcdefgh")
COCO_STATS = {"AP": 0, "AP50": 1, "AP75": 2, "APs": 3, "APm": 4, "APl": 5, "AR": 8}


@pytest.fixture
def score(tmp_path):
    def run(labels, rows, **options):
        truth = write_json(tmp_path / "labels.json", labels)
        file = write_json(tmp_path / "rows.json", rows)
        return evaluate(truth, predictions=file, **{"resamples": 0} | options)

    return run


def values(figures):
    return {name: estimate.value for name, estimate in figures.items()}


def only_masks(rows):
    def runs(box):
        [rle] = mask_tools.frPyObjects(diamond(box), HEIGHT, WIDTH)
        return rle | {"counts": rle["counts"].decode()}

    rows = copy.deepcopy(rows)
    return [row | {"segmentation": runs(box)} for row in rows if (box := row.pop("bbox"))]


def pycocotools_figures(labels, rows, kind="bbox", **settings):
    truth = COCO()
    truth.dataset = copy.deepcopy(labels)
    truth.createIndex()
    judge = COCOeval(truth, truth.loadRes(copy.deepcopy(rows)), kind)
    vars(judge.params).update(settings)
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    return {name: 100 * judge.stats[place] for name, place in COCO_STATS.items()}


def test_coco_figures_equal_pycocotools(score):
    labels, rows = random_test(NAMES)
    assert values(score(labels, rows).box) == pytest.approx(pycocotools_figures(labels, rows))
    rows = only_masks(rows)
    expected = pycocotools_figures(labels, rows, "segm")
    assert values(score(labels, rows, masks=True).mask) == pytest.approx(expected)


@pytest.mark.parametrize("masks", [False, True])
def test_lvis_figures_equal_the_lvis_package(score, tmp_path, monkeypatch, masks):
    # The package predates NumPy 1.24, and imports OpenCV for a viewer that is not used here.
    monkeypatch.setattr(np, "float", float, raising=False)
    monkeypatch.setitem(sys.modules, "cv2", types.ModuleType("cv2"))
    from lvis import LVISEval

    labels, rows = random_test(NAMES, federated=True)
    result = score(labels, only_masks(rows) if masks else rows, masks=masks)
    files = (str(tmp_path / name) for name in ("labels.json", "rows.json"))
    judge = LVISEval(*files, "segm" if masks else "bbox")
    judge.run()
    figures = values(result.mask if masks else result.box)
    assert list(figures)[:3] == ["APr", "APc", "APf"]
    assert figures == pytest.approx(
        {name: 100 * judge.results[name.replace("AR", "AR@300")] for name in figures}
    )


def test_ov_coco_scores_base_and_novel_classes_on_their_photos(score):
    roles = data.coco_classes()
    labels, rows = random_test(list(roles), photos=40)
    ids = {
        role: [entry["id"] for entry in labels["categories"] if roles[entry["name"]] == role]
        for role in ("base", "novel")
    }
    assert (len(ids["base"]), len(ids["novel"])) == (48, 17)
    used = ids["base"] + ids["novel"]
    photos = {entry["image_id"] for entry in labels["annotations"] if entry["category_id"] in used}
    result = score(labels, rows, protocol="ov-coco")
    assert len(result.dataset) == len(photos) < 40
    for name, classes in [("AP50 base", ids["base"]), ("AP50 novel", ids["novel"]), ("AP50", used)]:
        expected = pycocotools_figures(labels, rows, catIds=classes, imgIds=list(photos))
        assert result.box[name].value == pytest.approx(expected["AP50"])


@pytest.mark.parametrize("federated", [False, True])
def test_truth_scores_100_and_nothing_scores_0(score, tmp_path, federated):
    labels, _ = random_test(NAMES, federated=federated)
    for rows, expected in [(as_predictions(labels), 100), ([], 0)]:
        result = score(labels, rows, masks=True, resamples=20)
        for figures in (result.box, result.mask):
            assert figures["AP"] == pytest.approx((expected,) * 3)
        assert result.mistakes.rates()["F1"].value == expected
        assert result.save(tmp_path / "out").exists()


def test_ids_from_0_and_missing_keys_lose_no_match(score):
    labels = coco_labels(["cat"], {"a.jpg": (50, 50, [("cat", (0, 0, 10, 10))])})
    labels["annotations"][0]["id"] = 0
    assert score(labels, as_predictions(labels)).box["AP"].value == pytest.approx(100)


def test_a_difficult_object_is_neither_needed_nor_a_crowd(tmp_path):
    def entry(left, difficult):
        edges = f"<xmin>{left}</xmin><ymin>0</ymin><xmax>{left + 40}</xmax><ymax>40</ymax>"
        flag = f"<difficult>{difficult}</difficult>"
        return f"<object><name>cat</name>{flag}<bndbox>{edges}</bndbox></object>"

    size = "<size><width>99</width><height>99</height></size>"
    (tmp_path / "007.xml").write_text(f"<annotation>{size}{entry(0, 0)}{entry(50, 1)}</annotation>")

    def ap50(*boxes):
        rows = [
            {"image_id": 7, "category_id": "cat", "bbox": box, "score": 1 - place / 10}
            for place, box in enumerate(boxes)
        ]
        result = evaluate(tmp_path, predictions=write_json(tmp_path / "r.json", rows), resamples=0)
        return result.box["AP50"].value

    easy, difficult, inside_difficult = [0, 0, 40, 40], [50, 0, 40, 40], [55, 5, 9, 9]
    assert ap50(easy) == ap50(difficult, easy) == pytest.approx(100)
    assert ap50(inside_difficult, easy) == pytest.approx(50)


def test_a_resample_equals_pycocotools_on_repeated_photos(score):
    labels, rows = random_test(NAMES)
    rows = [row | {"score": row["score"] + n * 1e-7} for n, row in enumerate(rows)]  # no ties
    result, weights = score(labels, rows), draw_weights(30, 3, seed=1)
    matches = match(result.dataset, result.predictions, result.protocol)
    draws = resample(matches, weights)
    copies = dict(zip((sample.id for sample in result.dataset.samples), weights[2], strict=True))

    def repeated(entries, key):
        return [e | {key: e[key] * 100 + n} for e in entries for n in range(int(copies[e[key]]))]

    objects = repeated(labels["annotations"], "image_id")
    labels["annotations"] = [entry | {"id": n} for n, entry in enumerate(objects, 1)]
    labels["images"] = repeated(labels["images"], "id")
    expected = pycocotools_figures(labels, repeated(rows, "image_id"))
    for name in ("AP", "AP50", "AP75"):
        assert np.nanmean(draws[name][:, 3]) == pytest.approx(expected[name])


def test_intervals_are_seeded_and_narrow_with_more_photos(score):
    def ap50(photos, seed):
        return score(*random_test(NAMES, photos=photos), resamples=200, seed=seed).box["AP50"]

    few, many = ap50(30, 0), ap50(300, 0)
    assert few == ap50(30, 0) != ap50(30, 1)
    assert few.low < few.value < few.high
    assert 0 < many.high - many.low < 0.6 * (few.high - few.low)


def test_a_class_on_one_photo_gets_no_interval(score):
    photos = {f"{n}.jpg": (9, 9, [("cat" if n else "dog", (0, 0, 5, 5))]) for n in range(20)}
    labels = coco_labels(["cat", "dog"], photos)
    cat, dog = score(labels, as_predictions(labels), resamples=100).classes
    assert cat.box["AP"] == pytest.approx((100, 100, 100))
    assert dog.box["AP"] == (pytest.approx(100), None, None)


def test_a_selection_and_saved_predictions_keep_their_figures(score, tmp_path):
    labels, rows = random_test(NAMES)
    part = score(labels, rows).dataset.select(skip=[1, 4], limit=20)
    result = evaluate(part, predictions=tmp_path / "rows.json", resamples=0)
    ids = [sample.id for sample in part.samples]
    result.save_predictions(tmp_path / "saved.json")
    for each in (rows, json.loads((tmp_path / "saved.json").read_text())):
        assert values(result.box) == pytest.approx(pycocotools_figures(labels, each, imgIds=ids))


def test_mistakes_are_counted_at_the_best_threshold(score):
    objects = [("cat", (0, 0, 10, 10)), ("cat", (20, 0, 10, 10)), ("cat", (40, 0, 10, 10))]
    labels = coco_labels(["cat"], {"a.jpg": (99, 99, objects)})
    lefts = {0.9: 40, 0.8: 70, 0.7: 0, 0.2: 80, 0.1: 60}
    rows = [
        {"image_id": 0, "category_id": 0, "bbox": [x, 0, 10, 10], "score": s}
        for s, x in lefts.items()
    ]
    mistakes = score(labels, rows).mistakes
    assert (mistakes.threshold, mistakes.false.scores.tolist()) == (0.7, [0.8])
    assert mistakes.missed[0].tolist() == [False, True, False]
    assert score(labels, rows, threshold=0.85).mistakes.missed[0].tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"image_id": 2}, {}, r"rows\.json, prediction 2: .*no photo with the id 2"),
        ({"category_id": 0}, {}, "no class with the id 0; its ids run from 1 to 15"),
        ({"bbox": [1, 2, 3]}, {}, "prediction 2: `bbox` must be"),
        ({"bbox": [1, 2, -3, 4]}, {}, "`bbox` must be"),
        ({"score": None}, {}, "prediction 2: .*score"),
        ({"score": "nan"}, {}, "not finite"),
        ({}, {"masks": True}, "a prediction in .* has none"),
        ({}, {"protocol": "ov-coco"}, "lacks 'person'"),
        ({}, {"protocol": "ov-lvis"}, "neg_category_ids"),
        ({}, {"wordings": {"x": {"a": "b"}}}, "wordings need a model"),
    ],
)
def test_bad_predictions_and_requests_name_their_cause(score, change, options, cause):
    labels, rows = random_test(NAMES, photos=5)
    with pytest.raises(SyngroundError, match=cause):
        score(labels, [rows[0], rows[1] | change], **options)


def test_the_report_is_self_contained_and_keeps_names_as_text(score, tmp_path):
    names = ["<script>alert(1)</script>", "=1+1", r"$\nosuch$ 狗"]
    labels, rows = random_test(names, photos=4)
    for image in labels["images"]:
        Image.new("RGB", (WIDTH, HEIGHT)).save(tmp_path / image["file_name"])
    page = score(labels, rows, resamples=20).save(tmp_path / "out").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert {source.partition(";")[0] for source in sources} == {
        "data:image/svg+xml",
        "data:image/jpeg",
    }
    chart = ElementTree.fromstring(b64decode(sources[-1].partition(",")[2]))
    assert all(name in "".join(chart.itertext()) for name in names)
    table = (tmp_path / "out/classes.csv").read_text(encoding="utf-8-sig").splitlines()
    assert [row["class"] for row in csv.DictReader(table)] == [names[0], "'=1+1", names[2]]


@pytest.mark.parametrize(
    "text",
    [
        "class\tde\tother\ncup\tTasse\tsmall, open vessel\ncat\t\tpet\n",
        '\ufeff\r\n"Class","de","other",\r\ncup,Tasse,"small, open vessel",\r\n,,,\r\ncat,,pet\r\n',
        "class; de; other\ncup; Tasse ;small, open vessel\ncat;;pet\ndog",
    ],
)
def test_wordings_are_read_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "w.csv").write_bytes(text.encode())
    expected = {"de": {"cup": "Tasse"}, "other": {"cup": "small, open vessel", "cat": "pet"}}
    assert read_wordings(tmp_path / "w.csv") == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must start with a header"),
        ("cup,Tasse", "must start with a header"),
        ("class,de,de\ncup,a,b", "same name"),
        ("class,de\ncup,a,b", "line 2: 'b' is in a column without a name"),
        ("class,de\ncup,a\ncup,b", "line 3: 'cup' is also on line 2"),
        ('class,de\ncup,"a\ncat,b', "quote"),
        ("class,de\nmug,Becher", "the class 'mug'"),
        ("class,de\ncup,", "'de' is empty"),
        ("class,de\ncup,...", "'de': the query"),
    ],
)
def test_bad_wordings_name_their_cause(tmp_path, text, cause):
    labels = coco_labels(["cup"], {"a.jpg": (9, 9, [("cup", (0, 0, 5, 5))])})
    (tmp_path / "w.csv").write_text(text)
    with pytest.raises(DataError, match=cause):
        evaluate(write_json(tmp_path / "x.json", labels), wordings=tmp_path / "w.csv")


def test_same_boxes_count_both_lost_and_new_ones():
    def boxes(photos, lefts):
        corners = np.array([[left, 0, left + 100, 100] for left in lefts], dtype=float)
        return Predictions(np.array(photos), np.ones(len(lefts), int), corners, np.ones(len(lefts)))

    same, either = count_same(boxes([0, 0, 1], [0, 200, 0]), boxes([0, 0, 2], [2, 230, 0]), 2)
    assert (same.tolist(), either.tolist()) == ([0, 1], [0, 5])


@pytest.fixture(scope="module")
def fast():
    return synground.load(device="cpu", detail="fast")


@pytest.fixture
def own_cache(fast, tmp_path, monkeypatch):
    monkeypatch.setenv("SYNGROUND_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def kitchen(tmp_path, photos):
    """A cup, a cat, and the cup stored on its side and labelled as stored; model-labelled."""
    left, top, right, bottom = CUP
    photos["coffee"].save(tmp_path / "cup.jpg")
    photos["cat"].save(tmp_path / "cat.jpg")
    exif = Image.Exif()
    exif[274] = 6
    photos["coffee"].transpose(Image.Transpose.ROTATE_90).save(tmp_path / "side.jpg", exif=exif)
    entries = {
        "cup.jpg": (600, 400, [("cup", (left, top, right - left, bottom - top))]),
        "cat.jpg": (451, 300, [("cat", (0, 0, 420, 300))]),
        "side.jpg": (400, 600, [("cup", (top, 600 - right, bottom - top, right - left))]),
    }
    return write_json(tmp_path / "labels.json", coco_labels(["cup", "cat", "zebra"], entries))


@pytest.fixture
def encoded(fast, monkeypatch):
    """The names of the photos that the model reads; it is interrupted at those in `stop_at`."""
    log, read = types.SimpleNamespace(names=[], stop_at=()), fast.engine.scenes.read

    def spy(path):
        if path.name in log.stop_at:
            raise KeyboardInterrupt
        log.names.append(path.name)
        return read(path)

    monkeypatch.setattr(fast.engine.scenes, "read", spy)
    return log


def test_wordings_are_set_against_names_with_one_look_a_photo(fast, kitchen, own_cache, encoded):
    wordings = {
        "plural": {"cup": "Cups", "cat": "cats"},
        "wrong": {"cat": "a fire engine made of glass", "cup": ""},
        "shared": {"cup": "cup", "cat": "cup"},
    }
    result = evaluate(kitchen, fast, wordings=wordings, resamples=50)
    assert sorted(encoded.names) == ["cat.jpg", "cup.jpg", "side.jpg"]
    assert result.box["AP50"].value == pytest.approx(100)
    changes = result.wordings["all"]
    plural, wrong, shared = changes.columns.values()
    assert (plural.loss, plural.same_boxes.value) == ((0, 0, 0), 100)
    assert (wrong.classes, wrong.same_boxes.value, changes.worst_column) == (1, 0, "wrong")
    assert result.classes[0].wordings["shared"].ap50.value == pytest.approx(100)
    assert 20 < shared.loss.value < wrong.loss.value
    columns = [change.ap50.value for change in changes.columns.values()]
    assert changes.mean.ap50.value == pytest.approx(np.mean(columns))
    assert changes.worst_per_class.ap50.value <= shared.ap50.value
    assert list(result.wordings["held-out"].columns) == ["wrong"]
    assert result.audit.wordings["Cups"].status == "seen"


def test_predictions_are_the_best_boxes_of_find(fast, kitchen, own_cache):
    dataset = read_dataset(kitchen).select(limit=1)
    result = evaluate(dataset, fast, max_boxes=1, resamples=0)
    found = fast.find(dataset.samples[0].path, dataset.names, 1e-4)
    assert len(found) > 1
    np.testing.assert_array_equal(result.predictions.boxes, found.boxes[:1])
    np.testing.assert_array_equal(result.predictions.scores, found.scores[:1])


@pytest.mark.parametrize("changed", [None, "photo", "model"])
def test_a_stopped_run_resumes_unless_something_changed(
    fast, kitchen, own_cache, encoded, monkeypatch, changed
):
    encoded.stop_at = ["side.jpg"]
    with pytest.raises(KeyboardInterrupt):
        evaluate(kitchen, fast)
    if changed == "photo":
        os.utime(kitchen.parent / "cat.jpg", (0, 0))
    if changed == "model":
        monkeypatch.setitem(fast.engine.judge.region.scales, "fast", (1, 0))
    encoded.names, encoded.stop_at = [], ()
    assert evaluate(kitchen, fast, resamples=0).box["AP50"].value == pytest.approx(100)
    assert ("cat.jpg" in encoded.names) == bool(changed)
    assert not list(own_cache.rglob("*.sqlite*"))


def test_the_command_runs_the_model_and_its_saved_boxes_score_the_same(fast, kitchen):
    folder = kitchen.parent
    (folder / "w.tsv").write_text("class\tde\ncat\tKatze\n")
    options = ["--wordings", "w.tsv", "--out", "out", "--save-predictions", "out/boxes.json"]
    run = run_command("eval", ".", "--detail", "fast", "--device", "cpu", *options, cwd=folder)
    assert run.returncode == 0, run.stderr
    for text in (run.stdout, (folder / "out/report.html").read_text(encoding="utf-8")):
        assert "leakage regime" in " ".join(text.split())
        assert "saw labels of the COCO classes" in text
    again = run_command("eval", ".", "--predictions", "out/boxes.json", "--json", cwd=folder)
    first, second = json.loads((folder / "out/results.json").read_text()), json.loads(again.stdout)
    assert first["box"] == second["box"]
    assert (first["leakage"]["regime"], second["leakage"]["regime"]) == ("leakage", "unknown")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--masks"], "mask AP needs masks"),
        (["--segment"], "mIoU needs masks"),
        (["--segment", "--masks"], "does not go with --segment"),
        (["--predictions", "results.json", "--out", "."], "overwrite the input"),
        (["--save-predictions", "new/../cup.jpg", "--skip", "ids.txt"], "overwrite the input"),
        (["--out", "ids.txt"], "is a file"),
        (["--only", "missing.txt"], "cannot read missing.txt"),
    ],
)
def test_mistakes_get_one_line_and_lose_nothing(kitchen, arguments, cause):
    folder = kitchen.parent
    (folder / "results.json").write_text("[]")
    (folder / "ids.txt").write_text("0")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    run = run_command("eval", "labels.json", *arguments, cwd=folder)
    assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (2, "", 1)
    assert cause in run.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_other_commands_import_nothing_of_evaluation():
    run = run_command("eval", "--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "Examples:" in run.stdout
    assert "synground.cli.evaluate" in imported
    assert not imported & {"synground.evaluation", "faster_coco_eval", "matplotlib"}


@pytest.mark.parametrize("name", ["coco-dev", "lvis-sample", "wild/aquarium", "wild/bccd"])
def test_real_labels_score_100_against_themselves(data_sets, tmp_path, name):
    dataset = read_dataset(data_sets / name)
    samples = dataset.samples
    truth = Predictions(
        np.repeat(np.arange(len(samples)), [len(sample.boxes) for sample in samples]),
        np.concatenate([sample.classes for sample in samples]),
        np.concatenate([sample.boxes for sample in samples]),
        np.concatenate([sample.counted for sample in samples], dtype=float),
        np.array([mask for sample in samples for mask in sample.masks], dtype=object),
    )
    truth.write(tmp_path / "truth.json", dataset)
    masks = choose_protocol(dataset).federated
    result = evaluate(dataset, predictions=tmp_path / "truth.json", masks=masks, resamples=0)
    assert (result.mask or result.box)["AP"].value == pytest.approx(100)
