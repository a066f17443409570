"""What the training commands share."""

from typing import Any


def given(**values: Any) -> dict[str, Any]:
    """The options that were not left out, so that a preset or a default supplies the rest."""
    return {name: value for name, value in values.items() if value is not None}
