"""Whole SynCLIP runs on tiny random towers."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
from labelled import coco_labels, write_json
from typer.testing import CliRunner

from synground import SyngroundError
from synground.cli import app
from synground.datasets import read_dataset
from synground.networks.towers import Tower, load_tower
from synground.networks.vfm import Vfm
from synground.training.examples import Examples
from synground.training.processes import start
from synground.training.settings import Machine, Schedule
from synground.training.synclip import PRESETS, train_synclip
from synground.training.synclip.cache import Need, OutputCache
from synground.training.synclip.job import Job
from synground.training.synclip.photos import LinkedPhotos
from synground.training.synclip.texts import Texts
from synground.weights import Weights

CPU = Machine(device="cpu")
NAMES = ["person", "cat", "spoon"]  # the cat is novel in OV-COCO
LABELS = {
    "000000000001.jpg": (96, 96, [("person", (5, 5, 60, 80)), ("spoon", (50, 50, 30, 30))]),
    "000000000002.jpg": (96, 64, [("cat", (0, 0, 48, 32)), ("person", (24, 8, 48, 48))]),
    "000000000003.jpg": (64, 96, []),
}
SEVIC = {
    name: {"definition": f"a kind of {name}", "synonyms": [f"{name} 1", f"{name} 2"]}
    for name in [*NAMES, "space_helmet", "object", "background"]
}


@pytest.fixture(scope="module")
def root(tmp_path_factory, photos):
    root = tmp_path_factory.mktemp("synclip")
    tiny.save_siglip(root / "siglip2")
    tiny.save_eva(root / "eva02-b")
    tiny.save_eva(root / "eva02-l", patch_size=14)
    tiny.save_dinov2(root / "dinov2", registers=2)
    write_json(root / "sevic.json", SEVIC)
    write_json(root / "set" / "labels.json", coco_labels(NAMES, LABELS))
    (root / "set" / "images").mkdir()
    for (name, (*size, _)), photo in zip(LABELS.items(), photos.values(), strict=False):
        photo.resize(size).save(root / "set" / "images" / name)
    return root


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNGROUND_CACHE", str(tmp_path / "cache"))


def small(root, name, **changes):
    settings = PRESETS[name]
    sizes = {
        "tower": str(root / settings.tower),
        "vfm": str(root / "dinov2"),
        "side": 64,
        "patches": settings.patches and 12,
        "schedule": Schedule(epochs=2, batch_size=3, learning_rate=1e-3),
    }
    return replace(settings, **sizes | changes)


def train(root, out, settings, **options):
    options = {"sevic": root / "sevic.json", "machine": CPU} | options
    return train_synclip(read_dataset(root / "set"), out, settings, **options)


def job(root, settings):
    return Job(read_dataset(root / "set"), settings, root / "sevic.json", (), start(CPU), 0)


def tensors(result):
    return Weights.read(result.path, "tower").tensors


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_learns(root, tmp_path, name):
    settings = small(root, name, redraw=False)
    result = train(root, tmp_path / "tower.safetensors", settings)
    curves = {key[5:]: curve for key, curve in result.history.items() if key.startswith("loss/")}
    expected = {"clipself": 1, "declip": 2}.get(name.removesuffix("-l"), 3)
    assert list(curves) == ["content", "context", "semantic"][:expected]
    first, second = (sum(curve[step][1] for curve in curves.values()) for step in (0, 1))
    assert second < first
    assert len(result.epoch_seconds) == 2
    assert all(key.startswith("blocks.") and v.any() for key, v in tensors(result).items())
    assert load_tower(result.path).last_block == settings.last_block


@pytest.mark.parametrize("name", ["paper", "release"])
def test_a_step_follows_the_formulas(root, name):
    """From the networks' outputs to the three weighted sums, in plain loops."""
    from torchvision.ops import roi_align

    settings = small(root, name, k=3)
    made = job(root, settings)
    student, teacher, vfm = (
        made.recipe.student,
        made.recipe.teachers.tower,
        made.recipe.teachers.vfm,
    )
    student.blocks[0].attn.proj.weight.data *= 3  # so that the two cannot be mistaken
    item = made.source.load(1, np.random.default_rng(0))
    actual = {key: loss.item() for key, loss in made.recipe([item]).items()}

    def cos(a, b):
        return (a @ b / a.norm() / b.norm()).item()

    pixels = torch.tensor(item.pixels)[None]
    assert not pixels[0, 43:].any()  # 96x64 fills the top 64x43
    own, taught = (tower(pixels, settings.last_block) for tower in (student, teacher))
    x, y = student.project(own.tokens), teacher.project(taught.tokens).reshape(16, -1)
    boxes = (
        torch.tensor([[0, 0, 48, 32], [24, 8, 72, 56]]) / torch.tensor([96, 64 * 64 / 43] * 2) * 4
    )
    pooled = roi_align(x.permute(0, 3, 1, 2), [boxes], 1, aligned=True).flatten(1)
    crops = teacher.embed_images(torch.tensor(item.crops))
    content = sum(1 - cos(region, crop) for region, crop in zip(pooled, crops, strict=True))

    v, q, k = vfm(torch.tensor(item.vfm_pixels)[None])[0], own.q[0], own.k[0]
    s = np.array([[cos(a, b) for b in v] for a in v])
    g = [[(cos(q[i], q[j]) + cos(k[i], k[j])) / 2 for j in range(16)] for i in range(16)]
    context = np.mean([np.linalg.norm(s[i] - g[i]) for i in range(16)])

    semantic = 0
    for n in ("cat", "person"):
        parts = [f"{n} 1, {n} 2", f"a kind of {n}"][:: 1 if name == "paper" else -1]
        label, enriched = teacher.embed_texts([n, ", ".join([n, *parts])])
        a_label = np.array([cos(label, patch) for patch in x.reshape(16, -1)])
        a_sem = np.array([cos(enriched, patch) for patch in y])
        alpha = {"paper": 0.5, "release": 0.3}[name]
        target = alpha * s[np.argsort(a_sem)[-3:]].mean(0) + (1 - alpha) * a_sem
        if name == "paper":
            semantic += 0.05 * np.abs(a_label - target).sum() / (2 * 16)
        else:
            huber = sum(e * e / 2 if e <= 0.1 else 0.1 * (e - 0.05) for e in abs(a_label - target))
            p, t = (np.exp(a) / np.exp(a).sum() for a in (a_label, target))
            semantic += 0.1 * (huber + 0.1 * (p * np.log(p / t)).sum())
    expected = {"content": content, "context": 0.25 * context, "semantic": semantic}
    assert actual == pytest.approx(expected, rel=2e-3)
    assert made.recipe.counts([item]) == {"content": 2} | (
        {} if name == "paper" else {"semantic": 2}
    )


