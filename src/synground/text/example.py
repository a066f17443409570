"""A query that shows what to find."""

from typing import Any, Self

from synground.text.understanding import Query


class Example(str):
    """Made by `Model.example`, and accepted wherever `find` takes a query. As text, its label.

    Attributes:
        query: The example in both text spaces.
        towers: Identifies the towers whose spaces those are.
    """

    query: Query
    towers: str

    def __new__(cls, label: str, query: Query, towers: str) -> Self:
        example = super().__new__(cls, label)
        example.query, example.towers = query, towers
        return example

    def __getnewargs__(self) -> tuple[Any, ...]:
        return str(self), self.query, self.towers
