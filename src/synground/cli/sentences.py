"""`synground sentences`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from synground.cli import options
from synground.cli.output import report
from synground.errors import SyngroundError


class ClassChoice(StrEnum):
    PAPER = "paper"
    NOVEL = "novel"
    ALL = "all"


def sentences(
    data: options.DataArgument,
    out: Annotated[Path, typer.Option(help="A .jsonl file; with --captions, a new folder.")],
    captions: Annotated[
        bool, typer.Option("--captions", help="Make captions as in OV-PL, not expressions.")
    ] = False,
    classes: Annotated[
        ClassChoice, typer.Option(help="OV-VG's 100 classes, any outside COCO, or all.")
    ] = ClassChoice.PAPER,
    per_class: Annotated[
        int | None, typer.Option(min=1, help="The most expressions of a class. Default: 100.")
    ] = None,
    photos: Annotated[
        int | None, typer.Option(min=1, help="With --captions, the most photos. Default: 1000.")
    ] = None,
    split: options.SplitOption = None,
    images: options.ImagesOption = None,
    skip: options.SkipOption = None,
    seed: options.SeedOption = 0,
) -> None:
    """Generate a grounding test for `eval` from a set's boxes.

    \b
    Examples:
      synground sentences lvis_v1_val.json --out ov-vg.jsonl
      synground sentences lvis_v1_val.json --captions --out ov-pl/
      synground sentences my-set/ --classes all --out mine.jsonl
    """
    from synground.datasets import read_dataset, write_captions, write_expressions
    from synground.evaluation import building
    from synground.files import check_outputs, read_lines

    if per_class if captions else photos:
        raise SyngroundError("--per-class is for expressions, and --photos for --captions")
    dataset = read_dataset(data, split=split, images=images)
    dataset = dataset.select(skip=read_lines(skip) if skip else ())
    if captions:
        made = building.build_captions(
            dataset, classes=classes.value, photos=photos or building.PHOTOS, seed=seed
        )
        write_captions(made, out)
    else:
        check_outputs([out.expanduser()], (*filter(None, [skip]), *dataset.files()))
        made = building.build_expressions(
            dataset, classes=classes.value, per_class=per_class or building.PER_CLASS, seed=seed
        )
        write_expressions(made, out)
    kind = "captions" if captions else "expressions"
    report(f"Generated {len(made)} {kind} on {len(made.photos)} photos: {out}")
