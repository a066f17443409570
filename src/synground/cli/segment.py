"""`synground segment`."""

from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

import synground
from synground.cli import options
from synground.cli.answering import skip
from synground.cli.output import EXIT_SKIPPED, printable, report, table
from synground.cli.pictures import plan_pictures, save_picture
from synground.files import check_outputs
from synground.masking.dense import DEFAULT_THRESHOLD
from synground.photos.folders import list_photos
from synground.progress import progress
from synground.results.segmentation import NONE_OF_THESE
from synground.scoring import check_threshold
from synground.text.queries import check_queries


def segment(
    photo: options.PhotoArgument,
    labels: Annotated[list[str], typer.Argument(help="Things or stuff, in any language.")],
    as_json: options.JsonOption = False,
    threshold: Annotated[
        float, typer.Option(help="The lowest score that gives a pixel a label; 0 labels them all.")
    ] = DEFAULT_THRESHOLD,
    out: options.PictureOption = None,
    label_map: Annotated[
        Path | None,
        typer.Option(
            "--map",
            help="Write the labels' numbers as a PNG, with 0 for none of these. For a folder of "
            "photos, a folder.",
        ),
    ] = None,
    lexicon: options.LexiconOption = None,
    model: options.ModelOption = None,
    namer: options.NamerOption = None,
    device: options.DeviceOption = None,
    precision: options.PrecisionOption = None,
    threads: options.ThreadsOption = None,
) -> None:
    """Give each pixel one of your labels, or none; print their shares and save a picture.

    \b
    Examples:
      synground segment photo.jpg sky road tree
      synground segment photo.jpg sky road tree --map labels.png
      synground segment streets/ road pavement --map maps/ --json > shares.jsonl
    """
    texts, photos, is_folder = check_queries(labels), list_photos(photo), photo.is_dir()
    check_threshold(threshold)
    is_drawn = out is not None or not as_json
    pictures = plan_pictures(photo, photos, out, "segmented") if is_drawn else {}
    maps = _plan_maps(photo, photos, label_map.expanduser()) if label_map else {}
    check_outputs([plan[photos[0]] for plan in (pictures, maps) if plan], ())
    finder = synground.load(
        model, device=device, precision=precision, namer=namer, lexicon=lexicon, threads=threads
    )
    done = 0
    for path in progress(photos, "Segmenting") if is_folder else photos:
        try:
            result = finder.segment(path, texts, threshold)
        except synground.PhotoError as error:
            if not is_folder:
                raise
            skip(error)
            continue
        with tqdm.external_write_mode():
            print(result.to_json() if as_json else _shares(path, result), flush=True)
        for name, plan, make in (
            ("Picture", pictures, result.draw),
            ("Map", maps, result.to_image),
        ):
            if path in plan:
                save_picture(make(), plan[path])
                if not is_folder:
                    report(f"{name}: {plan[path]}")
        done += 1
    if is_folder:
        report(f"{done} done, {len(photos) - done} skipped")
    if done < len(photos):
        raise typer.Exit(EXIT_SKIPPED)


def _plan_maps(source: Path, photos: list[Path], target: Path) -> dict[Path, Path]:
    """Each photo's label file. Labels may have been corrected since, so none is replaced."""
    if source.is_dir() == (target.suffix.lower() == ".png"):
        wanted = "be a folder when the input is one" if source.is_dir() else "end in .png"
        raise synground.SyngroundError(f"--map must {wanted}, not {target}")
    plan = {source: target}
    if source.is_dir():
        plan = {photo: target / f"{photo.relative_to(source)}-labels.png" for photo in photos}
    if taken := next(filter(Path.exists, plan.values()), None):
        raise synground.SyngroundError(f"{taken} exists: delete it, or choose another --map")
    return plan


def _shares(path: Path, result: synground.Segmentation) -> str:
    shares = result.shares
    rows = [(NONE_OF_THESE, max(0, 1 - sum(shares.values()))), *shares.items()]
    cells = [[label, str(value), f"{share:.1%}"] for value, (label, share) in enumerate(rows)]
    height, width = result.map.shape
    heading = f"{printable(str(path))} ({width}x{height})"
    return f"{heading}\n{table(['label', 'value', 'share'], cells)}"
