import json
import pickle
from collections import OrderedDict
from dataclasses import replace

import numpy as np
import pytest
from checks import run_command
from labelled import coco_labels, write_json
from PIL import Image

from synground import DataError, SyngroundError
from synground.datasets import (
    describe,
    holds_sentences,
    read_dataset,
    read_sentences,
    write_captions,
    write_expressions,
)
from synground.evaluation.building import build_captions, build_expressions

ROW = {"image": "a.jpg", "text": "left cup", "box": [10, 20, 50, 60]}


def photo(path, size=(200, 100), orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[274] = orientation
    Image.new("RGB", size).save(path, exif=exif)


def lines(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def plain(sentences):
    return [
        (s.photo.name, s.text, [(t.boxes.tolist(), t.span, t.category) for t in s.targets])
        for s in sentences
    ]


@pytest.fixture
def folder(tmp_path):
    for name in ("a.jpg", "b.png", "000000000007.jpg"):
        photo(tmp_path / "images" / name)
    return tmp_path


def test_lines_as_windows_saves_them_and_back(folder):
    rows = [ROW | {"dataset": "x+", "split": "val", "class": "cup", "generated": True}, ROW]
    file = folder / "set.jsonl"
    file.write_bytes(("\ufeff" + "\r\n\r\n".join(map(json.dumps, rows)) + "\r\n \r\n").encode())
    read = read_sentences(file)
    assert plain(read)[0] == ("a.jpg", "left cup", [([[10, 20, 50, 60]], None, "cup")])
    write_expressions(read, folder / "else" / "where" / "copy.jsonl")
    for sentences in (read, read_sentences(folder / "else" / "where")):
        assert plain(sentences) == plain(read)
        marks = [(s.group, s.split, s.generated) for s in sentences]
        assert marks == [("x+", "val", True), ("", "", False)]
    with pytest.raises(SyngroundError, match="overwrite"):
        write_expressions(read, file)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"box": [50, 20, 10, 60]}, "line 2: as xyxy"),
        ({"box": [10, 20, 400, 60]}, "leaves its 200x100 photo"),
        ({"box": [1, 2, 3]}, "line 2 is not an expression"),
        ({"box": None}, "line 2 has no `box`"),
        ({"text": " . "}, "line 2 has no `text`"),
        ({"image": None}, "line 2 has no `image`"),
        ({"image": "gone.jpg"}, "cannot find the photo gone.jpg"),
    ],
)
def test_a_bad_line_is_named(folder, change, message):
    with pytest.raises(DataError, match=message):
        read_sentences(lines(folder / "set.jsonl", ROW, ROW | change))


def test_splits_by_file_and_by_field(folder):
    splits = ("train", "val", "testA", "testB")
    lines(folder / "dev.jsonl", *(ROW | {"split": name} for name in splits))
    lines(folder / "train.jsonl", ROW | {"split": "google_val"})

    def stated(path=folder, **options):
        return [sentence.split for sentence in read_sentences(path, **options)]

    assert stated() == ["val", "testA", "testB"]
    assert stated(split="test") == ["testA", "testB"]
    assert stated(split="testB") == ["testB"]
    assert stated(split="val") == ["val"]
    assert stated(split="dev") == stated()
    assert stated(split="train") == stated(training=True) == ["google_val"]
    assert stated(folder / "dev.jsonl", training=True) == ["train"]
    with pytest.raises(DataError, match="are testA, testB, train, val"):
        stated(split="other")


def test_selection_is_by_photo(folder):
    names = ("a.jpg", "b.png", "a.jpg", "000000000007.jpg")
    read = read_sentences(lines(folder / "set.jsonl", *(ROW | {"image": n} for n in names)))
    assert [s.photo.name for s in read.select(limit=1)] == ["a.jpg", "a.jpg"]
    assert [s.photo.name for s in read.select(only=[7, "b"], skip=["b.png"])] == [names[3]]
    assert len(set(read.select(limit=1).files())) == 4
    with pytest.raises(DataError, match="no photo with the id or name 'c'"):
        read.select(skip=["c"])


