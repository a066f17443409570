"""Tiny checkpoints with random weights, saved as folders. Each has 4 blocks of width 32."""

import io
import json

import sentencepiece
import torch
import transformers
from safetensors.torch import save_file

from synground.data import coco_classes

SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
}


def shaken(model):
    """Seeded weights with no unit norms or zero biases, which could hide a mistake."""
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        weight.data.normal_(1 if "norm" in name and name.endswith("weight") else 0, 0.08)
    return model.eval().requires_grad_(False)


def save_siglip(folder):
    """Patches of 16 pixels, photos of 64, texts of 64 tokens, a joint space of 32."""
    config = transformers.SiglipConfig(
        text_config=SIZES | {"vocab_size": 400, "bos_token_id": None, "eos_token_id": 1},
        vision_config=SIZES | {"image_size": 64},
    )
    shaken(transformers.SiglipModel(config)).save_pretrained(folder)
    tokenizer = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(coco_classes()),
        model_writer=tokenizer,
        model_type="bpe",
        vocab_size=400,
        byte_fallback=True,
        pad_id=0,
        eos_id=1,
        bos_id=2,
        unk_id=3,
        num_threads=1,
        minloglevel=2,
    )
    (folder / "tokenizer.model").write_bytes(tokenizer.getvalue())
    return folder


def save_eva(folder, patch_size=16):
    """Photos of 4 by 4 patches, texts of 77 tokens, a joint space of 24."""
    import open_clip

    config = open_clip.get_model_config("EVA02-B-16")
    side = 4 * patch_size
    sizes = {"embed_dim": 32, "depth": 4, "num_heads": 2, "img_size": side}
    config["embed_dim"] = 24
    config["vision_cfg"] |= {
        "image_size": side,
        "timm_model_kwargs": sizes | {"patch_size": patch_size},
    }
    config["text_cfg"] |= {"width": 16, "heads": 2, "layers": 2}
    model = open_clip.CustomTextCLIP(24, config["vision_cfg"], config["text_cfg"])
    folder.mkdir(parents=True, exist_ok=True)
    save_file(shaken(model).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return folder


def save_dinov2(folder, registers=0):
    """Patches of 14 pixels."""
    family = "Dinov2WithRegisters" if registers else "Dinov2"
    extra = {"num_register_tokens": registers} if registers else {}
    config = getattr(transformers, f"{family}Config")(
        **SIZES, **extra, image_size=56, patch_size=14
    )
    shaken(getattr(transformers, f"{family}Model")(config)).save_pretrained(folder)
    return folder
