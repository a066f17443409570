import json
import logging
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
from faster_coco_eval.core import mask as mask_tools
from labelled import write_json
from miniature import HEIGHT, WIDTH, save_sets
from PIL import Image
from safetensors.numpy import load_file, save_file
from torchvision import ops
from typer.testing import CliRunner

from synground import SyngroundError
from synground.cli import app
from synground.datasets import read_dataset
from synground.datasets.masks import to_rle
from synground.detector import Detector
from synground.evaluation import evaluate
from synground.networks.fvit import Levels, Rpn, tapped_blocks
from synground.networks.fvit_scores import fuse, pool_dense, select
from synground.networks.fvit_settings import Scoring
from synground.networks.towers import load_tower
from synground.provenance import Part, Provenance
from synground.results.pasting import paste_mask
from synground.text.prompts import prompts
from synground.training.examples import Examples
from synground.training.fvit.losses import REGIONS, mask_targets
from synground.training.fvit.presets import PRESETS
from synground.training.fvit.samples import Augmented, base_examples
from synground.training.fvit.train import FVitRecipe, train_fvit
from synground.training.settings import Machine, Schedule
from synground.weights import Header, Weights

CPU = Machine("cpu")


def small(name="ov-lvis-b", **changes):
    preset = PRESETS[name].changed(side=96, prompts=1, epochs=1, batch_size=2)
    design = replace(preset.design, channels=16, proposals=40)
    return replace(preset, **{"design": design, "anchors": 64, "regions": 16} | changes)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = save_sets(tmp_path_factory.mktemp("sets"), photos=2)
    file = tiny.save_siglip(folder / "siglip") / "model.safetensors"
    # As it comes, the tiny tower gives all texts nearly the same vector.
    weights = {
        name: value * (6 if name.startswith("text_model.encoder") and "proj.w" in name else 1)
        for name, value in load_file(file).items()
    }
    save_file(weights, file)
    return folder


@pytest.fixture(scope="module")
def lvis(root):
    return read_dataset(root / "lvis" / "lvis_v1_train.json")


@pytest.fixture(scope="module")
def overfit(root, lvis):
    """The file of a detector that has learnt two photos by heart."""
    schedule = Schedule(260, 1, 2e-3, weight_decay=0, warmup_steps=20, clip_norm=1)
    preset = small(
        protocol="coco", schedule=schedule, jitter=(1, 1), flip=0, anchors=16, regions=48
    )
    alone = replace(preset.design.scoring, base_share=0)  # a random tower's opinion is noise
    preset = replace(preset, design=replace(preset.design, scoring=alone))
    train_fvit(lvis, load_tower(root / "siglip"), preset, root / "fvit.safetensors", machine=CPU)
    return root / "fvit.safetensors"


def recipe_and_source(dataset, tower, preset):
    examples = base_examples(dataset, preset)
    detector = Detector(tower, preset.design, examples.names, Provenance.unknown("tower"))
    return FVitRecipe(detector, preset), Augmented(examples, preset)


def test_fusion_on_a_case_worked_by_hand():
    head = torch.tensor([[4.0, 1, 3]]).log()  # p = 1/2, 1/8, 3/8
    tower = torch.tensor([[1.0, 8, 7]]).log() / 10  # u = 1/16, 1/2, 7/16
    scores = fuse(head, tower, torch.tensor([True, False]), Scoring(10, 1 / 3, 1 / 2, 0, 0.5, 9))
    # (1/4 * 1/16) ** (1/3) and (1/8 * 1/2) ** (1/2)
    assert scores.tolist() == [pytest.approx([1 / 4, 1 / 4])]
    swapped = fuse(head, tower, torch.tensor([False, True]), Scoring(10, 0, 1, 0, 0.5, 9))
    assert swapped.tolist() == [pytest.approx([1 / 16, 1 / 8])]


def test_patches_are_normalised_before_they_are_pooled():
    dense = torch.tensor([[[100.0, 0]], [[0, 1]]])[None]
    pooled = pool_dense(dense, torch.tensor([[0.0, 0, 28, 14], [14, 0, 28, 14]]), 14)
    assert pooled.tolist() == [[0.5, 0.5], [0, 1]]


