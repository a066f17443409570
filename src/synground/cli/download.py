"""`synground download`."""

from typing import Annotated

import typer

import synground
from synground.cli import options
from synground.runtime.cache import cache_root


def download(
    model: options.ModelOption = None,
    namer: options.NamerOption = None,
    sam: options.SamOption = None,
    masks: Annotated[bool, typer.Option(help="Also get SAM, which --masks needs.")] = True,
    device: options.DeviceOption = None,
) -> None:
    """Download and compile a model now, so that it works offline.

    \b
    Examples:
      synground download
      synground download --model google/owlv2-base-patch16-ensemble
      synground download --model IDEA-Research/grounding-dino-tiny
    """
    ready = synground.load(model, namer=namer, sam=sam, device=device)
    ready.understand(
        "a phrase outside the lexicon"
    )  # another namer learns paraphrases on first use
    if masks:
        ready.masker.open()
    print(f"Ready to work offline ({ready.runtime}). Built files are in {cache_root()}")
