"""Reading Label Studio's JSON export."""

import json

import numpy as np
import pytest
from PIL import Image

from synground import DataError
from synground.datasets import read_dataset

BOX = {"x": 50, "y": 10, "width": 10, "height": 40, "rotation": 0}


def region(kind="rectanglelabels", **value):
    size = {"original_width": 200, "original_height": 100}
    return {"id": "r1", "type": kind, "from_name": "label", "value": value, **size}


def task(number, *annotations, image="/data/local-files/?d=images/a%20b.jpg"):
    return {"id": number, "data": {"image": image}, "annotations": annotations, "predictions": [7]}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "images").mkdir()
    Image.new("RGB", (200, 100)).save(tmp_path / "images" / "a b.jpg")

    def read(*tasks):
        (tmp_path / "export.json").write_text(json.dumps(tasks), "utf-8-sig")
        return read_dataset(tmp_path / "export.json")

    return read


def test_shapes(read):
    regions = [
        region(**BOX, rectanglelabels=["dog"]),
        region(**BOX | {"rotation": 90}, rectanglelabels=["cat"]),
        region("polygonlabels", points=[[0, 0], [50, 0], [25, 50]], polygonlabels=["dog"]),
        region("rectangle", **BOX),
        region("labels", **BOX, labels=["ant"]),
        region("choices", choices=["blurred"]),
        {"type": "relation", "from_id": "r1", "to_id": "r2"},
    ]
    dataset = read(task(3, {"result": regions}))
    [sample] = dataset.samples
    assert [dataset.names[n] for n in sample.classes] == ["dog", "cat", "dog", "ant"]
    expected = [[100, 10, 120, 50], [60, 10, 100, 30], [0, 0, 100, 50], [100, 10, 120, 50]]
    np.testing.assert_allclose(sample.boxes, expected, atol=1e-6)
    assert json.loads(sample.masks[2]) == [[0, 0, 100, 0, 50, 50]]


def test_which_annotation_counts(read):
    def named(name, day, **more):
        result = [region(**BOX, rectanglelabels=[name])]
        return {"result": result, "updated_at": f"2025-01-0{day}T10:00:00Z", **more}

    dataset = read(
        task(1, named("new", 2), named("old", 1), named("skipped", 3, was_cancelled=True)),
        task(2, named("true", 1, ground_truth=True), named("later", 2)),
        task(3, {"result": []}),
        task(4, named("skipped", 1, was_cancelled=True)),
        task(5),
    )
    assert dataset.names == ["new", "true"]
    assert [(s.id, s.width, len(s.boxes)) for s in dataset.samples] == [
        *((1, 200, 1), (2, 200, 1), (3, 200, 0))
    ]
    assert "not submitted are unused: 2" in dataset.notes[0]


@pytest.mark.parametrize(
    "image",
    [
        "/data/upload/4/0a1b2c3d-a%20b.jpg",
        "s3://bucket/set/a b.jpg",
        "/data/local-files/?d=x/a+b.jpg",
    ],
)
def test_addresses(read, tmp_path, image):
    dataset = read(task(1, {"result": [region(**BOX, rectanglelabels=["dog"])]}, image=image))
    assert dataset.samples[0].path == tmp_path / "images" / "a b.jpg"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (task(1), "no task has been submitted"),
        (task(1, {"result": [region("brushlabels", rle=[1])]}), "task 1, region r1 .* brush"),
        (task(1, {"result": [region(**BOX, rectanglelabels=[])]}), "has 0 labels"),
        (task(1, {"result": [region(rectanglelabels=["dog"])]}), "needs x, y"),
        (task(1, {"result": []}, image="some text"), "names no photo"),
        ({"image": "a.jpg", "id": 1, "annotation_id": 1}, "not JSON-MIN"),
    ],
)
def test_faults_are_named(read, entry, message):
    with pytest.raises(DataError, match=message):
        read(entry)
