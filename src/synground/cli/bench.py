"""`synground bench`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from synground import data
from synground.cli import options
from synground.cli.output import table
from synground.photos.folders import list_photos


def bench(
    photos: Annotated[
        Path | None, typer.Argument(help="A photo or a folder. Default: a sample photo.")
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, help="Timed runs, each on the next photo.")] = 5,
    peers: Annotated[
        bool, typer.Option(help="Also time OWL-ViT, Grounding DINO and OWLv2.")
    ] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    device: options.DeviceOption = None,
    threads: options.ThreadsOption = None,
) -> None:
    """Time Synground beside its peers, from file to boxes.

    \b
    Examples:
      synground bench
      synground bench holiday/ --rounds 10 --device cuda
    """
    files = list_photos(photos or data.SAMPLE_PHOTO)
    from synground.bench.speed import measure_speed

    speed = measure_speed(files, rounds=rounds, with_peers=peers, device=device, threads=threads)
    if as_json:
        print(json.dumps(asdict(speed)))
        return
    rows = [
        [
            row.name,
            row.note,
            f"{row.seconds * 1000:.1f}",
            f"{row.speedup:.1f}x" if row.speedup else "",
        ]
        for row in speed.rows
    ]
    print(speed.setting)
    print(table(["", "", "median ms", "vs Grounding DINO-T"], rows, text_columns=2))
