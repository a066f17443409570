"""`synground pretrain ovvg`, on tiny networks."""

from dataclasses import replace

import numpy as np
import pytest
import tiny_dino
import torch
from checks import assert_same, iou
from typer.testing import CliRunner

import synground
from synground import DataError, ModelError, SyngroundError, TrainingError
from synground.cli import app
from synground.datasets import read_sentences
from synground.datasets.sentences import Sentence, Target
from synground.dino.bundle import Bundle
from synground.engines.dino import DinoEngine
from synground.lexicon.index import Lexicon
from synground.training.ovvg.presets import PRESETS
from synground.training.ovvg.samples import Samples
from synground.training.ovvg.train import OvvgRecipe, _untrained, train_ovvg
from synground.training.settings import Machine
from synground.weights import Weights

CPU = Machine("cpu", micro_batch=4)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("ovvg")


@pytest.fixture(scope="module")
def expressions(root):
    return read_sentences(tiny_dino.save_expressions(root / "data"))


@pytest.fixture(scope="module")
def captions(expressions):
    shapes = {
        colour: np.array([box], float) for colour, box in tiny_dino.SHAPES["wide.png"].items()
    }
    targets = (
        Target(shapes["red"], (0, 12), "vehicles"),
        Target(np.zeros((0, 4)), (16, 22), "scene"),
        Target(np.vstack([*shapes.values()]), (28, 36), "clothing"),
    )
    caption = Sentence(expressions[0].photo, "A automobile in a town with two hats", targets)
    return replace(expressions, sentences=(caption,))


@pytest.fixture(scope="module")
def pretrained(root):
    model = str(tiny_dino.save_dino(root / "dino"))
    return PRESETS["pretrained"].changed(model=model, side=128, batch_size=4)


@pytest.fixture(scope="module")
def leak_free(root):
    model = str(tiny_dino.save_clip(root / "clip"))
    return PRESETS["leak-free"].changed(model=model, side=128, sizes=tiny_dino.SIZES)


