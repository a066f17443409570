"""A scene in about 40 KB: its likeliest candidates, with their vectors at four or two bits."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import msgspec
import numpy as np

from synground.arrays import Array, product, sigmoid, softmax
from synground.engines.towers import TowerEngine
from synground.heads.cues import Votes
from synground.lexicon.index import Lexicon
from synground.scene import Candidates, Evidence, Opinion, TowerScene
from synground.text.concepts import anchor_phrases

MAX_BYTES = 42_000
FINE_SHARE = 0.5  # of the bytes, for the likeliest candidates, whose vectors get four bits
ROW_BYTES = 22  # of a candidate, beside its vectors, colours and opinions
OPINION_CLASSES = 4
OPINION_BYTES = 10 + 4 * OPINION_CLASSES
TAG_BYTES = 6
FRAME_BYTES = 200
BOX_STEPS = 65535
MIN_CHANCE = 1e-6
CONCEPTS = 160  # of the bank, the likeliest in the photo
MAX_KNOWN = 128  # likewise of the expert's and the taught classes
KNOWN_BONUS = 1.0  # logits; this and the next two rank candidates
RUNNER_UP_COST = 3.0  # for each logit that a box is behind the photo's best for a concept
MAX_BEHIND = 2.0
# The levels with the least squared error for a standard normal value (Lloyd-Max), above zero.
HALF_LEVELS = {4: (0.128, 0.388, 0.657, 0.942, 1.256, 1.618, 2.069, 2.733), 2: (0.453, 1.510)}
LEVELS = {bits: np.sort(np.outer((-1, 1), own).ravel()) for bits, own in HALF_LEVELS.items()}
SHIFTS = {bits: np.arange(0, 8, bits, dtype=np.uint8) for bits in LEVELS}
BYTE_VALUES = {
    bits: LEVELS[bits][(np.arange(256)[:, None] >> shifts) % 2**bits].astype(np.float32)
    for bits, shifts in SHIFTS.items()
}


class PackedEvidence(msgspec.Struct, array_like=True):
    """`Evidence`: a vector is the mean plus its scale times the levels that its codes stand for."""

    mean: bytes  # (D,)
    fine: bytes
    coarse: bytes
    columns: bytes  # scales, offsets and bank, (3, R)


class PackedOpinion(msgspec.Struct, array_like=True):
    """`Opinion`, with only each candidate's likeliest classes."""

    count: int
    boxes: bytes
    classes: bytes
    logits: bytes
    overlaps: bytes


class Packed(msgspec.Struct, array_like=True):
    """`Unpacked`. Numbers are little-endian, and all but the tags 16 bits wide."""

    width: int
    height: int
    boxes: bytes
    colours: bytes
    tags: bytes
    tag_logits: bytes
    proposer: PackedEvidence
    namer: PackedEvidence | None
    quality: bytes | None
    expert: PackedOpinion | None
    taught: PackedOpinion | None


@dataclass(frozen=True)
class Unpacked:
    """What `pack` kept of a scene.

    Attributes:
        width: As in `TowerScene`.
        height: Likewise.
        candidates: The likeliest first.
        colours: As in `TowerScene`.
        tags: The concepts and taught classes that the photo most likely shows, by `tags_of`, (T,).
        tag_logits: Of the photo's best box for each, (T,).
    """

    width: int
    height: int
    candidates: Candidates
    colours: Array
    tags: Array
    tag_logits: Array


def tags_of(names: Iterable[str | int]) -> Array:
    """Numbers (N,) for concepts' phrases or taught classes' positions; they outlast a lexicon."""
    return np.array([zlib.crc32(ascii(name).encode()) for name in names], "<u4")


