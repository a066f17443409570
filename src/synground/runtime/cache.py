"""Folders that are built once and then shared, safely across processes and kills."""

import hashlib
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from synground.errors import ModelError

logger = logging.getLogger(__name__)
MANIFEST = "sizes.txt"


def cache_root() -> Path:
    """Where built models are kept."""
    return Path(os.environ.get("SYNGROUND_CACHE") or user_cache_path("synground")).expanduser()


def cached_folder(kind: str, identity: str, build: Callable[[Path], None]) -> Path:
    """Return the folder for an identity, first calling `build` on an empty one if need be.

    A folder gets its name only when it is whole. One that has since lost a file is built again.
    """
    folder = cache_root() / f"{kind}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    if _is_whole(folder):
        return folder
    from filelock import FileLock

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not _is_whole(folder):
                logger.info("Building the %s files, once, in %s", kind, folder)
                _build(folder, build)
    except OSError as error:
        raise ModelError(
            f"cannot build the model in {folder.parent} (SYNGROUND_CACHE moves it): {error}"
        ) from error
    return folder


def _build(folder: Path, build: Callable[[Path], None]) -> None:
    draft = folder.with_suffix(".partial")
    for leftover in (draft, folder):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir()
    build(draft)
    (draft / MANIFEST).write_text(_sizes(draft), encoding="utf-8")
    for path in draft.iterdir():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    draft.rename(folder)


def _sizes(folder: Path) -> str:
    files = sorted(path for path in folder.glob("[!.]*") if path.name != MANIFEST)
    return "".join(f"{path.name} {path.stat().st_size}\n" for path in files)


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / MANIFEST).read_text(encoding="utf-8") == _sizes(folder)
    except OSError:
        return False
