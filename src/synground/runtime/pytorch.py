"""PyTorch: the tuned GPU path, and the float32 reference on any device."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from synground.arrays import Array
from synground.errors import ModelError
from synground.networks.pretrained import Networks, load_sam
from synground.runtime.base import Network

GPU_BATCH = 16
MAX_GRAPHS = 96


def usable_device(name: str) -> torch.device:
    """Parse a device name, and check that the device is there."""
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise ModelError(f"device {name!r} cannot be used: {cause}") from error


class TorchRuntime:
    """Runs the networks in batches. On CUDA each input shape is recorded once and replayed."""

    side_by_side = False

    def __init__(self, networks: Networks, device: torch.device, precision: str) -> None:
        self.batch_size = 1 if device.type == "cpu" else GPU_BATCH
        self.description = f"{device}, {precision}"
        self._device = device
        dtype = getattr(torch, precision)
        self._modules = {name: part.to(device, dtype) for name, part in networks.modules.items()}
        self._lock = threading.Lock()
        if device.type == "cuda":
            pool = torch.cuda.graph_pool_handle()

            @lru_cache(maxsize=MAX_GRAPHS)
            def graph(network: Network, *signature: tuple[torch.Size, torch.dtype]) -> CudaGraph:
                inputs = [
                    torch.zeros(shape, dtype=kind, device=device) for shape, kind in signature
                ]
                return CudaGraph(self._modules[network], inputs, pool)

            self._graph = graph

    @torch.inference_mode()
    def run(self, network: Network, *inputs: Array) -> list[Array]:
        chunks = zip(*(torch.tensor(part).split(GPU_BATCH) for part in inputs), strict=True)
        with self._lock:
            outputs = [self._run_chunk(network, chunk) for chunk in chunks]
        return [torch.cat(parts).numpy() for parts in zip(*outputs, strict=True)]

    def _run_chunk(self, network: Network, inputs: tuple[Tensor, ...]) -> list[Tensor]:
        count = len(inputs[0])
        if self._device.type == "cuda":
            padded = 1 << (count - 1).bit_length()  # few batch sizes, so few graphs
            signature = [((padded, *part.shape[1:]), part.dtype) for part in inputs]
            with torch.cuda.device(self._device):
                outputs = self._graph(network, *signature).replay(inputs)
        else:
            outputs = self._modules[network](*(part.to(self._device) for part in inputs))
        if isinstance(outputs, Tensor):
            outputs = (outputs,)
        return [part[:count].float().cpu() for part in outputs]


class TorchSam:
    """SAM, with a photo's features kept on the device and its boxes run together."""

    def __init__(
        self, checkpoint: Path, side: int, device: str, precision: str, threads: int | None
    ) -> None:
        if threads:
            torch.set_num_threads(threads)
        self._device, dtype = torch.device(device), getattr(torch, precision)
        self._image, self._box = (part.to(device, dtype) for part in load_sam(checkpoint, side))

    @torch.inference_mode()
    def look(self, pixels: Array) -> tuple[Tensor, ...]:
        return self._image(torch.tensor(pixels, device=self._device)[None])

    @torch.inference_mode()
    def logits(self, features: object, shares: Array) -> Array:
        assert isinstance(features, tuple)
        repeated = (part.expand(len(shares), -1, -1, -1) for part in features)
        logits = self._box(*repeated, torch.tensor(shares, device=self._device))
        return logits.float().numpy(force=True)


class CudaGraph:
    """A module's kernels, recorded on fixed buffers.

    Graphs share one memory pool, so outputs must be copied before another graph runs.
    """

    def __init__(self, module: nn.Module, inputs: list[Tensor], pool: Any) -> None:
        self._inputs = inputs
        warm_up = torch.cuda.Stream()
        warm_up.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(warm_up):
            for _ in range(3):
                module(*inputs)
        torch.cuda.current_stream().wait_stream(warm_up)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, pool=pool, capture_error_mode="thread_local"):
            self._outputs: Tensor | tuple[Tensor, ...] = module(*inputs)

    def replay(self, inputs: tuple[Tensor, ...]) -> Tensor | tuple[Tensor, ...]:
        """Run on a batch no larger than the recorded one."""
        for buffer, part in zip(self._inputs, inputs, strict=True):
            buffer[: len(part)].copy_(part)
        self._graph.replay()
        return self._outputs
