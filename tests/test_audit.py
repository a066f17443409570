import itertools

import pytest
from checks import encoded
from labelled import coco_labels, write_json

from synground import DataError, data
from synground.datasets import read_dataset
from synground.evaluation.audit import audit
from synground.evaluation.protocols import choose_protocol
from synground.photos.fingerprints import fingerprint, have_copies
from synground.provenance import Names, Part, Photos, Provenance, coco_id, model_provenance
from synground.runtime.checkpoints import Checkpoints

NOTHING = {
    "photos": Photos(complete=True),
    "classes": Names(complete=True),
    "words": Names(complete=True),
}


@pytest.fixture
def check(tmp_path):
    def run(provenance, files=("a.jpg",), names=("okapi",), protocol=None, **options):
        photos = {file: (9, 9, [(names[0], (0, 0, 5, 5))]) for file in files}
        dataset = read_dataset(write_json(tmp_path / "x.json", coco_labels(names, photos)))
        return audit(provenance, dataset, choose_protocol(dataset, protocol), **options)

    return run


def trained(**lists):
    return Provenance((Part("head", "A test.", **NOTHING | lists),))


def statuses(verdicts):
    return [verdict.status for verdict in verdicts.values()]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("000000039769.jpg", 39769),
        ("val2017/000000039769.webp", 39769),
        ("COCO_val2014_000000000139.jpg", 139),
        ("000000039769_jpg.rf.86c72d.jpg", 39769),
        ("000139.jpg", None),
        ("202401011200.jpg", None),
    ],
)
def test_coco_ids_come_only_from_official_names(name, expected):
    assert coco_id(name) == expected


def test_fingerprints_know_copies_from_other_photos(photos):
    originals = [fingerprint(photo) for photo in photos.values()]
    copies = [
        fingerprint(encoded(photo.resize((200, 200)), "JPEG", quality=30))
        for photo in photos.values()
    ]
    for (n, copy), (m, original) in itertools.product(enumerate(copies), enumerate(originals)):
        assert have_copies([copy], [original]) == [n == m]


def test_a_renamed_copy_is_seen_and_a_missing_photo_is_unknown(check, photos, tmp_path):
    photos["cat"].save(tmp_path / "trained.png")
    photos["cat"].reduce(2).save(tmp_path / "renamed.jpg", quality=50)
    photos["coffee"].save(tmp_path / "new.jpg")
    trained(photos=Photos.of([tmp_path / "trained.png"])).write(tmp_path / "record")
    result = check(Provenance.read(tmp_path / "record"), ["renamed.jpg", "new.jpg", "missing.jpg"])
    assert statuses(result.photos) == ["seen", "unseen", "unknown"]
    assert result.regime == "leakage"


def test_ids_alone_cannot_clear_a_photo_with_another_name(check):
    files = ["000000000007.jpg", "000000000008.jpg", "7.jpg"]
    result = check(trained(photos=Photos((7,), complete=True)), files)
    assert statuses(result.photos) == ["seen", "unseen", "unknown"]


def test_classes_are_seen_under_other_spellings_and_senses(check):
    record = trained(classes=Names(("hot dog", "computer mouse"), complete=True))
    result = check(record, names=["Hot_Dogs", "mouse", "dog"])
    assert statuses(result.classes) == ["seen", "seen", "unseen"]


def test_only_complete_records_of_every_part_are_leak_free(check):
    assert check(trained()).regime == "leak-free"
    assert check(trained(classes=Names(("cat",)))).regime == "unknown"
    both = Provenance((*trained().parts, *Provenance.unknown("tower").parts))
    assert check(both).regime == "unknown"


@pytest.mark.parametrize(("role", "regime"), [("base", "leak-free"), ("novel", "leakage")])
def test_ov_coco_allows_training_on_base_classes_only(check, role, regime):
    roles = data.coco_classes()
    record = trained(classes=Names(tuple(n for n in roles if roles[n] == role), complete=True))
    assert check(record, names=list(roles), protocol="ov-coco").regime == regime


def test_wordings_are_looked_up_in_the_lexicon_and_the_records(check, model):
    record = trained(words=Names(("sitting thing",), complete=True))
    result = check(record, wordings=["Couches", "Sitting things", "a glorp to nap on"], model=model)
    assert list(result.wordings.values()) == [
        ("seen", ("lexicon",)),
        ("seen", ("head",)),
        ("unseen", ()),
    ]


def test_the_default_model_saw_the_coco_classes_and_is_never_clean(check, model):
    result = check(model.provenance, names=list(data.coco_classes()), protocol="ov-coco")
    assert all("proposer" in verdict.seen_by for verdict in result.classes.values())
    assert "leakage regime" in result.summary()[-1]
    assert check(model.provenance).regime == "unknown"


def test_a_checkpoint_is_unknown_until_it_has_a_record(check, tmp_path):
    sources = Checkpoints(tmp_path / "proposer", tmp_path / "namer")
    trained().write(sources.proposer / "provenance.json")
    assert statuses(check(model_provenance(sources)).classes) == ["unknown"]
    trained().write(sources.namer / "provenance.json")
    result = check(model_provenance(sources), names=["okapi", "cat"])
    assert list(result.classes.values()) == [("unseen", ()), ("seen", ("score calibration",))]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"version": 2, "stages": []}, "has version 2"),
        ({"parts": [{"name": "a", "trained_on": ""}]}, "version"),
        ({"version": 1, "parts": []}, "length >= 1"),
        ({"version": 1, "parts": [{"name": "a", "trained_on": "", "clases": {}}]}, "clases"),
        (
            {
                "version": 1,
                "parts": [{"name": "a", "trained_on": "", "photos": {"fingerprints": ["f"]}}],
            },
            "fingerprints",
        ),
    ],
)
def test_a_bad_record_is_refused(tmp_path, record, cause):
    with pytest.raises(DataError, match=cause):
        Provenance.read(write_json(tmp_path / "provenance.json", record))


def test_exactly_the_tuning_half_was_seen(model, data_sets):
    dataset = read_dataset(data_sets / "coco-dev")
    result = audit(model.provenance, dataset, choose_protocol(dataset))
    seen = {photo for photo, verdict in result.photos.items() if verdict.status == "seen"}
    assert seen == set((data_sets / "coco-dev/tune.txt").read_text().split())
