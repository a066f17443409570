"""A tiny Grounding DINO and a tiny CLIP ResNet with random weights, and sentences to train on."""

import json

import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw
from safetensors.torch import save_file

from synground.runtime.checkpoints import CLIP_RESNET

SIZES = {"d_model": 64, "num_queries": 12, "encoder_layers": 1, "decoder_layers": 2}
SIZES |= {"encoder_ffn_dim": 64, "decoder_ffn_dim": 64}
SIZES |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
# For each photo, its shapes' colours and boxes.
SHAPES = {
    "wide.png": {"red": (10, 12, 60, 70), "blue": (95, 40, 150, 110)},
    "tall.png": {"blue": (15, 10, 75, 65), "red": (50, 95, 110, 150)},
}


def save_dino(folder):
    """With BERT's own tokenizer, whose ids of "." and the like transformers relies on."""
    swin = {"embed_dim": 8, "depths": [1] * 4, "num_heads": [1] * 4, "window_size": 4}
    bert = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.GroundingDinoConfig(
        backbone_config=transformers.SwinConfig(**swin, drop_path_rate=0.0, out_indices=[2, 3, 4]),
        text_config=transformers.BertConfig(
            **bert, intermediate_size=16, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
        ),
        max_text_len=32,
        dropout=0.0,
        fusion_droppath=0.0,
        **SIZES,
    )
    torch.manual_seed(0)
    model = transformers.GroundingDinoForObjectDetection(config)
    for name, weight in model.named_parameters():  # no zero layers, and no saturated scores
        weight.data += 0.02 * torch.randn_like(weight)
        weight.data *= 0.1 if name == "model.decoder.layer_norm.weight" else 1
    model.save_pretrained(folder)
    size = {"shortest_edge": 128, "longest_edge": 192}
    transformers.GroundingDinoProcessor(
        transformers.GroundingDinoImageProcessorPil(size=size),
        transformers.AutoTokenizer.from_pretrained("google-bert/bert-base-uncased"),
    ).save_pretrained(folder)
    return folder


def save_clip(folder):
    import open_clip

    design = open_clip.get_model_config("RN50")
    design["vision_cfg"] |= {"layers": [1] * 4, "width": 4}
    design["text_cfg"] |= {"width": 16, "heads": 2, "layers": 1}
    torch.manual_seed(0)
    folder.mkdir(parents=True)
    save_file(open_clip.CLIP(**design).state_dict(), folder / "open_clip_model.safetensors")
    stated = {"model_cfg": design, "preprocess_cfg": {"mean": [0.5] * 3, "std": [0.25] * 3}}
    (folder / "open_clip_config.json").write_text(json.dumps(stated))
    (folder / "tokenizer.json").symlink_to(hf_hub_download(CLIP_RESNET, "tokenizer.json"))
    return folder


def save_expressions(folder):
    """The photos of `SHAPES`, and a file with an expression for each shape."""
    folder.mkdir(parents=True)
    lines = []
    for name, shapes in SHAPES.items():
        photo = Image.new("RGB", (160, 120) if name == "wide.png" else (120, 160), "white")
        for colour, box in shapes.items():
            ImageDraw.Draw(photo).rectangle(box, fill=colour)
            lines.append({"image": name, "text": f"{colour} car", "box": box, "category": "car"})
        photo.save(folder / name)
    (folder / "expressions.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return folder / "expressions.jsonl"
