"""The OV-VG network (arXiv 2310.14374) on an encoded photo, for NumPy or PyTorch.

Its image tokens are a scene's objects and its text tokens a sentence's parts. It corrects the
logits that the region scores and explicit reasoning give, and starts as no correction at all. So it
keeps their open vocabulary, which a network from scratch would have to learn.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from synground.arrays import Array, one_thread
from synground.heads.attention import (
    Module,
    attend,
    feed_forward,
    layer_norm,
    library,
    linear,
    masked,
    normalised,
)
from synground.heads.layers import STEP
from synground.heads.ovvg import TEMPERATURE, lgfa, tiqs


@dataclass(frozen=True)
class Design:
    """A network's sizes, and which of the paper's modules it has.

    Attributes:
        width: Of every token.
        heads: Of every attention.
        enhancers: Layers of the feature enhancer.
        decoders: Layers of the decoder.
        queries: Objects that reach the decoder.
        lgfa: Without it the decoder reads the image tokens ungated.
        tiqs: Without it the queries are the objects that reasoning alone ranks first.
    """

    width: int = 48
    heads: int = 4
    enhancers: int = 1
    decoders: int = 2
    queries: int = 10
    lgfa: bool = True
    tiqs: bool = True


class Inputs(NamedTuple):
    """K objects as image tokens, and L parts of the text as text tokens.

    Attributes:
        boxes: xyxy shares, (K, 4).
        start: The logit that reasoning alone gives each, (K,).
        objects: Their cues, (K, C).
        regions: The namer's vector of each, less their mean, (K, D).
        layout: How each two stand to each other, (K, K, 4).
        roles: Positions in `grounding.cues.ROLES`, (L,).
        texts: The namer's vectors of the nouns, and zeros for places, (L, D).
        scores: What the towers and the reasoning say of each object and text token, (K, L, 5).
    """

    boxes: Array
    start: Array
    objects: Array
    regions: Array
    layout: Array
    roles: Array
    texts: Array
    scores: Array


class Batch(NamedTuple):
    """`Inputs` with a first axis B, and which objects and text tokens are real."""

    boxes: Any
    start: Any
    objects: Any
    regions: Any
    layout: Any
    roles: Any
    texts: Any
    scores: Any
    real_objects: Any
    real_texts: Any


class Proposal(NamedTuple):
    """One layer's answer: positions among the objects (B, Q), logits (B, Q), boxes (B, Q, 4)."""

    chosen: Any
    logits: Any
    boxes: Any


@dataclass(frozen=True)
class GrounderHead:
    """A trained network."""

    design: Design
    weights: dict[str, Array]

    def __call__(self, inputs: Inputs) -> tuple[Array, Array]:
        """Each object's logit (K,) and box (K, 4). Those that were no query come last."""
        batch = batch_of([inputs], self.weights["regions.weight"].shape[1])
        with one_thread():
            first, *_, last = answer(Module(self.weights), self.design, batch)
        chosen, logits, boxes = (part[0] for part in last)
        rest = first.logits[0] - first.logits[0, chosen].min() + logits.min()
        rest[chosen], refined = logits, inputs.boxes.copy()
        refined[chosen] = boxes
        return rest, refined


def batch_of(items: Sequence[Inputs], width: int) -> Batch:
    """Inputs padded with zeros to one size. Vectors of another namer's width become zeros."""

    def fitted(vectors: Array) -> Array:
        is_own = vectors.shape[1] == width
        return vectors.astype(np.float32) if is_own else np.zeros((len(vectors), width), np.float32)

    def stack(parts: Sequence[Array]) -> Array:
        padded = np.zeros((len(parts), *np.max([p.shape for p in parts], axis=0)), parts[0].dtype)
        for row, part in zip(padded, parts, strict=True):
            row[tuple(map(slice, part.shape))] = part
        return padded

    items = [own._replace(regions=fitted(own.regions), texts=fitted(own.texts)) for own in items]
    real = [(np.ones(len(item.start), bool), np.ones(len(item.roles), bool)) for item in items]
    return Batch(*map(stack, (*zip(*items, strict=True), *zip(*real, strict=True))))


