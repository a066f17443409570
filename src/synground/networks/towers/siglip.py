"""SigLIP 2 as a `Tower`. It is made of the namer's layers, so its updates fit `NamerImage`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from sentencepiece import SentencePieceProcessor
from torch import Tensor

from synground.networks.namer import NamerImage, NamerText
from synground.networks.pretrained import load_pretrained
from synground.networks.towers.base import TextTower, Tower


class SiglipTower(Tower):
    """The towers in the folder of a transformers checkpoint."""

    class_tokens = 0

    def __init__(self, folder: Path) -> None:
        super().__init__()
        siglip = load_pretrained(transformers.SiglipModel, folder)
        namer, config = NamerImage(siglip), siglip.config.vision_config
        self.patches, self.blocks, self.norm = namer.patches, namer.blocks, namer.norm
        self.value, self.head_norm, self.head_mlp = namer.value, namer.head_norm, namer.head_mlp
        self.head = siglip.vision_model.head
        self.patch_size, self.image_size = config.patch_size, config.image_size
        self.width = self.joint_dim = config.hidden_size
        self.heads = config.num_attention_heads

        tokenizer = SentencePieceProcessor(model_proto=(folder / "tokenizer.model").read_bytes())
        limit = siglip.config.text_config.max_position_embeddings

        def tokenise(texts: list[str]) -> Tensor:
            rows = [[*tokenizer.encode(t.lower())[: limit - 1], tokenizer.eos_id()] for t in texts]
            return torch.tensor([row + [tokenizer.pad_id()] * (limit - len(row)) for row in rows])

        self.text = TextTower(tokenise, NamerText(siglip).eval())

    def project(self, tokens: Tensor) -> Tensor:
        values = self.value(tokens)
        return values + self.head_mlp(self.head_norm(values))

    def _feed_forward(self, block: Any, x: Tensor) -> Tensor:
        return block.fc2(block.activation(block.fc1(block.norm2(x))))

    def _embed(self, pixels: Tensor) -> Tensor:
        return self.patches(pixels)

    def _qkv(self, block: Any, x: Tensor) -> Sequence[Tensor]:
        return block.qkv(block.norm1(x)).chunk(3, dim=-1)

    def _merge(self, block: Any, mixed: Tensor) -> Tensor:
        return block.proj(mixed)

    def _pool(self, tokens: Tensor) -> Tensor:
        return self.head(tokens)