def test_crops_are_enlarged_and_centred(root, photos):
    item = job(root, small(root, "paper")).source.load(1, np.random.default_rng(0))
    crop = item.crops[0]  # 48x32 in the corner grows to 60x40, and is shown at 64x43
    assert np.flatnonzero(crop.any((1, 2))).tolist() == list(range(10, 53))
    expected = photos["cat"].resize((96, 64)).crop((0, 0, 60, 40)).resize((64, 43))
    assert np.abs(crop[10:53].astype(float) - expected).mean() < 6


def test_the_vfm_gives_patches_alone(root):
    vfm, pixels = Vfm(str(root / "dinov2")), torch.arange(28 * 42 * 3).byte().reshape(1, 28, 42, 3)
    centred = (pixels / 255 - torch.tensor([0.485, 0.456, 0.406])).permute(0, 3, 1, 2)
    expected = vfm.model(centred / torch.tensor([0.229, 0.224, 0.225])[:, None, None])
    torch.testing.assert_close(vfm(pixels), expected.last_hidden_state[:, -6:])


@pytest.mark.parametrize(("name", "changes"), [("cpu", {}), ("release", {"max_regions": 1})])
def test_the_cache_and_micro_batches_change_nothing(root, tmp_path, monkeypatch, name, changes):
    settings = small(root, name, **changes)
    plain = train(root, tmp_path / "plain.safetensors", settings, cache_gb=0)
    assert not list(tmp_path.glob("cache/**/synclip-*"))
    filling = train(root, tmp_path / "filling.safetensors", settings)
    for owner, method in ((Tower, "embed_images"), (Tower, "embed_texts"), (Vfm, "forward")):
        monkeypatch.delattr(owner, method)
    one_by_one = replace(CPU, micro_batch=1)
    cached = train(root, tmp_path / "cached.safetensors", settings, machine=one_by_one)
    for result in (filling, cached):
        for key in ("loss/content", "loss/context", "loss/semantic"):
            np.testing.assert_allclose(result.history[key], plain.history[key], rtol=1e-4)


def test_the_cache_keeps_to_its_budget():
    cache = OutputCache({"vfm": Need("", 1000), "crops": Need("", 10)}, 100, 21_500e-9)
    kept = {kind: sum(cache.keeps(kind, n) for n in range(100)) for kind in ("crops", "vfm")}
    assert kept == {"crops": 100, "vfm": 20}