@pytest.mark.parametrize(
    ("box", "stated", "expected"),
    [
        ([120, 50, 180, 90], None, [120, 50, 180, 90]),
        ([120, 50, 60, 40], None, [120, 50, 180, 90]),
        ([10, 20, 50, 60], "xywh", [10, 20, 60, 80]),
        ([10, 20, 50, 60], None, "say which with --boxes"),
        ([120, 50, 300, 40], None, "leaves its 200x100 photo"),
        ([0.1, 0.2, 0.5, 0.6], None, "in pixels"),
    ],
)
@pytest.mark.parametrize("tables", [False, True])
def test_json_boxes_must_fit_one_format(folder, box, stated, expected, tables):
    row = {"image_id": 7, "sentences": [{"sent": "one"}, "two"], "bbox": box, "category_id": 3}
    content = {"annotations": [row], "categories": [{"id": 3, "name": "hat"}]}
    file = write_json(folder / "ovvg.json", content if tables else [row | {"category": "hat"}])
    assert holds_sentences(file)
    if isinstance(expected, str):
        with pytest.raises(DataError, match=expected):
            read_sentences(file, boxes=stated)
    else:
        target = [([expected], None, "hat")]
        assert plain(read_sentences(folder, boxes=stated)) == [
            ("000000000007.jpg", text, target) for text in ("one", "two")
        ]


def test_other_files_hold_no_sentences(folder):
    labels = coco_labels(["cup"], {"a.jpg": (200, 100, [("cup", (1, 2, 3, 4))])})
    labels["images"][0]["caption"] = "a cup"
    labels["annotations"][0]["text"] = "EXIT"
    write_json(folder / "labels.json", labels)
    write_json(folder / "results.json", [{"image_id": 0, "bbox": [1, 2, 3, 4], "score": 1}])
    lines(folder / "log.jsonl", {"text": "started"})
    assert not holds_sentences(folder)
    with pytest.raises(DataError, match="no sentences in"):
        read_sentences(folder)
    assert holds_sentences(lines(folder / "generated.jsonl", ROW))
    assert not holds_sentences(folder)
    (folder / "labels.json").unlink()
    assert holds_sentences(folder)


@pytest.fixture
def release(tmp_path):
    name = "COCO_train2014_000000000000.jpg"
    photo(tmp_path / "images" / "mscoco" / "images" / "train2014" / name)
    labels = coco_labels(["cup"], {name: (200, 100, [("cup", (10, 20, 30, 40))])})
    labels["annotations"][0]["id"] = 5
    # As Python 2 pickles it, with "café" as bytes.
    refs = (
        b"(lp0\n(dS'ann_id'\nI5\nsS'image_id'\nL0L\nsS'split'\nS'testA'\nsS'sentences'\n"
        b"(l(dS'sent'\nS'caf\\xc3\\xa9 cup'\nsa(dS'sent'\nS''\nsasa."
    )
    for group in ("refcoco+", "refcocog"):
        write_json(tmp_path / group / "instances.json", labels)
        (tmp_path / group / "refs(umd).p").write_bytes(refs)
        (tmp_path / group / "refs(google).p").write_bytes(b"not read")
    return tmp_path


def test_refcoco_release(release):
    read = read_sentences(release)
    assert [(s.group, s.split) for s in read] == [("refcoco+", "testA"), ("refcocog", "testA")]
    assert plain(read)[0][1:] == ("café cup", [([[10, 20, 40, 60]], None, "cup")])
    assert "left out: 2" in read.notes[1]
    assert plain(read_sentences(release / "refcocog")) == plain(read)[1:]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps([OrderedDict()]), "asks for collections.OrderedDict"),
        (pickle.dumps([{"ann_id": 1}]), "missing required field"),
        (pickle.dumps([1, 2])[:-3], "not a RefCOCO file"),
        (pickle.dumps([{"ann_id": 6, "image_id": 0, "split": "", "sentences": []}]), "lacks"),
    ],
)
def test_pickles_hold_plain_references_only(release, content, message):
    (file := release / "refcocog" / "refs(umd).p").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_sentences(file)


