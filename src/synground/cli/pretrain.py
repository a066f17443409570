"""`synground pretrain`: the stages that make a model. Each has a file of its own."""

import typer

from synground.cli.pretrain_fvit import fvit
from synground.cli.pretrain_grounder import grounder
from synground.cli.pretrain_head import head
from synground.cli.pretrain_ovvg import ovvg
from synground.cli.pretrain_synclip import synclip

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Train a tower with SynCLIP, an F-ViT detector, or the default model's region head.",
)
app.command()(synclip)
app.command()(fvit)
app.command()(ovvg)
app.command()(head)
app.command()(grounder)
