"""The tuned CPU path: int8 graphs on ONNX Runtime. PyTorch is never imported."""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from synground.arrays import Array
from synground.runtime.base import Network


class CompiledRuntime:
    """Runs exported graphs one item at a time, so no quantisation scale spans a batch.

    A graph is opened on first use: known queries never need the text towers. The namer and the
    expert are small, and finish sooner on half the cores each than on all of them in turn.

    Args:
        folder: Holds the towers' graphs.
        expert: Holds the expert's, if it is used.
        threads: By default one for each core.
    """

    batch_size = 1
    description = "cpu, int8"

    def __init__(self, folder: Path, expert: Path | None, threads: int | None) -> None:
        self._folder, self._expert = folder, expert
        self._threads = threads or _cores()
        self.side_by_side = expert is not None and self._threads > 1
        self._sessions: dict[Network, Any] = {}
        self._lock = threading.Lock()

    def run(self, network: Network, *inputs: Array) -> list[Array]:
        with self._lock:
            if network not in self._sessions:
                self._sessions[network] = self._open(network)
        session = self._sessions[network]
        names = [port.name for port in session.get_inputs()]
        outputs = [
            session.run(None, {name: part[None] for name, part in zip(names, item, strict=True)})
            for item in zip(*inputs, strict=True)
        ]
        return [np.concatenate(parts) for parts in zip(*outputs, strict=True)]

    def _open(self, network: Network) -> Any:
        # ONNX Runtime sends usage data to its maker unless this is set before it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        half = self._threads // 2
        shares = {"namer_image": self._threads - half, "expert_image": half}
        options.intra_op_num_threads = (shares if self.side_by_side else {}).get(
            network, self._threads
        )
        folder = self._expert if self._expert and network == "expert_image" else self._folder
        # Each graph has its own threads, which must not keep spinning while the next one runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(
            folder / f"{network}.onnx", options, providers=["CPUExecutionProvider"]
        )


def _cores() -> int:
    """The physical cores, or fewer if this process is confined to fewer."""
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores
