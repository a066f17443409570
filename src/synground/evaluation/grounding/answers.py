"""Ask a model every question, encoding each photo once."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from synground.arrays import Array
from synground.boxes import box_iou
from synground.datasets.describing import spoken
from synground.errors import QueryError
from synground.evaluation.grounding.questions import Question, spans_of
from synground.evaluation.grounding.synonyms import Span
from synground.evaluation.inference import resume
from synground.journal import open_journal, photo_key
from synground.model import Model
from synground.progress import progress
from synground.results.found import Found
from synground.scene import Scene

IOU = 0.5
DEPTH = 10  # the boxes of a ranking that count
SPAN_OVERLAP = 0.5  # of their characters, for the model's phrase to be the set's
Boxes = list[tuple[float, float, float, float]]


class Answer(msgspec.Struct, array_like=True):
    """What a model gave for one `Case`. Journals store it: raise their version after a change.

    Attributes:
        boxes: The best `DEPTH`, best first.
        score: Of the first.
        ambiguous: Whether the model said that several fit equally.
        reworded: The best box, if any, in the synonym test.
        unprompted: Likewise when the model picks a caption's phrases; None if it missed this one.
        alike: After a miss, every object that `find` gives for the case's class.
        refused: Why the model did not take the sentence, or "".
    """

    boxes: Boxes = []
    score: float = 0.0
    ambiguous: bool = False
    reworded: Boxes = []
    unprompted: Boxes | None = None
    alike: Boxes = []
    refused: str = ""


def overlaps(boxes: Boxes, truth: Array) -> Array:
    """Each box's best IoU with any true one, (len(boxes),)."""
    return box_iou(np.array(boxes, dtype=float).reshape(-1, 4), truth).max(axis=1, initial=0)


def hits(boxes: Boxes, truth: Array) -> bool:
    """Whether any box reaches IoU 0.5 with a true one."""
    return bool((overlaps(boxes, truth) >= IOU).any())


@contextmanager
def answering(
    model: Model, questions: Mapping[Path, Sequence[Question]]
) -> Iterator[Iterator[list[Answer]]]:
    """Give each photo's answers, one for each case in order.

    Progress stays on disk until the block ends without an error.
    """
    paths, decode = list(questions), msgspec.msgpack.Decoder(list[Answer]).decode
    keys = [photo_key(path) + _digest(own) for path, own in questions.items()]
    scene = model.encode(paths[0])
    first = _answers(model, scene, questions[paths[0]])
    lexicons = [index.digest for index in (model.lexicon.built_in, *model.lexicon.own)]
    job = [repr(model), scene.weights, lexicons, [str(path.resolve()) for path in paths]]
    with open_journal(["sentences", job]) as journal:
        is_same = keys[0] in journal and _same_scores(decode(journal[keys[0]]), first)
        waiting = resume(journal, keys, msgspec.msgpack.encode(first), is_same)
        for number in progress(waiting, "Grounding"):
            answers = _answers(model, model.encode(paths[number]), questions[paths[number]])
            journal[keys[number]] = msgspec.msgpack.encode(answers)
        yield (decode(journal[key]) for key in keys)


def _same_scores(old: Sequence[Answer], new: Sequence[Answer]) -> bool:
    return np.allclose([a.score for a in old], [a.score for a in new], rtol=0.01, atol=0)


def _digest(questions: Sequence[Question]) -> str:
    """Changes with anything that a photo's answers depend on."""
    content = [
        (sentence.text, spans_of(sentence), reworded, [(c.name, c.boxes.tolist()) for c in cases])
        for sentence, cases, reworded in questions
    ]
    return hashlib.sha256(ascii(content).encode()).hexdigest()


def _answers(model: Model, scene: Scene, questions: Sequence[Question]) -> list[Answer]:
    objects = cache(lambda name: _boxes(model.find(scene, spoken(name))))
    answers = []
    for question in questions:
        try:
            own = list(_ask(model, scene, question))
            for case, answer in zip(question.cases, own, strict=True):
                if case.name and not hits(answer.boxes[:1], case.boxes):
                    answer.alike = objects(case.name)
        except QueryError as error:
            own = [Answer(refused=str(error)) for _ in question.cases]
        answers += own
    return answers


def _ask(model: Model, scene: Scene, question: Question) -> Iterator[Answer]:
    sentence, spans = question.sentence, spans_of(question.sentence)

    def rankings(text: str, spans: list[Span]) -> list[Found]:
        if sentence.is_caption:
            return [phrase.found for phrase in model.phrases(scene, text, 0, spans=spans)]
        return [model.ground(scene, text, 0)]

    written = rankings(sentence.text, spans)
    reworded = rankings(*question.reworded) if question.reworded else written
    own = model.phrases(scene, sentence.text, 0) if sentence.is_caption else ()
    for case in question.cases:
        found = written[case.place]
        same = (phrase.found for phrase in own if _is_same(phrase.span, spans[case.place]))
        yield Answer(
            _boxes(found)[:DEPTH],
            float(found.scores[0]) if len(found) else 0.0,
            bool(found.ambiguous),
            _boxes(reworded[case.place])[:1],
            next((_boxes(entry)[:1] for entry in same), None),
        )


def _is_same(first: Span, second: Span) -> bool:
    starts, ends = zip(first, second, strict=True)
    return min(ends) - max(starts) >= SPAN_OVERLAP * (max(ends) - min(starts))


def _boxes(found: Found) -> Boxes:
    return list(map(tuple, found.boxes.tolist()))
