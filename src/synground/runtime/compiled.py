"""The tuned CPU path: int8 graphs on ONNX Runtime. PyTorch is never imported."""

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from synground.arrays import Array
from synground.runtime.base import Network


class CompiledRuntime:
    """Runs exported graphs one item at a time, so no quantisation scale spans a batch.

    A graph is opened on first use: known queries never need the text towers.
    """

    batch_size = 1
    description = "cpu, int8"

    def __init__(self, folder: Path, threads: int | None) -> None:
        self._folder = folder
        self._threads = threads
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
        options.intra_op_num_threads = self._threads or _confined_cores() or 0
        # Each graph has its own threads, which must not keep spinning while the next one runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(
            self._folder / f"{network}.onnx", options, providers=["CPUExecutionProvider"]
        )


def _confined_cores() -> int | None:
    """The cores this process may use, if fewer than all. ONNX Runtime would take all of them."""
    if (
        hasattr(os, "sched_getaffinity")
        and (cores := len(os.sched_getaffinity(0))) != os.cpu_count()
    ):
        return cores
    return None
