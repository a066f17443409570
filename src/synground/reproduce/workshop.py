"""What both papers' labs share: a work folder, and acting as one under a launcher."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path

import msgspec

from synground.files import check_outputs, read_json, replacing
from synground.reproduce.comparison import Measurement
from synground.reproduce.setup import Setup
from synground.training.processes import on_main, start
from synground.training.runs import CHECKPOINT

logger = logging.getLogger(__name__)
WEIGHTS, MEASUREMENT, RESULTS = "weights.safetensors", "measurement.json", "results.json"


class Workshop:
    """Does each stage once. Under a launcher, every process makes the same calls."""

    def __init__(self, setup: Setup) -> None:
        check_outputs([setup.work / MEASUREMENT], [])
        self._setup, self._accelerator = setup, start(setup.machine)
        self._processes: int = self._accelerator.num_processes

    def _trained(self, file: Path, train: Callable[[], object]) -> Path:
        if not self._exists(file):
            train()
            self._remove(file.with_name(CHECKPOINT))  # three times the size of the weights
        return file

    def _measurement(self, record: Path) -> Measurement:
        return on_main(self._accelerator, lambda: read_json(record, Measurement, "a measurement"))

    def _exists(self, file: Path) -> bool:
        """As the main process sees it, so that all take the same path."""
        return on_main(self._accelerator, file.exists)

    def _remove(self, *files: Path) -> None:
        for file in files if self._accelerator.is_main_process else ():
            file.unlink(missing_ok=True)

    def _announce(self, text: str) -> None:
        if self._accelerator.is_main_process:
            logger.info("%s", text)


def named(label: str, *deciding: object) -> str:
    """A stage's folder, named by all that decides its result."""
    return f"{label}-{hashlib.sha256(repr(deciding).encode()).hexdigest()[:10]}"


def save(file: Path, content: Measurement | str) -> None:
    """Write a measurement or a text, whole or not at all."""
    encoded = content.encode() if isinstance(content, str) else msgspec.json.encode(content)
    with replacing(file) as draft:
        draft.write_bytes(encoded)
