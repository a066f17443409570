"""The one-time work that needs PyTorch: tokenizers, the concept bank's vectors, compiled graphs."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.numpy import load_file, save_file

from synground import data
from synground.arrays import Array, is_same_vector, unit
from synground.errors import ModelError
from synground.lexicon.file import Concept
from synground.networks.pretrained import Networks, load_networks, quiet
from synground.progress import progress
from synground.runtime.checkpoints import Checkpoints
from synground.runtime.prepared import ROUTER_FILE, SHAPES_FILE
from synground.runtime.pytorch import TorchRuntime
from synground.text.concepts import anchor_phrases
from synground.text.routing import Router
from synground.text.towers import NAMER_TOKENIZER, PROPOSER_TOKENIZER, TextTowers

ANCHORS_FILE = data.FOLDER / "anchors.safetensors"
CHUNK = 128


def prepare_text(checkpoints: Checkpoints, bank: Sequence[Concept], folder: Path) -> None:
    """Write all that the text side needs, apart from the towers themselves."""
    towers = float_text_towers(checkpoints, folder)
    phrases = anchor_phrases(bank)
    proposer = [
        vector
        for start in progress(range(0, len(phrases), CHUNK), "Reading concepts")
        for vector in towers.proposer_vectors(phrases[start : start + CHUNK])
    ]
    if any(vector is None for vector in proposer):
        raise ModelError(f"{checkpoints.proposer} reads too few tokens for the concept names")
    # The default namer's vectors ship with the package, as they take minutes to compute.
    namer = unit(load_file(ANCHORS_FILE)["namer"].astype(np.float32))
    probe = towers.namer_vectors(phrases[:1])[0]
    if len(namer) != len(phrases) or not is_same_vector(probe, namer[0]):
        namer = namer_anchors(towers, phrases)
    router = Router.fit(namer, np.array(proposer), len(bank))
    save_file({k: np.ascontiguousarray(v) for k, v in asdict(router).items()}, folder / ROUTER_FILE)


def float_text_towers(checkpoints: Checkpoints, folder: Path) -> TextTowers:
    """Open the text towers in float32, after writing their tokenizers and shapes to a folder."""
    networks = load_networks(checkpoints)
    (folder / SHAPES_FILE).write_text(json.dumps(asdict(networks.shapes)), encoding="utf-8")
    shutil.copyfile(checkpoints.namer / "tokenizer.model", folder / NAMER_TOKENIZER)
    with quiet("transformers"):
        tokenizer = transformers.CLIPTokenizer.from_pretrained(checkpoints.proposer)
    tokenizer.backend_tokenizer.save(str(folder / PROPOSER_TOKENIZER))
    runtime = TorchRuntime(networks, torch.device("cpu"), "float32")
    return TextTowers(runtime, networks.shapes, folder)


def namer_anchors(towers: TextTowers, phrases: Sequence[str]) -> Array:
    """The namer's vector for each anchor phrase, (N, D)."""
    starts = progress(range(0, len(phrases), CHUNK), "Reading concepts")
    return np.concatenate([towers.namer_vectors(phrases[at : at + CHUNK]) for at in starts])


def banked_networks(checkpoints: Checkpoints, router: Router) -> Networks:
    """The networks, ready to run."""
    networks = load_networks(checkpoints)
    namer, proposer = map(torch.tensor, router.bank)
    networks.fill_banks(proposer, namer)
    return networks