def entities(folder, caption, size=(200, 100)):
    def box(names, *edges):
        tags = zip(("xmin", "ymin", "xmax", "ymax"), edges, strict=True)
        corners = "".join(f"<{tag}>{edge}</{tag}>" for tag, edge in tags)
        return f"<object>{''.join(f'<name>{n}</name>' for n in names)}<bndbox>{corners}</bndbox>"

    for name in ("Sentences", "Annotations"):
        (folder / name).mkdir()
    (folder / "Sentences" / "b.txt").write_bytes(f"\ufeff{caption}\r\n\r\n".encode())
    (folder / "Annotations" / "b.xml").write_text(
        f"<annotation><filename>b.jpg</filename><size><width>{size[0]}</width><height>{size[1]}"
        f"</height></size>{box('12', 1, 1, 20, 30)}</object>{box('1', 41, 11, 60, 50)}</object>"
        "<object><name>3</name><nobndbox>0</nobndbox><scene>1</scene></object></annotation>"
    )
    (folder / "val.txt").write_text("b\n\n")
    (folder / "train.txt").write_text("c\n")
    return folder


def test_entities_by_hand_and_back(folder):
    caption = "[/EN#1/people Two men] , [/EN#2/people/other one] in [/EN#3/scene a café] ."
    read = read_sentences(entities(folder, caption))
    targets = [
        ([[0, 0, 20, 30], [40, 10, 60, 50]], (0, 7), "people"),
        ([[0, 0, 20, 30]], (10, 13), "people/other"),
        ([], (17, 23), "scene"),
    ]
    assert plain(read) == [("b.png", "Two men , one in a café .", targets)]
    assert (read.split, read[0].generated, holds_sentences(folder)) == ("val", False, True)
    write_captions([replace(read[0], generated=True)], folder / "copy")
    again = read_sentences(folder / "copy")
    assert (plain(again), again[0].generated) == (plain(read), True)
    with pytest.raises(DataError, match="new or empty folder"):
        write_captions(read, folder)
    with pytest.raises(DataError, match="names c, which has no file"):
        read_sentences(folder, training=True)


def test_entities_on_the_stored_pixels_of_a_turned_photo(folder):
    photo(folder / "images" / "b.png", orientation=6)
    [sentence] = read_sentences(entities(folder, "[/EN#2/people A man]"))
    assert sentence.targets[0].boxes.tolist() == [[70, 0, 100, 20]]


@pytest.mark.parametrize(
    ("caption", "size", "message"),
    [("[/EN#1/people A man", (200, 100), "b.txt, line 1"), ("A man", (400, 200), "resized")],
)
def test_bad_entities(folder, caption, size, message):
    with pytest.raises(DataError, match=message):
        read_sentences(entities(folder, caption, size))


def test_shared_sets(data_sets):
    for name, counts in {"refcoco": (784, 93), "flickr": (615, 123)}.items():
        read = read_sentences(data_sets / name)
        assert (len(read), len(read.photos)) == counts


def cues(objects, seeds=1):
    names, boxes = zip(*objects, strict=True)
    found = [set() for _ in objects]
    for seed in range(seeds):
        for expression in describe(np.array(boxes), names, np.random.default_rng(seed)):
            found[expression.target].add(expression.cue)
    return found


