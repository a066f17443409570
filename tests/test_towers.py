"""The towers against their libraries' own forward passes, and stored updates."""

import copy
import json

import numpy as np
import open_clip
import pytest
import tiny
import torch
import transformers
from torch.nn import functional as F

from synground.errors import ModelError
from synground.networks.namer import NamerImage
from synground.networks.towers import LAST_BLOCKS, load_tower
from synground.networks.updates import add_adapters, apply_updates, collect_updates, join_updates
from synground.weights import Header, Weights

TEXTS = ["A Cat", "hot_dog, " * 90]


def close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def noise(height, width):
    return torch.tensor(np.random.default_rng(0).integers(0, 256, (2, height, width, 3), "uint8"))


def normalised(pixels, mean, std):
    return ((pixels / 255 - torch.tensor(mean)) / torch.tensor(std)).permute(0, 3, 1, 2)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("towers")
    return {"siglip": tiny.save_siglip(root / "siglip"), "eva": tiny.save_eva(root / "eva")}


@pytest.fixture(scope="module")
def towers(folders):
    return {name: load_tower(folder) for name, folder in folders.items()}


def test_siglip_equals_transformers(folders, towers):
    tower, pixels = towers["siglip"], noise(48, 96)
    model = transformers.SiglipModel.from_pretrained(folders["siglip"])
    expected = model.vision_model(
        normalised(pixels, [0.5] * 3, [0.5] * 3),
        interpolate_pos_encoding=True,
        output_hidden_states=True,
    )
    dense = tower(pixels, taps=(1, 3))
    close(dense.tokens.flatten(1, 2), expected.last_hidden_state)
    close(dense.taps[0].flatten(2).mT, expected.hidden_states[2])
    close(tower.embed_images(pixels), F.normalize(expected.pooler_output))
    ids = tower.text.tokenise(TEXTS)
    assert (ids.shape, ids[0, -1], ids[1, -1]) == ((2, 64), 0, 1)  # padded; cut before the end mark
    close(tower.embed_texts(TEXTS), F.normalize(model.text_model(ids).pooler_output))


@pytest.mark.parametrize("grid", [(4, 4), (3, 6)])
def test_eva_equals_open_clip(folders, towers, grid):
    tower, pixels = towers["eva"], noise(16 * grid[0], 16 * grid[1])
    model = open_clip.create_model(f"local-dir:{folders['eva']}").eval().requires_grad_(False)
    trunk = model.visual.trunk
    # timm would resize positions with antialiasing, which SynCLIP does not.
    positions = trunk.pos_embed[:, 1:].mT.unflatten(2, (4, 4))
    trunk.set_input_size(tuple(pixels.shape[1:3]))
    trunk.pos_embed[:, 1:] = F.interpolate(positions, grid, mode="bicubic").flatten(2).mT
    inputs = normalised(pixels, open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD)
    tokens, taps = trunk.forward_intermediates(inputs, [1, 3])
    dense = tower(pixels, taps=(1, 3))
    close(tower.project(dense.tokens).flatten(1, 2), trunk.head(tokens[:, 1:]))
    close(list(dense.taps), taps)
    close(tower.embed_images(pixels), model.encode_image(inputs, normalize=True))
    close(tower.embed_texts(TEXTS), model.encode_text(open_clip.tokenize(TEXTS), normalize=True))


@pytest.mark.parametrize("mode", ["csa-paper", "csa-release", "qq", "value"])
def test_last_blocks_follow_their_formulas(towers, mode):
    tower, pixels = towers["eva"], noise(32, 48)[:1]
    block, x = tower.blocks[-1], tower.begin(pixels, 3)[0]
    layers = (block.attn.q_proj, block.attn.k_proj, block.attn.v_proj)
    q, k, v = (layer(block.norm1(x)) for layer in layers)
    heads = []
    for head in (slice(0, 16), slice(16, 32)):
        qq, kk = q[:, head] @ q[:, head].T, k[:, head] @ k[:, head].T
        attention = {
            "csa-paper": (qq / 4).softmax(1) + (kk / 4).softmax(1),
            "csa-release": qq.softmax(1) + kk.softmax(1),
            "qq": qq.softmax(1),
            "value": torch.eye(7),
        }
        heads.append(attention[mode] @ v[:, head])
    z = block.attn.proj(block.attn.norm(torch.cat(heads, 1)))
    if mode in ("csa-paper", "value"):
        z = x + z + block.mlp(block.norm2(x + z))
    dense = tower(pixels, mode)
    close(dense.tokens.reshape(6, 32), tower.norm(z[1:]))
    close((dense.q[0], dense.k[0]), (q[1:], k[1:]))


