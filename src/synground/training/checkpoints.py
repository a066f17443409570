"""The checkpoint file: safetensors with a checksum, so no pickle and no unnoticed damage."""

import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from synground.errors import TrainingError
from synground.files import replacing

DRAFTS = ".drafts"  # a folder, as safetensors makes temporary files of its own


class State(msgspec.Struct, frozen=True):
    """A checkpoint's job, the steps done, and the state of float16's loss scaler, if any."""

    job: str
    step: int
    scaler: dict[str, int | float]


def write(path: Path, state: State, tensors: Mapping[str, Tensor]) -> None:
    """Replace a checkpoint, whole or not at all."""
    flat = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text, whole = msgspec.json.encode(state).decode(), path.parent / DRAFTS / path.name
    try:
        with replacing(whole) as draft:
            save_file(flat, draft, {"state": text, "checksum": _checksum(text, flat)})
        whole.replace(path)
    except (OSError, SafetensorError) as error:
        raise TrainingError(f"cannot write {path}: {error}") from error
    finally:
        remove_drafts(path.parent)


def remove_drafts(folder: Path) -> None:
    """Delete what a killed `write` left."""
    shutil.rmtree(folder / DRAFTS, ignore_errors=True)


def read_state(path: Path) -> State:
    """The header alone."""
    with _reading(path), safe_open(path, "pt") as file:
        return msgspec.json.decode((file.metadata() or {})["state"], type=State)


def read_tensors(path: Path) -> dict[str, Tensor]:
    """The tensors, once they and the header match the checksum. They may map the file."""
    with _reading(path), safe_open(path, "pt") as file:
        tensors, header = {k: file.get_tensor(k) for k in file.keys()}, file.metadata()  # noqa: SIM118
        if _checksum(header["state"], tensors) != header["checksum"]:
            raise ValueError("its checksum differs")
    return tensors


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError, msgspec.DecodeError, KeyError, ValueError) as error:
        raise TrainingError(
            f"{path} is damaged or unreadable ({error}): restore it, or delete it to start again"
        ) from error


def _checksum(text: str, tensors: Mapping[str, Tensor]) -> str:
    value = zlib.crc32(text.encode())
    for name, tensor in sorted(tensors.items()):
        value = zlib.crc32(name.encode(), value)
        if tensor.numel():
            value = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, value)
    return f"{value:08x}"
