"""What `find`, `ground` and `phrases` share: going through photos, printing and saving pictures."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import typer
from PIL import Image
from tqdm import tqdm

import synground
from synground.cli.output import EXIT_SKIPPED, printable, report, table
from synground.cli.pictures import plan_pictures, save_picture
from synground.files import check_outputs
from synground.photos.folders import list_photos
from synground.progress import progress
from synground.scoring import check_threshold

BOX_COLUMNS = ("score", "x1", "y1", "x2", "y2")


class Shown(NamedTuple):
    """One photo's result as a JSON record, as text for a person, and as a picture."""

    record: dict[str, Any]
    text: str
    draw: Callable[[], Image.Image]


class Job:
    """A command's photos and outputs, checked before a model is loaded.

    Args:
        source: A photo or a folder.
        out: As `plan_pictures` takes it.
        tag: Likewise.
        as_json: Print records, and save pictures only if `out` is given.
        threshold: Only checked.
        also_read: Another input, which no picture may replace.
    """

    def __init__(
        self,
        source: Path,
        out: str | None,
        tag: str,
        *,
        as_json: bool,
        threshold: float,
        also_read: Path | None = None,
    ) -> None:
        check_threshold(threshold)
        self._photos, self._is_folder, self._as_json = list_photos(source), source.is_dir(), as_json
        is_drawn = out is not None or not as_json
        self._pictures = plan_pictures(source, self._photos, out, tag) if is_drawn else {}
        if also_read:
            for picture in self._pictures.values():
                check_outputs([picture], [also_read])

    def run(self, model: synground.Model, answer: Callable[[synground.Scene], Shown]) -> None:
        """Answer each photo. In a folder, one that cannot be read is named and skipped."""
        photos, done = self._photos, 0
        stream = progress(photos, "Finding") if self._is_folder else photos
        for scene in model.encode_many(stream, on_error=skip if self._is_folder else None):
            shown = answer(scene)
            with tqdm.external_write_mode():
                print(json.dumps(shown.record) if self._as_json else shown.text, flush=True)
            if picture := self._pictures.get(Path(str(scene.photo))):
                save_picture(shown.draw(), picture)
                if not self._is_folder:
                    report(f"Picture: {picture}")
            done += 1
        if self._is_folder:
            report(f"{done} done, {len(photos) - done} skipped")
        if done < len(photos):
            raise typer.Exit(EXIT_SKIPPED)


def skip(error: synground.PhotoError) -> None:
    """Name a photo that is left out."""
    with tqdm.external_write_mode():
        report(f"skipped: {error}")


def title(photo: synground.Found | synground.Scene) -> str:
    """A photo's name and size."""
    return f"{printable(str(photo.photo))} ({photo.width}x{photo.height})"


def box_cells(detection: synground.Detection) -> list[str]:
    """Under `BOX_COLUMNS`."""
    return [f"{detection.score:.2f}", *(f"{edge:.0f}" for edge in detection.box)]


def found_table(found: synground.Found, threshold: float) -> str:
    """A title, and a row for each box."""
    if not found:
        return f"{title(found)}: nothing found at threshold {threshold:g}"
    rows = [[detection.label, *box_cells(detection)] for detection in found]
    return f"{title(found)}: {len(found)} found\n{table(['label', *BOX_COLUMNS], rows)}"