@pytest.mark.parametrize("family", ["siglip", "eva"])
@pytest.mark.parametrize("mode", LAST_BLOCKS)
def test_a_pass_may_be_split(towers, family, mode):
    tower, pixels = towers[family], noise(32, 48)
    split = tower.finish(tower.begin(pixels, 2), (2, 3), 2, mode)
    close(split.tokens, tower(pixels, mode).tokens)


def trained(tower, rank, seed=0):
    student, generator = copy.deepcopy(tower), torch.Generator().manual_seed(seed)
    if rank:
        add_adapters(student.blocks[-1], rank, generator)
    else:
        student.blocks[-1].requires_grad_()
    for weight in student.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn(weight.shape, generator=generator)
    return student


@pytest.mark.parametrize("family", ["siglip", "eva"])
@pytest.mark.parametrize("rank", [0, 2])
def test_a_file_restores_a_trained_tower(folders, towers, family, rank, tmp_path):
    tower, pixels = towers[family], noise(32, 48)
    student = trained(tower, rank)
    header = Header("tower", {"tower": str(folders[family])}, {"last_block": "qq"})
    Weights(header, collect_updates(student, tower)).write(tmp_path / "tower.safetensors")
    restored = load_tower(tmp_path / "tower.safetensors")
    close(restored(pixels).tokens, student(pixels, "qq").tokens)
    assert not torch.allclose(restored(pixels).tokens, tower(pixels, "qq").tokens, atol=0.01)
    assert restored.origin.identity != tower.origin.identity


@pytest.mark.parametrize("rank", [0, 2])
def test_updates_mix_and_join(towers, rank):
    tower = towers["siglip"]

    def change(updates):
        changed = copy.deepcopy(tower)
        apply_updates(changed, updates)
        return changed.blocks[-1].fc1.weight - tower.blocks[-1].fc1.weight

    first, second = (collect_updates(trained(tower, rank, seed), tower) for seed in (0, 1))
    close(change(collect_updates(trained(tower, rank), tower, 0.7)), 0.7 * change(first))
    close(change(join_updates(first, second)), change(first) + change(second))


def test_updates_fit_the_namer(folders, towers):
    tower, pixels = towers["siglip"], noise(32, 48)
    student = trained(tower, 2)
    with torch.no_grad():
        namer = NamerImage(transformers.SiglipModel.from_pretrained(folders["siglip"]))
    namer.bank.fill(torch.eye(32))
    apply_updates(namer, collect_updates(student, tower))
    vectors, _ = namer(pixels, torch.tensor([[[0, 0, 1, 0.5]]] * 2))
    top_row = student.project(student(pixels).tokens[:, 0].mean(1))
    close(vectors[:, 0] / namer.scale, F.normalize(top_row))


@pytest.mark.parametrize(
    "name", ["blocks.9.fc1.weight.delta", "blocks.0.fc1.weight.delta", "blocks.0.fc1.weight.down"]
)
def test_updates_that_do_not_fit_are_refused(towers, name):
    with pytest.raises(ModelError, match=name):
        apply_updates(towers["siglip"], {name: np.ones((1, 32), np.float32)})


def test_other_checkpoints_are_refused(tmp_path):
    with pytest.raises(ModelError, match="not a readable weights file"):
        load_tower(tmp_path / "absent.safetensors")
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": {"vision_cfg": {}}}))
    with pytest.raises(ModelError, match="has no open_clip_model"):
        load_tower(tmp_path)
    (tmp_path / "open_clip_model.safetensors").touch()
    with pytest.raises(ModelError, match="not an EVA02-CLIP"):
        load_tower(tmp_path)
