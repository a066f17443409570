import numpy as np
import pytest
from labelled import coco_labels, write_json
from PIL import Image

from synground import DataError
from synground.datasets import read_dataset
from synground.photos.fingerprints import MAX_DISTANCE, fingerprint, turned_fingerprints
from synground.training import duplicates
from synground.training.duplicates import Marks
from synground.training.examples import read_training_set
from synground.training.splits import hold_out, without_copies


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SYNGROUND_CACHE", str(tmp_path_factory.mktemp("cache")))


def picture(seed):
    pixels = np.random.default_rng(seed).integers(256, size=(24, 32), dtype=np.uint8)
    return Image.fromarray(pixels).resize((96, 72), Image.Resampling.BICUBIC)


def labelled(folder, photos, read=read_training_set):
    """`photos` maps a file name to an image and the letters of its classes."""
    folder.mkdir(exist_ok=True)
    entries = {}
    for name, (image, classes) in photos.items():
        image.save(folder / name)
        entries[name] = (*image.size, [(letter, (1, 1, 9, 9)) for letter in classes])
    return read(write_json(folder / "x.json", coco_labels(list("abcd"), entries)))


def names(dataset):
    return {sample.name for sample in dataset.samples}


def classes(dataset):
    return {dataset.names[number] for sample in dataset.samples for number in sample.classes}


def test_turned_fingerprints_are_those_of_the_turned_photos(photos):
    cat = photos["cat"].resize((64, 64))
    wanted = {fingerprint(image) for image in (cat, *map(cat.transpose, Image.Transpose))}
    views = [view.tobytes().hex() for view in turned_fingerprints(cat)]
    assert (views[0], set(views)) == (fingerprint(cat), wanted)


def test_copies_stay_on_one_side(tmp_path, photos):
    cat = photos["cat"].reduce(2)
    copies = [cat, cat.reduce(2), cat.point(lambda v: v * 0.8), *map(cat.transpose, (0, 2, 5))]
    cats = {f"cat{n}.jpg": (image, "a") for n, image in enumerate(copies)}
    augmented = {f"x_jpg.rf.{n}af3.jpg": (picture(n), "a") for n in range(3)}
    others = {f"y{n}_jpg.rf.af3.jpg": (picture(n), "a") for n in range(3, 14)}
    dataset = labelled(tmp_path, cats | augmented | others)
    assert Marks.of(dataset).groups().tolist() == [0] * 6 + [6] * 3 + list(range(9, 20))
    drawn = set()
    for seed in range(8):
        train, validation = map(names, hold_out(dataset, 0.4, seed))
        assert (len(train), len(validation), train | validation) == (12, 8, names(dataset))
        assert all(
            group.keys() <= train or group.keys() <= validation for group in (cats, augmented)
        )
        assert names(hold_out(dataset, 0.4, seed)[1]) == validation
        drawn |= validation
    assert len(drawn) > 15


@pytest.mark.parametrize("read", [read_training_set, read_dataset])
def test_every_class_trains_and_those_that_can_be_spared_validate(tmp_path, read):
    kinds = ["bd", "b", "c", "c", "", *"a" * 7]
    dataset = labelled(tmp_path, {f"{n}.png": (picture(n), k) for n, k in enumerate(kinds)}, read)
    for seed in range(5):
        train, validation = hold_out(dataset, 0.1, seed)
        assert (classes(train), classes(validation), len(validation)) == ({*"abcd"}, {*"abc"}, 3)


@pytest.mark.parametrize(
    ("pictures", "kinds", "share", "held"),
    [
        ([0], "a", 0.5, 0),
        ([0, 1], "aa", 0.1, 1),
        ([0, 1], "aa", 0.9, 1),
        ([0, 1], "aa", 0, 0),
        ([0, 1], "ab", 0.5, 0),
        ([0, 1], ["a", ""], 0.5, 0),
        ([0, 0, 0, 0], "aaaa", 0.5, 0),
        ([0, 0, 0, 1, 1], "aaaaa", 0.1, 2),
    ],
)
def test_tiny_sets(tmp_path, pictures, kinds, share, held):
    photos = {f"{n}.png": (picture(seed), kinds[n]) for n, seed in enumerate(pictures)}
    train, validation = hold_out(labelled(tmp_path, photos), share, 0)
    assert len(train) == len(pictures) - held
    assert len(validation) == held if held else validation is None


@pytest.mark.parametrize("share", [-0.1, 1, float("nan")])
def test_an_impossible_share_is_refused(tmp_path, share):
    with pytest.raises(DataError, match="from 0 to below 1"):
        hold_out(labelled(tmp_path, {"a.png": (picture(0), "a")}), share, 0)


def test_a_user_s_validation_split_loses_its_copies_of_training_photos(tmp_path):
    seen = {"a.png": picture(0), "b_png.rf.01.jpg": picture(1)}
    given = {"c.jpg": picture(0).transpose(4), "b_png.rf.02.jpg": picture(2), "d.png": picture(3)}
    train, validation = (
        labelled(tmp_path / name, {file: (image, "a") for file, image in photos.items()})
        for name, photos in (("t", seen), ("v", given))
    )
    clean = without_copies(validation, train)
    assert names(clean) == {"d.png"}
    assert "2 of 3, such as c.jpg" in clean.notes[0]
    assert without_copies(clean, train) is clean
    assert without_copies(train, train) is None


@pytest.mark.parametrize(("distance", "least", "most"), [(MAX_DISTANCE, 495, 500), (41, 0, 0)])
def test_large_sets_find_their_copies_without_comparing_all_pairs(distance, least, most):
    random = np.random.default_rng(0)
    prints = random.integers(2**64, size=(3000, 8, 4), dtype=np.uint64)
    changed = random.permuted(np.tile(np.arange(256) < distance, (500, 1)), axis=1)
    prints[500:1000, 5] = prints[:500, 0] ^ np.packbits(changed, axis=1).view(np.uint64)
    prints[2000:] = prints[2000]  # a video of a still scene
    groups = Marks(prints, [None] * 3000).groups()
    assert least <= (groups[500:1000] == np.arange(500)).sum() <= most
    assert groups[1000:].tolist() == [*range(1000, 2000), *[2000] * 1000]
    pairs = duplicates._candidates(prints.reshape(-1, 4), prints[:, 0])
    assert sum(len(rows) for rows, _ in pairs) < 8 * 3000**2 / 20
