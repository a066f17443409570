"""Pretrained towers, from a folder or the model hub."""

import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path

from synground.errors import ModelError

logger = logging.getLogger(__name__)

DEFAULT_PROPOSER = "google/owlvit-base-patch32"
DEFAULT_NAMER = "google/siglip2-base-patch16-224"
# Scores are calibrated on exactly these weights.
REVISIONS = {
    DEFAULT_PROPOSER: "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    DEFAULT_NAMER: "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
}
WEIGHTS = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Role:
    """What a checkpoint must be and hold to fill a place in the model."""

    description: str
    model_types: tuple[str, ...]
    tokenizers: tuple[tuple[str, ...], ...]  # any one of these sets of files


PROPOSER = Role(
    "an OWL-ViT or OWLv2", ("owlvit", "owlv2"), (("vocab.json", "merges.txt"), ("tokenizer.json",))
)
NAMER = Role("a fixed-resolution SigLIP 2", ("siglip",), (("tokenizer.model",),))


@dataclass(frozen=True)
class Checkpoints:
    """The local folders of both towers."""

    proposer: Path
    namer: Path

    def identity(self) -> str:
        """A text that changes whenever the weights or their configuration do."""
        parts = []
        for folder in (self.proposer, self.namer):
            for name in ("config.json", *WEIGHTS):
                if (file := folder / name).exists():
                    stat = file.stat()
                    # The hub's cache names its files by their hash; other files may be edited.
                    stamp = file.resolve().name if _is_hub_blob(file) else (file, stat.st_mtime_ns)
                    parts.append(f"{name} {stat.st_size} {stamp}")
        return "\n".join(parts)


def _is_hub_blob(file: Path) -> bool:
    return file.is_symlink() and "blobs" in file.resolve().parts


def locate_both(
    proposer: str | os.PathLike[str] | None = None, namer: str | os.PathLike[str] | None = None
) -> Checkpoints:
    """Find both towers, each given as a folder or a hub id; None means the default."""
    return Checkpoints(
        locate(proposer or DEFAULT_PROPOSER, PROPOSER), locate(namer or DEFAULT_NAMER, NAMER)
    )


def locate(source: str | os.PathLike[str], role: Role) -> Path:
    """The folder of a checkpoint. The network is used only if files are missing."""
    name = os.fspath(source)
    folder = Path(name).expanduser()
    folder = folder.resolve() if folder.is_dir() else _from_hub(name, role)
    _check_type(folder, name, role)
    if missing := _missing_file(folder, role):
        raise ModelError(f"{name} has no {missing}")
    return folder


def _missing_file(folder: Path, role: Role) -> str | None:
    for choices in ((("config.json",),), [(name,) for name in WEIGHTS], role.tokenizers):
        if not any(all((folder / name).is_file() for name in files) for files in choices):
            return " or ".join(" with ".join(files) for files in choices)
    return None


def _check_type(folder: Path, name: str, role: Role) -> None:
    try:
        model_type = json.loads((folder / "config.json").read_bytes())["model_type"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{name} has no readable config.json: is it a checkpoint?") from error
    if model_type not in role.model_types:
        raise ModelError(f"{name} is a {model_type} model, not {role.description} checkpoint")


def _from_hub(name: str, role: Role) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    revision = REVISIONS.get(name)

    def download(*files: str) -> Path:
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(files)))

    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
        if isinstance(config, str) and not _missing_file(Path(config).parent, role):
            return Path(config).parent
        _check_type(download("config.json"), name, role)  # before gigabytes of the wrong model
        logger.info("Downloading %s, once", name)
        folder = download("*.json", *role.tokenizers[0], WEIGHTS[0])
        return folder if (folder / WEIGHTS[0]).exists() else download(WEIGHTS[1])
    except ModelError:
        raise
    except Exception as error:  # the hub client passes on its HTTP library's own errors
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"{name} is not a folder and cannot be downloaded from the model hub: {cause}"
        ) from error
