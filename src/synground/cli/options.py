"""Options that several subcommands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class DetailName(StrEnum):
    FAST = "fast"
    DEFAULT = "default"
    DETAILED = "detailed"


ModelOption = Annotated[
    str | None,
    typer.Option("--model", help="Folder or hub id of an OWL-ViT or OWLv2 checkpoint."),
]
NamerOption = Annotated[
    str | None, typer.Option("--namer", help="Folder or hub id of a SigLIP 2 checkpoint.")
]
LexiconOption = Annotated[
    list[Path] | None,
    typer.Option("--lexicon", help="A lexicon file of your own terms. Repeatable."),
]
DetailOption = Annotated[DetailName, typer.Option("--detail", help="Speed against accuracy.")]
DeviceOption = Annotated[
    str | None, typer.Option("--device", help="cpu, cuda, cuda:1 or mps. Default: CUDA if present.")
]
PrecisionOption = Annotated[
    str | None,
    typer.Option("--precision", help="int8, float16 or float32. Default: the device's fastest."),
]
ThreadsOption = Annotated[
    int | None, typer.Option("--threads", min=1, help="CPU threads. Default: one for each core.")
]
