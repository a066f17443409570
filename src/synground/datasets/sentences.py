"""Sentences about photos, with the boxes that they refer to."""

from dataclasses import dataclass
from pathlib import Path

from synground.arrays import Array


@dataclass(frozen=True)
class Target:
    """What a sentence, or one phrase of a caption, refers to.

    Attributes:
        boxes: xyxy pixels of the upright photo, (N, 4); none for a scene or an event.
        span: The phrase's first and end character in the caption; None for a whole sentence.
        category: Its class or type, if the set gives one.
    """

    boxes: Array
    span: tuple[int, int] | None = None
    category: str = ""


@dataclass(frozen=True)
class Sentence:
    """A referring expression, which has one target without a span, or a caption.

    Attributes:
        photo: Its file.
        text: As written, without any markup.
        targets: In the order of the text.
        group: The part of the set that it is reported under, such as "refcoco+".
        generated: Whether a program or a model wrote it, not a person.
    """

    photo: Path
    text: str
    targets: tuple[Target, ...]
    group: str = ""
    generated: bool = False
