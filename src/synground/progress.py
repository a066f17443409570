"""Progress bars on standard error, drawn only on a terminal or in a notebook."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def progress(items: Iterable[T], description: str, *, total: int | None = None) -> Iterable[T]:
    """Iterate over items behind a progress bar."""
    from tqdm.auto import tqdm

    bar: Iterable[T] = tqdm(items, description, total=total, disable=None, leave=False)
    return bar