def answer(net: Module, design: Design, batch: Batch) -> list[Proposal]:
    """The enhancer's proposals for all objects, then each decoder layer's for the queries."""
    xp, real, said = library(batch.start), batch.real_objects, batch.real_texts
    image, text, start = _embed(net, batch)
    bias = xp.moveaxis(linear(net["layout"], batch.layout), -1, 1)
    for depth in range(design.enhancers):
        image, text = _enhance(net["enhancer"][str(depth)], design.heads, image, text, batch, bias)
    ranking = start
    if design.tiqs:
        ranking = start + net.weight("selection") * tiqs(image, text, said) / TEMPERATURE
    ranking = masked(ranking, real)
    order = xp.argsort(-ranking)
    proposals = [Proposal(xp.argsort(0 * order, stable=True), ranking, batch.boxes)]
    memory = lgfa(net["lgfa"], image, text, said, design.heads) if design.lgfa else image

    chosen = order[:, : design.queries]
    at = np.arange(len(chosen))[:, None], chosen
    queries, boxes, asked = image[at], batch.boxes[at], real[at]
    to_memory = xp.moveaxis(xp.moveaxis(bias, 1, -1)[at], -1, 1)
    words = normalised(linear(net["text_out"], layer_norm(net["text_norm"], text)))
    sentence = xp.sum(words * said[..., None], axis=1) / xp.sum(said, axis=1, keepdims=True)
    for depth in range(design.decoders):
        layer, heads = net["decoder"][str(depth)], design.heads
        queries = _read(layer["self"], heads, queries, queries, asked)
        queries = _read(layer["image"], heads, queries, memory, real, to_memory)
        queries = _read(layer["text"], heads, queries, text, said)
        queries = queries + feed_forward(layer["mlp"], layer_norm(layer["norm"], queries))
        final = layer_norm(net["query_norm"], queries)
        cosines = xp.sum(normalised(linear(net["query_out"], final)) * sentence[:, None], axis=-1)
        moves = feed_forward(net["box"], final).clip(-4, 4)
        boxes = (boxes + STEP * moves * (boxes - boxes[..., [2, 3, 0, 1]])).clip(0, 1)
        logits = masked(ranking[at] + net.weight("contrast") * cosines / TEMPERATURE, asked)
        proposals.append(Proposal(chosen, logits, boxes))
    return proposals


def _embed(net: Module, batch: Batch) -> tuple[Any, Any, Any]:
    """Image tokens (B, K, C), text tokens (B, L, C), and the logits to correct (B, K)."""
    said = batch.real_texts[:, None, :, None]
    # Each role weighs its token's scores in its own way: into the image token, and into the logit.
    mixed = (batch.scores * said).reshape(*batch.start.shape, -1) @ (
        net.weight("role_scores")[batch.roles].reshape(
            len(batch.roles), -1, 1 + net.weight("roles").shape[1]
        )
    )
    own = linear(net["objects"], batch.objects) + linear(
        net["start"], batch.start[..., None].clip(-8) / 4
    )
    image = own + mixed[..., 1:] + linear(net["regions"], batch.regions)
    image = image + feed_forward(net["mlp"], layer_norm(net["norm"], image))
    text = net.weight("roles")[batch.roles] + linear(net["texts"], batch.texts)
    start = (
        net.weight("trust") * batch.start
        + mixed[..., 0]
        + linear(net["prior"], batch.objects)[..., 0]
    )
    return image, text, start


def _enhance(
    layer: Module, heads: int, image: Any, text: Any, batch: Batch, bias: Any
) -> tuple[Any, Any]:
    """Image and text read each other, then each itself."""
    real, said = batch.real_objects, batch.real_texts
    image, text = (
        _read(layer["image_text"], heads, image, text, said),
        _read(layer["text_image"], heads, text, image, real),
    )
    text = _read(layer["text"], heads, text, text, said)
    image = _read(layer["image"], heads, image, image, real, bias)
    return image + feed_forward(layer["mlp"], layer_norm(layer["norm"], image)), text


def _read(block: Module, heads: int, tokens: Any, others: Any, real: Any, bias: Any = 0) -> Any:
    """A residual attention block."""
    queries, keys = layer_norm(block["norm"], tokens), layer_norm(block["norm"], others)
    return tokens + attend(block["attention"], queries, keys, real, heads, bias)
