"""Open checkpoints on a runtime, building what is not in the cache yet.

Everything that imports PyTorch is imported late, so that a start from the cache never pays for it.
"""

import ctypes
import json
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from safetensors.numpy import load_file

from synground.errors import ModelError
from synground.lexicon.index import Lexicon
from synground.runtime.base import Runtime, Shapes
from synground.runtime.cache import cached_folder
from synground.runtime.checkpoints import Checkpoints, stamp
from synground.runtime.compiled import CompiledRuntime
from synground.runtime.wording import open_wording
from synground.text.concepts import anchor_phrases
from synground.text.routing import Router
from synground.text.towers import TextTowers
from synground.text.understanding import Interpreter

RECIPE = 6  # raise it with any change to what the cached folders hold
SHAPES_FILE = "shapes.json"
ROUTER_FILE = "router.safetensors"
PRECISIONS = ("int8", "float16", "float32")


@dataclass(frozen=True)
class Prepared:
    """The parts of a model, ready to run. `identity` changes with whatever they compute."""

    runtime: Runtime
    shapes: Shapes
    router: Router
    interpreter: Interpreter
    identity: str


def open_prepared(
    checkpoints: Checkpoints, lexicon: Lexicon, device: str, precision: str, threads: int | None
) -> Prepared:
    """Open the model on a device and at a precision that `choose_runtime` returned."""
    bank, expert = lexicon.built_in.described(), checkpoints.expert
    anchors = anchor_phrases(bank)
    identity = "\n".join([str(RECIPE), checkpoints.identity(), *anchors])

    def build_text(folder: Path) -> None:
        from synground.runtime.prepare import prepare_text

        prepare_text(checkpoints, bank, folder)

    text_folder = cached_folder("text", identity, build_text)
    shapes = Shapes(**json.loads((text_folder / SHAPES_FILE).read_bytes()))
    router = Router(**load_file(text_folder / ROUTER_FILE))

    def build_graphs(folder: Path) -> None:
        from synground.runtime.export import export_networks
        from synground.runtime.prepare import banked_networks

        export_networks(banked_networks(checkpoints, router), folder)

    def build_expert(folder: Path) -> None:
        from synground.networks.pretrained import load_expert
        from synground.runtime.export import export_expert

        assert expert is not None
        export_expert(load_expert(expert), folder)

    runtime: Runtime
    if precision == "int8":
        graphs = cached_folder("int8", identity, build_graphs)
        own = expert and cached_folder("expert", f"{RECIPE}\n{stamp(expert)}", build_expert)
        runtime = CompiledRuntime(graphs, own, threads)
    else:
        import torch

        from synground.networks.pretrained import load_expert
        from synground.runtime.prepare import banked_networks
        from synground.runtime.pytorch import TorchRuntime

        if threads:
            torch.set_num_threads(threads)
        networks = banked_networks(checkpoints, router)
        if expert:
            networks.modules["expert_image"] = load_expert(expert)
        runtime = TorchRuntime(networks, torch.device(device), precision)
    towers = TextTowers(runtime, shapes, text_folder)
    computed = f"{precision}\n{identity}"
    wording = partial(open_wording, lexicon, towers, router, computed)
    interpreter = Interpreter(lexicon, towers, router, anchors, wording)
    return Prepared(runtime, shapes, router, interpreter, f"{computed}\n{expert and stamp(expert)}")


def choose_runtime(device: str | None, precision: str | None) -> tuple[str, str]:
    """Fill in and check the device and precision: by default the fastest that the machine has."""
    if precision not in (None, *PRECISIONS):
        raise ModelError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
    if device is None:
        device = "cuda" if precision != "int8" and _has_cuda() else "cpu"
    if str(device) == "cpu":
        return "cpu", precision or "int8"
    if precision == "int8":
        raise ModelError(f"int8 runs only on the cpu, not on {device}")
    from synground.runtime.pytorch import usable_device

    return str(usable_device(device)), precision or "float16"


def _has_cuda() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
