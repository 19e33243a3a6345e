"""The table of commands."""

from typing import Annotated

import typer

import pixmend
from pixmend.cli import models, training
from pixmend.cli.parameters import advising
from pixmend.cli.tasks import EvalGroup, TaskGroup

app = typer.Typer(
    cls=TaskGroup,
    help="Train, evaluate and run image and video restoration models.",
    epilog="Start with `pixmend upscale photo.jpg -o big.jpg`, or with `pixmend demo` if you have no files at hand.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"pixmend {pixmend.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """The flags that stand before a command."""


_Train = advising("No such option", "Recipe keys take no dashes: write them as steps=500 optim.lr=1e-4.")

app.command()(training.demo)
app.command(cls=_Train)(training.train)
app.command()(training.report)
app.command()(training.rooms)
app.command("list")(models.list_built_in)
app.command()(models.recipe)
app.command()(models.export)
app.add_typer(
    typer.Typer(cls=EvalGroup, no_args_is_help=True, rich_markup_mode=None, subcommand_metavar="TASK --data DIR ..."),
    name="eval",
    help="Score a task's models on a folder.",
)
