import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from synground import weights
from synground.errors import ModelError, SyngroundError, TrainingError
from synground.provenance import Names, Part
from synground.training.curves import plot_curves
from synground.weights import Header, Weights

PART = Part("head", "toys", classes=Names(("café",), complete=True))
TENSORS = {"head.w": np.arange(6, dtype=np.float16).reshape(2, 3).T, "header.n": np.array(7)}
WEIGHTS = Weights(Header("model", {"namer": "a/b@c"}, {"sizes": [1, 2]}, (PART,)), TENSORS)


def test_a_file_gives_back_its_header_and_tensors(tmp_path):
    WEIGHTS.write(tmp_path / "new/w.safetensors")
    read = Weights.read(tmp_path / "new/w.safetensors", "tower", "model")
    assert read.header == WEIGHTS.header
    for name, value in TENSORS.items():
        np.testing.assert_array_equal(read.tensors[name], value, strict=True)
    assert list(read.under("head")) == ["w"]
    (tmp_path / "plain").touch()
    assert (tmp_path / "new/w.safetensors").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "not a readable weights file"),
        (lambda path: path.mkdir(), "not a readable weights file"),
        (lambda path: path.write_bytes(b"PK\3\4 a pickle"), "not a readable weights file"),
        (lambda path: save_file({}, path), "not made by Synground"),
        (lambda path: save_file({}, path, {"synground": '{"version": 2}'}), "has version 2"),
        (lambda path: save_file({}, path, {"synground": '{"version": 1}'}), "field `kind`"),
        (WEIGHTS.write, "needs a file from `synground pretrain synclip`"),
    ],
)
def test_other_files_are_refused_with_the_cause(tmp_path, make, cause):
    make(tmp_path / "w")
    with pytest.raises(ModelError, match=cause):
        Weights.read(tmp_path / "w", "tower")


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(tensors, path, header):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    WEIGHTS.write(tmp_path / "w")
    monkeypatch.setattr(weights, "save_file", fill_the_disk)
    with pytest.raises(SyngroundError, match=r"cannot write .*No space"):
        WEIGHTS.write(tmp_path / "w")
    assert [path.name for path in tmp_path.iterdir()] == ["w"]
    assert Weights.read(tmp_path / "w", "model").header == WEIGHTS.header


def test_curves_show_losses_and_validation_figures_but_not_the_rate(tmp_path):
    def pixels(history):
        plot_curves(history, tmp_path / "curves.png")
        with Image.open(tmp_path / "curves.png", formats=["PNG"]) as image:
            return np.asarray(image)

    history = {"loss/box": [(n, 1 / n) for n in range(1, 300)], "validation/$AP$": [(299, 50.0)]}
    drawn = pixels(history)
    assert np.array_equal(drawn, pixels(history | {"rate": [(1, 0.1)]}))
    assert not np.array_equal(drawn, pixels(history | {"validation/$AP$": [(150, 50.0)]}))
    with pytest.raises(TrainingError, match="no losses"):
        pixels({"rate": [(1, 0.1)]})
