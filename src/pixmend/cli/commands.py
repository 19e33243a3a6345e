"""The commands that are not a task's own."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import pixmend
from pixmend.cli import models
from pixmend.cli.parameters import (
    MODEL_HELP,
    TASK_HELP,
    Device,
    Overwrite,
    advising,
    complete_model,
    complete_recipe,
    complete_task,
)
from pixmend.cli.rooms import rooms
from pixmend.cli.tables import print_scores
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
app.add_typer(
    typer.Typer(cls=EvalGroup, no_args_is_help=True, rich_markup_mode=None),
    name="eval",
    help="Score a task's models on a folder.",
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"pixmend {pixmend.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    pass


@app.command(cls=advising("No such option", "Recipe keys take no dashes: write them as steps=500 optim.lr=1e-4."))
def train(
    recipe: Annotated[
        str,
        Argument(
            metavar="RECIPE",
            help="A built-in name (see `pixmend list`) or a YAML file.",
            autocompletion=complete_recipe,
        ),
    ],
    data: Annotated[Path, Option(metavar="DIR", help="The folder to learn from.")],
    out: Annotated[
        Path, Option("--out", "-o", metavar="RUN", help="The run folder. Repeating the command resumes it.")
    ],
    overrides: Annotated[
        list[str] | None, Argument(metavar="KEY=VALUE", help="Recipe keys to set, such as steps=500.")
    ] = None,
    val: Annotated[list[Path] | None, Option(metavar="DIR", help="A folder to validate on; may be repeated.")] = None,
    test: Annotated[
        list[Path] | None, Option(metavar="DIR", help="A folder to score the best model on, at the end.")
    ] = None,
    init: Annotated[
        str | None,
        Option(metavar="MODEL", help=f"The model to start from. {MODEL_HELP}", autocompletion=complete_model),
    ] = None,
    resume: Annotated[
        str | None, Option(metavar="CHECKPOINT", help="The checkpoint to continue from: a step or a file.")
    ] = None,
    device: Device = "auto",
    devices: Annotated[int, Option(metavar="N", min=1, help="Processes on this machine, one for each GPU.")] = 1,
    notify: Annotated[
        str | None,
        Option(metavar="URL", envvar="PIXMEND_NOTIFY", help="An apprise URL for start, new best, failure and finish."),
    ] = None,
    wandb: Annotated[str | None, Option(metavar="PROJECT", help="Log to Weights & Biases too.")] = None,
) -> None:
    """Train a model from a recipe."""
    from pixmend.config.parsing import parse_overrides

    keys = parse_overrides(overrides or [])
    pixmend.train(
        recipe,
        data,
        out,
        val=val or (),
        test=test or (),
        init=init,
        resume=resume,
        overrides=keys,
        device=device,
        devices=devices,
        notify=notify,
        wandb=wandb,
    )


@app.command()
def report(
    runs: Annotated[list[Path], Argument(metavar="RUN", help="Run folders.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Compare runs on one offline page."""
    pixmend.report(runs, output, overwrite=overwrite)


@app.command()
def demo(
    task: Annotated[str, Argument(metavar="TASK", help=TASK_HELP, autocompletion=complete_task)] = "upscale",
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="Where the demo's files go.")] = Path(
        "pixmend-demo"
    ),
    device: Device = "auto",
) -> None:
    """Train, score and run a small model on built-in samples, offline."""
    from pixmend.api.demo import demo as run_demo

    result = run_demo(task, out / task, device)
    print_scores([result.scores])
    print(f"\nCompare {result.sample} with {result.result}.")
    print(f"Open {result.run / 'report.html'} for the curves and pictures.")


app.command()(rooms)
app.command()(models.export)
app.command()(models.recipe)
app.command("list")(models.list_built_in)
