"""From `load`'s arguments to the engine that they stand for."""

from typing import Any

from synground.blueprint import Source, draw_up, is_dino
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
    if model is not None and is_dino(model):
        refused = {
            "a namer": namer is not None,
            f"the detail {detail!r}": detail != "default",
            "int8": precision == "int8",
        }
        if option := next(filter(refused.get, refused), None):
            raise ModelError(f"{option} does not apply to Grounding DINO: leave it out")
        runtime, terms = choose_runtime(device, precision or "float32"), Lexicon(lexicon)
        from synground.dino.bundle import Bundle
        from synground.engines.dino import DinoEngine

        return DinoEngine(Bundle.open(model), terms, runtime, threads)
    runtime, terms = choose_runtime(device, precision), Lexicon(lexicon)
    return TowerEngine(draw_up(model, namer, expert=expert), detail, terms, runtime, threads)