def pack(scene: TowerScene, engine: TowerEngine) -> bytes:
    """At most `MAX_BYTES`; none for a blank photo, in which nothing can be found."""
    own = scene.candidates
    if not len(own.boxes):
        return b""
    namer_bank, proposer_bank = engine.parts.router.bank
    concepts = _top(own.proposer.logits(proposer_bank).max(axis=1), CONCEPTS)
    texts = namer_bank[concepts], proposer_bank[concepts]
    votes, head = Votes.of(own.proposer, own.namer, texts), engine.judge.region
    logits = head.logits(own, votes, np.full(len(concepts), -1)) if head else votes.logits()
    known_tags, known = _known(own, engine)
    # Of a concept that is listed twice, the first verdict counts.
    tags, firsts = np.unique(
        np.concatenate([known_tags, _bank_tags(engine.lexicon)[concepts]]), return_index=True
    )
    fine, total = _room(scene, len(tags))
    kept = _top(_worth(np.concatenate([known + KNOWN_BONUS, votes.logits()])), total)
    packed = Packed(
        scene.width,
        scene.height,
        _pack_boxes(own.boxes[kept]),
        _halves(scene.colours[kept]),
        tags.astype("<u4").tobytes(),
        _halves(np.concatenate([known, logits]).max(axis=1)[firsts]),
        _pack_evidence(own.proposer, kept, fine, texts[1]),
        _pack_evidence(own.namer, kept, fine, texts[0]) if own.namer else None,
        None if own.quality is None else _halves(own.quality[kept]),
        _pack_opinion(own.expert, kept) if own.expert else None,
        _pack_opinion(own.taught, kept) if own.taught else None,
    )
    return msgspec.msgpack.encode(packed)


def unpack(data: bytes) -> Unpacked:
    """The inverse of `pack`, for a photo that is not blank. Raises `ValueError` on other bytes."""
    packed = msgspec.msgpack.decode(data, type=Packed)
    boxes = _unpack_boxes(packed.boxes)
    candidates = Candidates(
        boxes,
        _unpack_evidence(packed.proposer),
        _unpack_evidence(packed.namer) if packed.namer else None,
        None if packed.quality is None else _singles(packed.quality),
        _unpack_opinion(packed.expert) if packed.expert else None,
        _unpack_opinion(packed.taught) if packed.taught else None,
    )
    colours = _singles(packed.colours).reshape(len(boxes), -1)
    tags = np.frombuffer(packed.tags, "<u4"), _singles(packed.tag_logits)
    return Unpacked(packed.width, packed.height, candidates, colours, *tags)


@lru_cache(maxsize=2)
def _bank_tags(lexicon: Lexicon) -> Array:
    return tags_of(anchor_phrases(lexicon.built_in.described()))


def _known(own: Candidates, engine: TowerEngine) -> tuple[Array, Array]:
    """The tags (K,) and logits (K, R) of the expert's classes and the taught ones."""
    judge, rows = engine.judge, [np.zeros((0, len(own.boxes)), np.float32)]
    names: list[str | int] = []
    if own.expert and judge.region and judge.expert_texts:
        votes = Votes.of(own.proposer, own.namer, judge.expert_texts)
        rows.append(judge.region.logits(own, votes, np.arange(len(votes.proposer))))
        names += judge.region.expert_phrases
    if own.taught:
        rows.append(_logits(own.taught.chances))
        names += range(len(own.taught.chances))
    logits = np.concatenate(rows)
    likeliest = _top(logits.max(axis=1), MAX_KNOWN)
    return tags_of(names)[likeliest], logits[likeliest]


