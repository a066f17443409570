"""Where a command's pictures go. No input is ever overwritten."""

from itertools import count
from pathlib import Path

from PIL import Image

from synground.errors import SyngroundError

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")


def plan_pictures(source: Path, photos: list[Path], out: str | None, tag: str) -> dict[Path, Path]:
    """Choose and check each photo's picture file, before any work is done.

    Args:
        source: The photo or folder that the user named.
        photos: The photos in it.
        out: A file or a folder. Without it, a single photo gets an unused name here.
        tag: Added to the names chosen for the user.
    """
    if source.is_dir():
        if out is None:
            return {}
        folder = Path(out).expanduser()
        if folder.is_file() or folder.suffix.lower() in PICTURE_SUFFIXES:
            raise SyngroundError(f"--out must be a folder when the input is one, not {out}")
        # The whole name is kept, so that a.png and a.jpg do not meet.
        plan = {photo: folder / f"{photo.relative_to(source)}-{tag}.jpg" for photo in photos}
    elif (
        file := output_file(out, f"{source.stem}-{tag}", ".jpg")
    ).suffix.lower() in PICTURE_SUFFIXES:
        plan = {source: file}
    else:
        raise SyngroundError(
            f"--out must be a folder or end in {', '.join(PICTURE_SUFFIXES)}: {out}"
        )
    inputs = {_file_id(photo) for photo in photos if photo.exists()}
    for target in plan.values():
        if target.resolve().exists() and _file_id(target.resolve()) in inputs:
            raise SyngroundError(f"--out would overwrite the input {target}: choose another place")
    return plan


def output_file(out: str | None, stem: str, suffix: str) -> Path:
    """The file that `--out` names; or an unused name in the folder that it names, or here."""
    path = Path(out or "").expanduser()
    if out is not None and not out.endswith(("/", "\\")) and not path.is_dir():
        return path
    names = (path / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(name for name in names if not name.exists())


def _file_id(path: Path) -> tuple[int, int]:
    """Equal for two names of one file: links, or another letter case."""
    stat = path.stat()
    return stat.st_dev, stat.st_ino


def save_picture(picture: Image.Image, path: Path) -> None:
    """Write a picture, making its folder if need be."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path, quality=90)
    except OSError as error:
        raise SyngroundError(f"cannot write {path}: {error.strerror or error}") from error
