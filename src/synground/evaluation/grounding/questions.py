"""What a model is asked about each sentence, and what each answer is reported under."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from synground.arrays import Array
from synground.boxes import box_area
from synground.datasets import Sentence, Target
from synground.datasets.describing import spoken
from synground.evaluation.grounding.synonyms import Span, Synonyms, reword
from synground.evaluation.roles import BASE, NOVEL, Roles
from synground.lexicon.index import Lexicon
from synground.text.sentences import head_span
from synground.text.spelling import normalise

SIZES = ("small", "middle", "large")
SMALL, LARGE = 32**2, 96**2


class Case(NamedTuple):
    """One thing to find: an expression's object, or a caption's phrase that has boxes.

    Attributes:
        boxes: The truth, (N, 4).
        place: Its position among the sentence's targets.
        head: The head noun as written, or "".
        name: The set's class for an expression, else the head noun's concept, else "".
        role: "base" or "novel"; "" without a name.
        types: Those that the set gives a caption's phrase.
        synonym: What stands for the head noun in the synonym test, or "".
    """

    boxes: Array
    place: int
    head: str
    name: str
    role: str
    types: tuple[str, ...]
    synonym: str

    @property
    def size(self) -> str:
        """One of `SIZES`, by its largest box."""
        area = float(box_area(self.boxes).max())
        return SIZES[(area >= SMALL) + (area > LARGE)]


class Question(NamedTuple):
    """A sentence, and the text and targets' spans that it has in the synonym test, if any."""

    sentence: Sentence
    cases: tuple[Case, ...]
    reworded: tuple[str, list[Span]] | None


def spans_of(sentence: Sentence) -> list[Span]:
    """Each target's characters; an expression's is the whole text."""
    return [target.span or (0, len(sentence.text)) for target in sentence.targets]


class Examiner:
    """Makes questions. Without a seed there is no synonym test."""

    def __init__(self, lexicon: Lexicon, seed: int | None) -> None:
        self._lexicon, self._roles = lexicon, Roles(lexicon)
        self._synonyms = None if seed is None else Synonyms(lexicon, seed)
        self._head = cache(lambda text: head_span(text, lexicon))
        self._concept = cache(self._concept_name)

    def questions(self, sentences: Sequence[Sentence]) -> list[Question]:
        """One for each sentence that has something to find."""
        return [question for question in map(self._question, sentences) if question.cases]

    def _question(self, sentence: Sentence) -> Question:
        text, spans, cases, swaps = sentence.text, spans_of(sentence), [], {}
        for place, (target, (start, end)) in enumerate(zip(sentence.targets, spans, strict=True)):
            if len(target.boxes):
                first, last = self._head(text[start:end]) or (0, 0)
                head = text[start + first : start + last]
                synonym = self._synonyms.pick(head, text) if self._synonyms and head else ""
                if synonym:
                    swaps[start + first, start + last] = synonym
                cases.append(self._case(target, place, head, synonym))
        return Question(sentence, tuple(cases), reword(text, swaps, spans) if swaps else None)

    def _case(self, target: Target, place: int, head: str, synonym: str) -> Case:
        stated = target.category if target.span is None else ""
        types = tuple(filter(None, target.category.split("/"))) if target.span else ()
        name = stated or self._concept(head)
        if BASE in types or NOVEL in types:  # as `synground sentences` marks them
            role, types = NOVEL if NOVEL in types else BASE, ()
        else:
            role = BASE if "people" in types else self._roles.of(name) if name else ""
        return Case(target.boxes, place, head, name, role, types, synonym)

    def _concept_name(self, head: str) -> str:
        matches = self._lexicon.lookup(head)
        return spoken(matches[0].concept.name) if len(matches) == 1 else normalise(head)
