"""The sets that the region head learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from synground.arrays import Array
from synground.heads.taught import Classes
from synground.training.examples import Example, Examples

USUAL_COUNT = 15  # a class with fewer objects is not weighed up further


@dataclass(frozen=True)
class Lesson:
    """Photos with one list of classes.

    Attributes:
        examples: The photos.
        classes: Their classes, or the teachers'.
        expert_classes: The expert's class for each, or -1, (K,).
        label: Adds the teachers' labels to a photo that has none.
        identity: Changes with the labels.
    """

    examples: Examples
    classes: Classes
    expert_classes: Array
    label: Callable[[Example], Example] | None
    identity: str

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, number: int) -> Example:
        return self.label(self.examples[number]) if self.label else self.examples[number]

    @cached_property
    def balance(self) -> Array:
        """Each class's weight, (K,): AP counts a rare class as much as a common one."""
        counts = np.zeros(len(self.classes.names))
        for example in map(self.__getitem__, range(len(self))):
            counts += np.bincount(example.classes[example.counted], minlength=len(counts))
        return np.sqrt(USUAL_COUNT / (counts + USUAL_COUNT)).astype(np.float32)


def locate(lessons: Sequence[Lesson], number: int) -> tuple[Lesson, int]:
    """The set and the position of a photo, counted through all the sets."""
    for lesson in lessons:
        if number < len(lesson):
            return lesson, number
        number -= len(lesson)
    raise IndexError(number)