def cup(left, top=0, side=10):
    return "cup", (left, top, left + side, top + side)


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([cup(0)], [{"name"}]),
        ([cup(0), cup(4)], [set(), set()]),
        ([cup(0), cup(2, 30)], [{"top"}, {"bottom"}]),
        (
            [cup(0), cup(20), cup(40)],
            [{"left"}, {"middle", "from left", "from right"}, {"right"}],
        ),
        ([cup(0), cup(20), cup(24), cup(60)], [{"left"}, set(), set(), {"right"}]),
        ([cup(0), cup(90, 0, 20)], [{"left", "smaller", "back"}, {"right", "larger", "front"}]),
        (
            [("towel", (0, 0, 9, 9)), ("bath_towel", (500, 500, 509, 509))],
            [set(), {"name"}],
        ),
        (
            [("person", (0, 0, 20, 50)), ("person", (0, 90, 20, 140)), ("hat", (5, 0, 15, 8))],
            [{"top", "wearing"}, {"bottom", "not wearing"}, {"name"}],
        ),
        (
            [cup(0), cup(60), ("fork", (12, 0, 22, 10))],
            [{"left", "left of", "next to", "nearest to"}, {"right"}, {"name"}],
        ),
        (
            [cup(10, 10), cup(300, 10), ("table", (0, 0, 99, 50))],
            [{"left", "on"}, {"right"}, {"name", "with"}],
        ),
    ],
)
def test_only_clear_geometry_is_described(objects, expected):
    assert cues(objects, seeds=8) == expected


def test_a_description_has_one_target_and_mirrors():
    def described(boxes, names):
        return list(describe(boxes, names, np.random.default_rng(0)))

    random, swap = np.random.default_rng(1), {"left": "right", "right": "left"}
    kinds = set()
    for _ in range(60):
        corners, names = random.uniform(0, 200, (7, 2)), random.choice(list("xyz"), 7).tolist()
        boxes = np.hstack([corners, corners + random.uniform(5, 60, (7, 2))])
        own, mirrored = (
            described(boxes, names),
            described(boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1], names),
        )
        assert len({e.text for e in own}) == len({(e.text, e.target) for e in own})
        assert {(e.target, swap.get(e.cue, e.cue)) for e in own if e.kind == "position"} == {
            (e.target, e.cue) for e in mirrored if e.kind == "position"
        }
        kinds |= {expression.kind for expression in own}
    assert kinds == {"name", "position", "order", "size", "relation"}
    assert described(np.zeros((0, 4)), []) == []


@pytest.fixture
def lvis(folder):
    names = ["sofa", "pillow", "speaker_(stero_equipment)", "trombone", "hat"]
    pillows = [("pillow", (10, 10, 20, 20)), ("pillow", (150, 10, 20, 20))]
    first = [*pillows, ("sofa", (0, 50, 90, 40)), ("hat", (100, 70, 9, 9))]
    second = [pillows[0], (names[2], (60, 60, 20, 20)), ("trombone", (150, 60, 30, 20))]
    labels = coco_labels(names, {"a.jpg": (200, 100, first), "b.png": (200, 100, second)})
    labels["images"][0] |= {"neg_category_ids": [], "not_exhaustive_category_ids": [4]}
    return write_json(folder / "lvis.json", labels)


def test_built_expressions(lvis):
    def targets(**options):
        built = build_expressions(read_dataset(lvis), **options)
        return sorted((s.photo.stem, s.targets[0].category[:7]) for s in built)

    paper = [("a", "pillow"), ("a", "pillow"), ("b", "pillow"), ("b", "speaker")]
    assert targets() == paper
    assert targets(per_class=2) == [*paper[:2], paper[3]]
    assert targets(classes="novel") == [*paper, ("b", "trombon")]
    assert ("a", "sofa") in targets(classes="all")


def test_built_captions(lvis):
    phrases = [
        [(s.text[slice(*t.span)], len(t.boxes), t.category) for t in s.targets]
        for s in build_captions(read_dataset(lvis))
    ]
    sofa = ("a sofa", 1, "base")
    assert phrases == [[sofa], [sofa, ("two pillows", 2, "novel")]]


@pytest.mark.parametrize(("options", "count"), [(["t.jsonl"], 4), (["t", "--captions"], 2)])
def test_the_command_writes_what_is_read_as_generated(lvis, options, count):
    done = run_command("sentences", lvis, "--out", *options, cwd=lvis.parent)
    assert done.returncode == 0, done.stderr
    assert [s.generated for s in read_sentences(lvis.parent / options[0])] == [True] * count
