"""From `load`'s arguments to the engine that they stand for."""

from typing import Any

from synground.blueprint import Source, draw_up
from synground.encoding import DETAILS
from synground.engines.base import Engine
from synground.engines.towers import TowerEngine
from synground.errors import ModelError
from synground.lexicon.index import Lexicon, LexiconSource
from synground.runtime.prepared import choose_runtime


def open_engine(
    model: Source | None,
    *,
    device: str | None,
    detail: str,
    precision: str | None,
    namer: Source | None,
    lexicon: LexiconSource,
    expert: bool,
    threads: int | None,
) -> Engine[Any, Any]:
    """Check the arguments, which `load` describes, and open the engine."""
    if detail not in DETAILS:
        raise ModelError(f"detail must be one of {', '.join(DETAILS)}, not {detail!r}")
    if threads is not None and threads < 1:
        raise ModelError(f"threads must be at least 1, not {threads}")
    runtime, terms = choose_runtime(device, precision), Lexicon(lexicon)
    return TowerEngine(draw_up(model, namer, expert=expert), detail, terms, runtime, threads)
