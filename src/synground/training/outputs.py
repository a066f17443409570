"""Where a recipe writes: a weights file, and a folder for its checkpoint and logs."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from synground.files import check_outputs
from synground.training.runs import CHECKPOINT

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Outputs:
    """A run's weights file and its folder."""

    file: Path
    folder: Path

    @classmethod
    def at(cls, file: PathLike, folder: PathLike | None = None) -> Self:
        """By default the folder is the file with the suffix ".run"."""
        path = Path(file).expanduser()
        check_outputs([path], [])
        return cls(path, Path(folder).expanduser() if folder else path.with_suffix(".run"))

    def check(self, inputs: Iterable[Path]) -> None:
        """Raise unless both can be written, and without harm to any of the inputs."""
        check_outputs([self.file, self.folder / CHECKPOINT], inputs)