@pytest.mark.parametrize("max_boxes", [3, 20, 500])
def test_selection_equals_suppressing_every_candidate(max_boxes):
    random = torch.Generator().manual_seed(0)
    boxes = torch.rand(200, 4, generator=random) * 4 + torch.tensor([0, 0, 10, 10])
    scores = torch.rand(200, 5, generator=random) * torch.tensor([1, 0.6, 0.5, 0.4, 0.1])
    expected = [
        (scores[row, kind].item(), row, kind)
        for kind in range(5)
        for row in ops.nms(boxes, scores[:, kind], 0.4).tolist()
        if scores[row, kind] >= 0.2
    ]
    rows, kinds = select(boxes, scores, Scoring(1, 0, 0, 0.2, 0.4, max_boxes))
    found = list(zip(rows.tolist(), kinds.tolist(), strict=True))
    assert found == [entry[1:] for entry in sorted(expected, reverse=True)[:max_boxes]]


def test_anchors_and_pooling_keep_their_place_at_a_stride_of_three_and_a_half():
    strides = [3.5, 7, 14, 28, 56]
    centres = [(torch.arange(448 // stride) + 0.5) * stride for stride in strides]
    maps = [
        torch.stack([x.expand(len(x), -1), torch.full((len(x),) * 2, n)])[None]
        for n, x in enumerate(centres)
    ]
    levels = Levels(maps, strides)
    boxes = torch.tensor([[400.0, 20, 420, 40], [100, 100, 260, 260], [60, 60, 360, 360]])
    pooled = levels.pool(boxes, 1).flatten(1)
    assert pooled.numpy() == pytest.approx(np.array([[410, 0], [180, 1], [210, 2]]), abs=1e-3)
    anchors = Rpn(2, strides, 10)(levels)
    last_square = anchors.boxes[anchors.counts[0] - 2]
    assert (last_square - 127 * 3.5).tolist() == [-14, -14, 14, 14]


def test_regions_are_drawn_a_quarter_positive():
    objects = torch.tensor([[0.0, 0, 10, 10], [50, 50, 60, 60]])
    boxes = torch.cat([objects[1:].repeat(30, 1), torch.tensor([[0.0, 0, 10, 4]]).repeat(30, 1)])
    rows, owners = REGIONS.draw(boxes, objects, 16, np.random.default_rng(0))
    assert owners.tolist() == [1] * 4
    assert (rows < 30).tolist() == [True] * 4 + [False] * 12
    assert len(rows.unique()) == 16


def test_pasting_equals_bilinear_sampling():
    mask, box = np.random.default_rng(0).random((28, 28)), np.array([-3.2, 5.5, 40.7, 29.1])
    x, y = (
        (torch.arange(n) + 0.5 - box[i]) / (box[i + 2] - box[i]) for i, n in enumerate((50, 28))
    )
    grid = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).double() * 2 - 1
    sampled = torch.nn.functional.grid_sample(
        torch.tensor(mask)[None, None], grid[None], align_corners=False
    )
    assert np.array_equal(paste_mask(mask, box, (50, 28)), sampled[0, 0] >= 0.5)


def test_the_presets_are_the_papers():
    assert len(set(prompts("Hot_Dog"))) == 63
    assert prompts("Orange_(fruit)", 1) == ["a photo of an orange (fruit)."]
    assert [tapped_blocks(n) for n in (12, 24, 4)] == [(3, 5, 7, 11), (6, 10, 14, 23), (1, 1, 2, 3)]
    halved = PRESETS["ov-lvis-l"].changed(epochs=12, batch_size=32).schedule
    assert (halved.learning_rate, halved.drops) == (5e-5, (8, 11))
    assert PRESETS["ov-coco-b"].schedule.rate(5000, 1684) == 1e-4


def test_boxes_and_masks_follow_the_augmented_pixels(root, tmp_path):
    labels = json.loads((root / "lvis" / "lvis_v1_train.json").read_text())
    photo = Image.new("RGB", (WIDTH, HEIGHT))
    triangle = [20, 10, 70, 10, 20, 60]  # no mirror image of itself
    inside = mask_tools.decode(to_rle(json.dumps([triangle]).encode(), WIDTH, HEIGHT))
    photo.paste("red", mask=Image.fromarray(inside * 255))
    photo.save(tmp_path / "a.png")
    labels["images"] = [labels["images"][0] | {"file_name": "a.png"}]
    labels["annotations"] = [
        {"image_id": 1, "category_id": 1, "bbox": [20, 10, 50, 50], "segmentation": [triangle]}
    ]
    dataset, preset = read_dataset(write_json(tmp_path / "a.json", labels)), small(jitter=(0.6, 2))
    source = Augmented(Examples(dataset), preset)
    items = [source.load(0, np.random.default_rng(seed)) for seed in range(12)]
    for item in items:
        region = item.objects.boxes
        red = item.pixels[None, None, :, :, 0] / 255
        seen = ops.roi_align(red, [region], 28, aligned=True)[:, 0] >= 0.5
        wanted = mask_targets(item.objects, torch.tensor([0]), region)
        assert (seen == wanted).float().mean() > 0.95
    assert {bool(item.objects.masks[0, -10, 2]) for item in items} == {True, False}
    assert {torch.equal(i.objects.boxes, i.objects.frames) for i in items} == {True, False}


@pytest.mark.parametrize("objects", [True, False])
def test_every_parameter_of_the_head_gets_a_gradient(root, lvis, objects):
    tower = load_tower(root / "siglip")
    recipe, source = recipe_and_source(lvis, tower, small(jitter=(1, 1)))
    if not objects:
        source = Augmented(Examples(lvis).keep_classes([]), small())
    sum(recipe([source.load(0, np.random.default_rng(0))]).values()).backward()
    for name, weight in recipe.head.named_parameters():
        assert weight.grad.isfinite().all(), name
        assert weight.grad.any() or not objects or name.startswith("pyramid.fpn.layer_blocks"), name
    assert all(weight.grad is None for weight in tower.parameters())


def test_a_photos_losses_do_not_depend_on_its_batch(root, lvis):
    recipe, source = recipe_and_source(lvis, load_tower(root / "siglip"), small())
    first, second = (source.load(number, np.random.default_rng(number)) for number in (0, 1))
    together, apart = recipe.train()([first, second]), [recipe([second]), recipe([first])]
    assert together == {name: apart[0][name] + apart[1][name] for name in together}
    assert recipe([replace(first, seed=1)])["objectness"] != apart[1]["objectness"]


def test_background_regions_count_for_their_weight(root, lvis):
    recipe, _ = recipe_and_source(lvis, load_tower(root / "siglip"), small())
    item = Augmented(Examples(lvis).keep_classes([]), small()).load(0, np.random.default_rng(0))
    recipe.head.box.scale.data.zero_()  # two base classes and the background are equally likely
    assert recipe([item])["class"].item() == pytest.approx(0.9 * math.log(3))


@pytest.mark.parametrize(
    ("preset", "file", "novel", "base"),
    [
        ("ov-coco-b", "annotations/instances_train2017.json", "cat", "car"),
        ("ov-lvis-b", "lvis/lvis_v1_train.json", "hand_glass", "person"),
    ],
)
def test_novel_classes_get_no_supervision(root, tmp_path, preset, file, novel, base):
    labels = json.loads((root / file).read_text())
    ids = {category["name"]: category["id"] for category in labels["categories"]}

    def head_without(name):
        kept = [entry for entry in labels["annotations"] if entry["category_id"] != ids.get(name)]
        assert len(kept) < len(labels["annotations"]) or name is None
        classes = labels["categories"]
        if name == novel and "lvis" in file:  # nor does its name matter
            classes = [c | {"name": "zebra"} if c["name"] == name else c for c in classes]
        changed = labels | {"annotations": kept, "categories": classes}
        dataset = read_dataset(
            write_json(tmp_path / f"{name}.json", changed), images=root / "train2017"
        )
        out, settings = tmp_path / f"{name}.safetensors", small(preset, jitter=(1, 1))
        train_fvit(dataset, load_tower(root / "siglip"), settings, out, machine=CPU)
        weights = Weights.read(out, "detector")
        assert novel not in weights.header.parts[-1].classes.names
        return np.concatenate([value.ravel() for value in weights.under("head").values()])

    whole = head_without(None)
    assert np.array_equal(whole, head_without(novel))
    assert not np.array_equal(whole, head_without(base))


def test_the_head_overfits_boxes_and_masks(overfit, lvis):
    result = evaluate(lvis, detector=Detector.load(overfit), masks=True, resamples=0)
    # Every box over IoU 0.5 learns a score of 1, so rounding decides which of them is reported.
    assert min(result.box["AP50"].value, result.mask["AP50"].value) > 80
    assert result.box["AP"].value > 50
    assert {verdict.status for verdict in result.audit.classes.values()} == {"seen"}
    assert {verdict.status for verdict in result.audit.photos.values()} == {"seen"}
    boxes, overlaps = result.predictions, []
    for photo, sample in enumerate(lvis.samples):
        for kind, mask in zip(sample.classes, sample.masks, strict=True):
            best = boxes.masks[(boxes.photos == photo) & (boxes.classes == kind)][0]
            found, true = (to_rle(shape, WIDTH, HEIGHT) for shape in (best, mask))
            overlaps.append(mask_tools.iou([found], [true], [0])[0, 0])
    assert np.median(overlaps) > 0.82  # a filled box would overlap its ellipse by 0.78


@pytest.mark.parametrize(("turn", "stored"), [(6, Image.ROTATE_90), (8, Image.ROTATE_270)])
def test_masks_are_given_in_the_frame_of_the_labels(overfit, root, tmp_path, turn, stored):
    detector, results = Detector.load(overfit), []
    # A mask head that is off centre, so that no mirror image would pass.
    ramp = torch.linspace(-1, 1, 28)
    detector.head.mask.register_forward_hook(lambda _, __, out: 0 * out + ramp + 2 * ramp[:, None])
    upright, exif = Image.open(root / "train2017" / f"{1:012}.jpg"), Image.Exif()
    exif[274] = turn
    upright.save(tmp_path / "1.png")
    upright.transpose(stored).save(tmp_path / "2.png", exif=exif)
    for number, size in ((1, (WIDTH, HEIGHT)), (2, (HEIGHT, WIDTH))):
        labels = {
            "images": [
                {"id": 1, "file_name": f"{number}.png", "width": size[0], "height": size[1]}
            ],
            "annotations": [
                {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]}
                | {"segmentation": [[0, 0, 9, 0, 9, 9]]}
            ],
            "categories": [{"id": 1, "name": "car_(automobile)"}],
        }
        file = write_json(tmp_path / "labels.json", labels)
        mask = evaluate(file, detector=detector, masks=True, resamples=0).predictions.masks[0]
        results.append(mask_tools.decode(to_rle(mask, *size)))
    assert results[0].any()
    assert np.array_equal(Image.fromarray(results[0]).transpose(stored), results[1])


def test_wordings_replace_a_classs_text_and_keep_it_a_base_one(overfit, lvis):
    detector = Detector.load(overfit)
    classes = detector.classes(["Person", "zebra"], ["zebra", "person"])
    assert classes.base.tolist() == [True, False]
    assert torch.equal(classes.texts[[1, 0, 2]], detector.classes(["person", "zebra"]).texts)
    first, second = lvis.names[:2]
    columns = {"same": {first: "PERSON"}, "swapped": {first: second, second: first}}
    changes = evaluate(lvis, detector=detector, wordings=columns, resamples=0).wordings["all"]
    assert changes.columns["same"].loss.value == 0
    assert changes.columns["swapped"].loss.value > 30


def test_a_killed_search_resumes(overfit, lvis, monkeypatch, caplog):
    detector, seen = Detector.load(overfit), []
    whole, encode = evaluate(lvis, detector=detector, masks=True, resamples=0), detector.encode

    def dying(photo):
        seen.append(photo)
        if len(seen) == 2:
            raise KeyboardInterrupt
        return encode(photo)

    monkeypatch.setattr(detector, "encode", dying)
    with pytest.raises(KeyboardInterrupt):
        evaluate(lvis, detector=detector, masks=True, resamples=0)
    with caplog.at_level(logging.INFO):
        resumed = evaluate(lvis, detector=detector, masks=True, resamples=0)
    assert seen[2:] == seen[1:2]
    assert "1 of 2 photos are done" in caplog.text
    assert resumed.to_json() == whole.to_json()
    assert resumed.predictions.masks.tolist() == whole.predictions.masks.tolist()


def test_a_detector_that_finds_nothing_scores_zero(overfit, lvis):
    detector = Detector.load(overfit)
    detector.design = replace(detector.design, scoring=Scoring(90, 0.1, 0.6, 1.1, 0.5, 300))
    result = evaluate(lvis, detector=detector, masks=True, resamples=0)
    assert (result.box["AP"].value, result.mask["AP"].value) == (0, 0)


def test_the_file_holds_all_but_the_pretrained_tower(tmp_path, lvis):
    base = tiny.save_eva(tmp_path / "eva", patch_size=14)
    update = {"norm.weight.delta": np.linspace(-1, 1, 32, dtype=np.float32)}
    stage = Part("SynCLIP", "Some photos.")
    header = Header("tower", {"tower": str(base)}, {"last_block": "csa-release"}, (stage,))
    Weights(header, update).write(tmp_path / "tower.safetensors")
    tower, preset = load_tower(tmp_path / "tower.safetensors"), small().changed(side=84)
    train_fvit(lvis, tower, preset, tmp_path / "a.safetensors", machine=CPU)
    (tmp_path / "tower.safetensors").unlink()
    loaded = Detector.load(tmp_path / "a.safetensors")
    assert [p.name for p in loaded.provenance.parts] == [
        "pretrained tower",
        "SynCLIP",
        "F-ViT head",
    ]

    built = Detector(tower, preset.design, lvis.names[:2], loaded.provenance)
    built.save(tmp_path / "b.safetensors")
    Detector.load(tmp_path / "b.safetensors").save(tmp_path / "c.safetensors")
    before, after = (
        detector.detect(
            detector.encode(lvis.samples[0].path), detector.classes(lvis.names), masks=True
        )
        for detector in (built, Detector.load(tmp_path / "c.safetensors"))
    )
    assert len(before.scores)
    np.testing.assert_equal(vars(before), vars(after))

    shutil.rmtree(base)
    tiny.save_eva(base, patch_size=16)
    with pytest.raises(SyngroundError, match="no longer holds the tower"):
        Detector.load(tmp_path / "a.safetensors")


def test_it_trains_and_detects_in_bfloat16(root, lvis, tmp_path):
    out, machine = tmp_path / "half.safetensors", Machine("cpu", "bfloat16")
    train_fvit(lvis, load_tower(root / "siglip"), small(), out, machine=machine)
    detector = Detector.load(out, device="cpu", precision="bfloat16")
    regions = detector.encode(lvis.samples[0].path)
    assert regions.boxes.dtype == torch.float32
    assert len(detector.detect(regions, detector.classes(lvis.names), masks=True).masks)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_commands_train_and_score_from_the_official_files(root, tmp_path):
    out, words = tmp_path / "fvit.safetensors", tmp_path / "words.tsv"
    words.write_text("class\tsynonym\ncat\tfeline\n")
    sizes = ["--size", 32, "--prompts", 1, "--epochs", 1, "--batch-size", 1, "--limit", 1]
    run("pretrain", "fvit", root / "annotations", "--tower", root / "siglip", "--out", out, *sizes)
    assert len(Detector.load(out).base_names) == 48
    scoring = ["--detector", out, "--protocol", "ov-coco", "--resamples", 0]
    record = json.loads(
        run("eval", root / "annotations", *scoring, "--wordings", words, "--json").stdout
    )
    assert record["data"]["split"] == "val2017"
    assert list(record["box"])[:2] == ["AP50 novel", "AP50 base"]
    assert record["wordings"]["novel"]["columns"]["synonym"]["classes"] == 1
    with pytest.raises(SyngroundError, match="no mask head"):
        run("eval", root / "annotations", *scoring, "--masks")
    with pytest.raises(SyngroundError, match="would overwrite"):
        run("eval", root / "annotations", *scoring, "--save-predictions", out)
    with pytest.raises(SyngroundError, match="neither a model nor predictions"):
        run("eval", root / "annotations", *scoring, "--predictions", words)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset", "coco"], "must be one of ov-coco-b"),
        (["--last-block", "csa"], "must be one of ordinary"),
        (["--preset", "ov-coco-b"], "lacks the classes of ov-coco"),
        (["--size", "100"], "multiples of 32"),
        (["--prompts", "64"], "there are 63 prompts"),
        (["--learning-rate", "0"], "must be above 0"),
        (["--out", "lvis/lvis_v1_train.json"], "would overwrite"),
        (["--out", "siglip/model.safetensors"], "exists and is no detector"),
        (["--tower", "fvit.safetensors"], "needs a file from `synground pretrain synclip`"),
    ],
)
def test_bad_requests_are_explained(root, overfit, monkeypatch, options, message):
    monkeypatch.chdir(root)
    with pytest.raises(SyngroundError, match=message):
        run("pretrain", "fvit", "lvis", "--tower", "siglip", "--out", "new.safetensors", *options)
    assert not (root / "new.safetensors").exists()


def test_training_from_python_does_not_overwrite_its_tower(root, lvis, tmp_path):
    file = tmp_path / "tower.safetensors"
    header = Header("tower", {"tower": str(root / "siglip")}, {"last_block": "ordinary"})
    Weights(header, {}).write(file)
    with pytest.raises(SyngroundError, match="exists and is no detector"):
        train_fvit(lvis, load_tower(file), small(), file)