@pytest.fixture(params=["pretrained", "leak_free"])
def preset(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def trained(root, expressions, pretrained):
    longer = pretrained.changed(epochs=100, learning_rate=3e-3, drops=None, tower_rate=1.0)
    train_ovvg([expressions], longer, root / "trained.safetensors", machine=CPU)
    return root / "trained.safetensors"


def test_a_tiny_network_learns_its_sentences(trained, expressions):
    model = synground.load(trained, device="cpu")
    assert model.runtime == "Grounding DINO + LGFA + TIQS, cpu, float32"
    for sentence in expressions:
        found = model.engine.ground(model.encode(sentence.photo), sentence.text, 0.25, True)
        assert len(found) == 1
        assert iou(found.boxes[0], sentence.targets[0].boxes[0]) > 0.6
    part = model.provenance.parts[-1]
    assert (part.classes.names, part.classes.complete) == (("car",), True)
    assert len(part.photos.fingerprints) == 2


def test_every_trained_weight_gets_a_gradient(preset, expressions, captions):
    bundle = _untrained(preset)
    for weight in bundle.network.parameters():  # a zero layer would shield those before it
        weight.data += 0.01 * torch.randn_like(weight)
    samples = Samples([expressions, captions], bundle, Lexicon())
    items, recipe = [samples.load(n, None) for n in (2, 4)], OvvgRecipe(bundle.network, 0.1)
    together = recipe(items)
    for name, value in together.items():  # the shorter text's padding has no effect
        assert value.item() == pytest.approx(sum(recipe([i])[name].item() for i in items), 1e-3)
    sum(together.values()).backward()
    weights = dict(bundle.network.named_parameters())
    idle = [
        n for n, w in weights.items() if w.requires_grad and (w.grad is None or not w.grad.any())
    ]
    # Swin's own last norm is not part of a backbone, and a softmax ignores its keys' bias.
    assert [n for n in idle if "swin.layernorm" not in n and not n.endswith("key.bias")] == []
    assert all(w.grad.isfinite().all() for w in weights.values() if w.grad is not None)
    assert "lgfa.sigma" in weights


def test_the_loss_reaches_every_layer_and_the_proposals(pretrained, expressions):
    bundle, seen = _untrained(pretrained), []
    bundle.network.register_forward_hook(lambda _, __, outputs: seen.append(outputs))
    item = Samples([expressions], bundle, Lexicon()).load(0, None)
    loss = sum(OvvgRecipe(bundle.network, 0.1)([item]).values())
    [outputs] = seen
    stages = outputs.boxes, outputs.proposal_boxes, outputs.proposals
    for gradient in torch.autograd.grad(loss, stages):
        assert gradient.flatten(1).any(1).all()


@pytest.mark.parametrize("tiqs", [False, True])
def test_no_query_starts_in_the_padding(pretrained, expressions, tiqs):
    bundle, seen = _untrained(pretrained.changed(tiqs=tiqs)), []
    network, item = bundle.network, Samples([expressions], bundle, Lexicon()).load(0, None)
    core, recipe = network.detector.model, OvvgRecipe(network, 0.1)
    core.register_forward_hook(lambda _, __, outputs: seen.append(outputs))
    recipe([item])
    core.enc_output.bias.data = seen[0].encoder_last_hidden_state_text[0, 1].detach()
    for network.tuned in (False, True):  # the padding now matches the text perfectly
        recipe([item])
    assert [(own.init_reference_points == 1).any() for own in seen[1:]] == [True, False]


def test_a_captions_boxes_go_with_their_phrases(pretrained, captions):
    bundle = _untrained(pretrained)
    samples = Samples([captions], bundle, Lexicon())
    item = samples.load(0, None)
    phrases = [bundle.prompter.tokenizer.decode(item.ids[own].tolist()) for own in item.named]
    assert (phrases, item.truth.texts.tolist()) == (["a car", "two hats"], [0, 1, 1])
    np.testing.assert_allclose(item.truth.boxes[0], (10 / 160, 12 / 120, 60 / 160, 70 / 120))
    classes = samples.record().classes
    assert (classes.names, classes.complete) == (("automobile", "hat"), False)


@pytest.mark.parametrize(("lgfa", "tiqs"), [(True, False), (False, True)])
def test_the_file_holds_all_that_answers(preset, photos, tmp_path, lgfa, tiqs):
    bundle = _untrained(preset.changed(lgfa=lgfa, tiqs=tiqs))
    bundle.write(tmp_path / "file.safetensors")
    before = synground.Model(DinoEngine(bundle, Lexicon(), ("cpu", "float32"), None))
    after = synground.load(tmp_path / "file.safetensors", device="cpu")
    assert (after.runtime, after.provenance) == (before.runtime, before.provenance)
    assert ("LGFA" in after.runtime, "TIQS" in after.runtime) == (lgfa, tiqs)
    first, second = (model.find(photos["cat"], "sleepy cat", 0) for model in (before, after))
    assert_same(first, second)
    assert np.array_equal(first.scores, second.scores)


def test_the_command_trains_the_towers_at_a_tenth_of_the_rate(pretrained, expressions, tmp_path):
    out = tmp_path / "out.safetensors"
    arguments = [expressions.source, f"--out={out}", f"--model={pretrained.model}", "--no-lgfa"]
    arguments += ["--size=128", "--batch-size=4", "--device=cpu"]
    CliRunner().invoke(app, ["pretrain", "ovvg", *map(str, arguments)], catch_exceptions=False)
    before, after = (Bundle.open(source).network for source in (pretrained.model, out))
    assert (after.lgfa, after.tiqs) == (None, True)

    def step(first, second):  # Adam's first is the learning rate
        pairs = zip(first.parameters(), second.parameters(), strict=True)
        return max((a - b).abs().max().item() for a, b in pairs)

    assert step(before, after) == pytest.approx(1e-4, 0.05)
    assert list(map(step, before.towers(), after.towers())) == pytest.approx([1e-5] * 2, 0.05)


def test_mistakes_show_before_training(pretrained, leak_free, expressions, trained, tmp_path):
    long = replace(expressions, sentences=(replace(expressions[0], text="very " * 40 + "red"),))
    out, weights = tmp_path / "out.safetensors", f"{pretrained.model}/model.safetensors"
    for sentences, preset, file, kind, message in (
        (expressions, pretrained.changed(side=64), out, TrainingError, "at least 128"),
        (long, pretrained, out, DataError, "no sentence can be trained on.*limit is 32"),
        (expressions, pretrained, expressions.source, SyngroundError, "overwrite the input"),
        (expressions, pretrained, weights, SyngroundError, "overwrite the input"),
        (expressions, pretrained.changed(model=str(trained)), trained, SyngroundError, "overwrite"),
        (expressions, leak_free.changed(model=pretrained.model), out, ModelError, "open_clip"),
    ):
        with pytest.raises(kind, match=message):
            train_ovvg([sentences], preset, file, machine=CPU)
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_file_is_refused(trained, tmp_path):
    weights = Weights.read(trained, "grounding-dino")
    for lost, message in (("network.lgfa.sigma", "do not fit"), ("tokenizer", "does not describe")):
        tensors = {name: value for name, value in weights.tensors.items() if name != lost}
        Weights(weights.header, tensors).write(tmp_path / "damaged.safetensors")
        with pytest.raises(ModelError, match=message):
            synground.load(tmp_path / "damaged.safetensors")
