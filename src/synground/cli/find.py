"""`synground find`."""

from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

import synground
from synground.cli import options
from synground.cli.output import EXIT_SKIPPED, printable, report, table
from synground.cli.pictures import plan_pictures, save_picture
from synground.photos.folders import list_photos
from synground.progress import progress
from synground.scoring import DEFAULT_THRESHOLD, check_threshold
from synground.text.queries import check_queries
from synground.text.spelling import normalise


def find(
    photo: Annotated[
        Path, typer.Argument(help="A photo, or a folder to search with its subfolders.")
    ],
    queries: Annotated[list[str], typer.Argument(help="What to find, in any language.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one line of JSON a photo, and nothing else.")
    ] = False,
    threshold: Annotated[
        float, typer.Option(help="The lowest probability shown, from 0 to 1.")
    ] = DEFAULT_THRESHOLD,
    out: Annotated[
        str | None,
        typer.Option(
            help="The picture's file, or a folder for pictures. Default: NAME-found.jpg here for "
            "one photo; no pictures for a folder or with --json."
        ),
    ] = None,
    readings: Annotated[
        bool, typer.Option("--readings", help="Add how each query was understood to the JSON.")
    ] = False,
    lexicon: options.LexiconOption = None,
    detail: options.DetailOption = options.DetailName.DEFAULT,
    model: options.ModelOption = None,
    namer: options.NamerOption = None,
    expert: options.ExpertOption = True,
    device: options.DeviceOption = None,
    precision: options.PrecisionOption = None,
    threads: options.ThreadsOption = None,
) -> None:
    """Find objects by name; print a table and save a picture.

    \b
    Examples:
      synground find photo.jpg zebra "red car"
      synground find photo.heic Hund --threshold 0.5 --out dogs.png
      synground find holiday/ boat --json > boats.jsonl
    """
    check_threshold(threshold)
    check_queries(queries)
    photos, is_folder = list_photos(photo), photo.is_dir()
    pictures = {} if as_json and out is None else plan_pictures(photo, photos, out, "found")
    finder = synground.load(
        model,
        device=device,
        detail=detail.value,
        precision=precision,
        namer=namer,
        lexicon=lexicon,
        expert=expert,
        threads=threads,
    )
    if not as_json:
        _report_readings(finder, queries)

    def skip(error: synground.PhotoError) -> None:
        with tqdm.external_write_mode():
            report(f"skipped: {error}")

    stream = progress(photos, "Finding") if is_folder else photos
    done = 0
    for found in finder.find_many(stream, queries, threshold, on_error=skip if is_folder else None):
        with tqdm.external_write_mode():
            print(
                found.to_json(readings=readings) if as_json else _describe(found, threshold),
                flush=True,
            )
        if picture := pictures.get(Path(str(found.photo))):
            save_picture(found.draw(), picture)
            if not is_folder:
                report(f"Picture: {picture}")
        done += 1
    if is_folder:
        report(f"{done} done, {len(photos) - done} skipped")
    if done < len(photos):
        raise typer.Exit(EXIT_SKIPPED)


def _report_readings(finder: synground.Model, queries: list[str]) -> None:
    """Say which queries are searched for under other words."""
    for query in dict.fromkeys(queries):
        reading = finder.understand(query)
        if [normalise(sense.phrase) for sense in reading.senses] != [normalise(query)]:
            report(f"{query}: {reading}")


def _describe(found: synground.Found, threshold: float) -> str:
    title = f"{printable(str(found.photo))} ({found.width}x{found.height})"
    if not found:
        return f"{title}: nothing found at threshold {threshold:g}"
    rows = [
        [label, f"{score:.2f}", *(f"{edge:.0f}" for edge in box)] for label, score, box in found
    ]
    return f"{title}: {len(found)} found\n{table(['label', 'score', 'x1', 'y1', 'x2', 'y2'], rows)}"