def _room(scene: TowerScene, tags: int) -> tuple[int, int]:
    """How many candidates get four bits, and how many fit in all."""
    own = scene.candidates
    size = sum(tower.vectors.shape[1] for tower in (own.proposer, own.namer) if tower)
    room = MAX_BYTES - FRAME_BYTES - 2 * size - TAG_BYTES * tags
    opinions = bool(own.expert) + bool(own.taught)
    rest = ROW_BYTES + 2 * scene.colours.shape[1] + OPINION_BYTES * opinions
    fine = int(room * FINE_SHARE) // (rest + size // 2)
    return fine, fine + (room - fine * (rest + size // 2)) // (rest + size // 4)


def _worth(logits: Array) -> Array:
    """Of R candidates with logits (K, R): most for one that is the photo's best for a concept."""
    behind = logits.max(axis=1, keepdims=True) - logits
    return (logits - RUNNER_UP_COST * np.minimum(behind, MAX_BEHIND)).max(axis=0)


def _top(values: Array, count: int) -> Array:
    return np.argsort(-values, kind="stable")[:count]


def _pack_evidence(evidence: Evidence, kept: Array, fine: int, texts: Array) -> PackedEvidence:
    vectors = evidence.vectors[kept]
    mean = _singles(_halves(vectors.mean(axis=0)))
    rests = vectors - mean
    spreads = np.sqrt(np.square(rests).mean(axis=1, keepdims=True)) + 1e-6
    codes = _encode((rests / spreads)[:fine], 4), _encode((rests / spreads)[fine:], 2)
    levels = _levels(*codes, len(mean))
    # Least squares would shrink every vector, and with it every logit that stands out.
    scales = np.square(rests).sum(axis=1) / ((levels * rests).sum(axis=1) + 1e-9)
    errors = rests - levels * _singles(_halves(scales))[:, None]
    # The offset makes up for rounding, for the concepts that the box is most like.
    likely = product(softmax(product(vectors, texts.T)), texts)
    offsets = evidence.offsets[kept] + (errors * likely).sum(axis=1)
    columns = np.stack([scales, offsets, evidence.bank[kept]])
    return PackedEvidence(_halves(mean), *codes, _halves(columns))


def _unpack_evidence(packed: PackedEvidence) -> Evidence:
    mean, (scales, offsets, bank) = _singles(packed.mean), _singles(packed.columns).reshape(3, -1)
    vectors = _levels(packed.fine, packed.coarse, len(mean))
    vectors *= scales[:, None]
    vectors += mean
    return Evidence(vectors, offsets, bank)


def _encode(values: Array, bits: int) -> bytes:
    levels, shifts = LEVELS[bits], SHIFTS[bits]
    codes = np.searchsorted((levels[1:] + levels[:-1]) / 2, values).astype(np.uint8)
    return (codes.reshape(-1, len(shifts)) << shifts).sum(axis=1, dtype=np.uint8).tobytes()


def _levels(fine: bytes, coarse: bytes, size: int) -> Array:
    parts = [
        BYTE_VALUES[bits].take(np.frombuffer(codes, np.uint8), axis=0).reshape(-1, size)
        for bits, codes in ((4, fine), (2, coarse))
    ]
    return np.concatenate(parts)


def _pack_opinion(opinion: Opinion, kept: Array) -> PackedOpinion:
    chances = opinion.chances[:, kept]
    classes = np.argsort(-chances, axis=0, kind="stable")[:OPINION_CLASSES]
    return PackedOpinion(
        len(chances),
        _pack_boxes(opinion.boxes[kept]),
        classes.astype("<u2").tobytes(),
        _halves(_logits(np.take_along_axis(chances, classes, axis=0))),
        _halves(opinion.overlaps[kept]) if len(opinion.overlaps) else b"",
    )


def _unpack_opinion(packed: PackedOpinion) -> Opinion:
    boxes = _unpack_boxes(packed.boxes)
    chances = np.zeros((packed.count, len(boxes)), np.float32)
    classes = np.frombuffer(packed.classes, "<u2").reshape(-1, len(boxes))
    chances[classes, np.arange(len(boxes))] = sigmoid(_singles(packed.logits)).reshape(
        classes.shape
    )
    return Opinion(boxes, chances, _singles(packed.overlaps))


def _logits(chances: Array) -> Array:
    chances = chances.clip(MIN_CHANCE, 1 - MIN_CHANCE)
    return np.log(chances / (1 - chances))


def _pack_boxes(boxes: Array) -> bytes:
    return (boxes.clip(0, 1) * BOX_STEPS).round().astype("<u2").tobytes()


def _unpack_boxes(data: bytes) -> Array:
    return np.frombuffer(data, "<u2").reshape(-1, 4).astype(np.float32) / BOX_STEPS


def _halves(values: Array) -> bytes:
    return values.astype("<f2").tobytes()


def _singles(data: bytes) -> Array:
    return np.frombuffer(data, "<f2").astype(np.float32)
