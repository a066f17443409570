"""Joining the processes that a launcher started, and dividing work between them."""

import atexit
import gc
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from typing import SupportsFloat, TypeVar

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
from accelerate.state import AcceleratorState
from accelerate.utils import broadcast_object_list, gather_object

from synground.errors import SyngroundError, TrainingError
from synground.progress import progress
from synground.training.settings import Machine

T = TypeVar("T")
MIXED_PRECISION = {"float32": "no", "bfloat16": "bf16", "float16": "fp16"}
# One process may validate for hours while the rest wait. If one dies, the launcher ends them all.
PATIENCE = timedelta(days=7)


def start(machine: Machine) -> Accelerator:
    """Join the other processes, if a launcher started any. It may be called again."""
    on_cpu = machine.device == "cpu" or not torch.cuda.is_available()
    if on_cpu and machine.device == "cuda":
        raise TrainingError("cuda was asked for, but PyTorch finds no GPU")
    if on_cpu and machine.precision == "float16":  # Accelerate would use float32 and not say so
        raise TrainingError("float16 needs a GPU: on the CPU use float32 or bfloat16")
    default = "float32"
    if not on_cpu:
        processes, gpus = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), torch.cuda.device_count()
        if processes > gpus:
            raise TrainingError(f"{processes} processes need a GPU each, and there are {gpus}")
        default = "bfloat16" if torch.cuda.get_device_capability(0) >= (8, 0) else "float16"
    # Accelerate would hold on to an earlier run's device and precision.
    AcceleratorState._reset_state(reset_partial_state=True)
    joined = _joined()
    accelerator = Accelerator(
        cpu=on_cpu,
        mixed_precision=MIXED_PRECISION[machine.precision or default],
        kwargs_handlers=[
            InitProcessGroupKwargs(timeout=PATIENCE),
            # A share without boxes or masks leaves their heads unused.
            DistributedDataParallelKwargs(find_unused_parameters=True),
        ],
    )
    if _joined() and not joined:
        atexit.register(_leave)
    return accelerator


def _joined() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


def _leave() -> None:
    if _joined():
        torch.distributed.destroy_process_group()
        # Gloo's threads need the interpreter to drop their last tensors, and abort without it.
        gc.collect()
        time.sleep(0.2)


def share_out(accelerator: Accelerator, count: int, description: str) -> Iterator[int]:
    """This process's share of `range(count)`. The loop over it ends when every process's has."""
    share = range(accelerator.process_index, count, accelerator.num_processes)
    yield from progress(share, description) if accelerator.is_main_process else share
    accelerator.wait_for_everyone()


def on_main(accelerator: Accelerator, action: Callable[[], T]) -> T:
    """Run an action, such as writing a file, on the main process alone.

    Every process must call this. All wait, and get the action's result or its `SyngroundError`.
    """
    if accelerator.num_processes == 1:
        return action()
    outcome: T | SyngroundError | None = None
    if accelerator.is_main_process:
        try:
            outcome = action()
        except SyngroundError as error:
            outcome = error
    [received] = broadcast_object_list([outcome])
    if isinstance(received, SyngroundError):
        raise received
    return received


def add_up(
    accelerator: Accelerator, parts: Iterable[Mapping[str, SupportsFloat]]
) -> dict[str, float]:
    """Sum figures by name over the parts of all processes. A part may lack any of the names."""
    pairs = [(name, float(value)) for part in parts for name, value in part.items()]
    totals: dict[str, float] = {}
    for name, value in gather_object(pairs) if accelerator.num_processes > 1 else pairs:
        totals[name] = totals.get(name, 0) + value
    return totals