@pytest.mark.parametrize("rank", [None, 2])
def test_saved_weights_are_mixed(root, tmp_path, rank):
    settings, out = small(root, "cpu", rank=rank), tmp_path / "tower.safetensors"

    def change(share):
        file = train(root, out, replace(settings, student_share=share)).path
        return (
            load_tower(file).blocks[-1].qkv.weight
            - load_tower(settings.tower).blocks[-1].qkv.weight
        )

    whole = change(1)
    assert whole.abs().max() > 1e-4
    torch.testing.assert_close(change(0.7), 0.7 * whole, atol=1e-6, rtol=0)


def test_training_goes_on_from_a_file_and_records_what_it_saw(root, tmp_path):
    first = train(root, tmp_path / "1.safetensors", small(root, "cpu", base_only=True))
    again = small(root, "cpu", tower=str(first.path), student_share=0)
    second = train(root, tmp_path / "2.safetensors", again)
    header = Weights.read(second.path, "tower").header
    assert header.bases == {"tower": str(root / "siglip2")}
    assert [p.classes.names for p in header.parts] == [("person", "spoon"), tuple(sorted(NAMES))]
    assert header.parts[0].photos.coco_ids == (1, 2, 3)
    assert {"spoon 2", "a kind of person"} < set(header.parts[0].words.names)
    assert not any("cat" in word for word in header.parts[0].words.names)
    before, after = (load_tower(result.path).state_dict() for result in (first, second))
    torch.testing.assert_close(after, before)


def test_links_add_names_and_base_only_removes_them(root, tmp_path):
    helmet = {"train2017/000000000002.jpg": (96, 64, [("space_helmet", (0, 0, 9, 9))])}
    link = read_dataset(write_json(tmp_path / "lvis.json", coco_labels(["space_helmet"], helmet)))
    dataset = read_dataset(root / "set")
    linked, base = (
        LinkedPhotos(Examples(dataset), [link], base_only=only)[1] for only in (False, True)
    )
    assert (linked.names, len(linked.boxes)) == (("cat", "person", "space_helmet"), 2)
    assert (base.names, base.boxes.tolist()) == (("person",), [[0.25, 0.125, 0.75, 0.875]])
    with pytest.raises(SyngroundError, match="labels none of the photos"):
        LinkedPhotos(Examples(dataset).take([0]), [link])


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"ssa": False}, "Cats"),
        ({"enriched": "name"}, "Cats"),
        ({"enriched": "synonyms"}, "Cats, cat 1, cat 2"),
        ({"enriched": "definition"}, "Cats, a kind of cat"),
    ],
)
def test_enriched_texts(root, changes, text):
    texts = Texts(["Cats", "zebu"], replace(PRESETS["paper"], **changes), root / "sevic.json")
    assert [texts.enriched[row] for row in texts.rows(["Cats", "zebu"])] == [text, "zebu"]
    assert [texts.names[row] for row in texts.rows([])] == ["object", "background"]


def test_the_lexicon_stands_in_for_sevic(monkeypatch, caplog):
    monkeypatch.undo()  # the usual cache holds the lexicon's index
    texts = Texts(["bicycle"], PRESETS["paper"], None)
    assert "bike" in texts.words
    assert "No SEViC file" in caplog.text


def command(root, data, out, *options):
    networks = ["--tower", root / "siglip2", "--vfm", root / "dinov2", "--epochs", "1"]
    arguments = ["pretrain", "synclip", data, "--out", out, *networks, "--device", "cpu", *options]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_command_takes_photos_without_labels(root, tmp_path):
    out, folder = (
        tmp_path / "tower.safetensors",
        shutil.copytree(root / "set/images", tmp_path / "a"),
    )
    with pytest.raises(SyngroundError, match="no labels"):
        command(root, folder, out)
    result = command(root, folder, out, "--regions", "grid", "--no-ssa", "--no-sar", "--limit", 2)
    assert result.exit_code == 0
    [part] = load_tower(out).origin.parts
    assert (part.photos.coco_ids, part.classes.names, part.words.names) == ((1, 2), (), ())


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("sevic.json", [], "overwrite the input"),
        ("set/labels.json", [], "overwrite the input"),
        ("siglip2/model.safetensors", [], "exists and is no tower"),
        ("new", ["--preset", "best"], "preset must be one of"),
        ("new", ["--alpha", "2"], "alpha must be from 0 to 1"),
        ("new", ["--k", "0"], "k must be at least 1"),
        ("new", ["--enriched", "all"], "enriched must be one of"),
        ("new", ["--cache-gb", "-1"], "0 or more"),
        ("new", ["--sevic", "set/labels.json"], "not a SEViC vocabulary"),
        ("new", ["--vfm", "siglip2"], "not a DINOv2"),
    ],
)
def test_bad_input_is_refused(root, monkeypatch, out, options, message):
    monkeypatch.chdir(root)
    with pytest.raises(SyngroundError, match=message):
        command(root, "set", out, "--sevic", "sevic.json", *options)
