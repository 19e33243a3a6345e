"""The commands that make runs, their data and their reports."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import pixmend
from pixmend.cli.parameters import (
    MODEL_HELP,
    TASK_HELP,
    Device,
    Overwrite,
    complete_model,
    complete_recipe,
    complete_task,
)
from pixmend.cli.tables import print_scores

_DEMO_FOLDER = Path("pixmend-demo")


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


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN", help="Run folders.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The HTML file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Compare runs on one offline page."""
    pixmend.report(runs, output, overwrite=overwrite)


def demo(
    task: Annotated[str, Argument(metavar="TASK", help=TASK_HELP, autocompletion=complete_task)] = "upscale",
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="Where the demo's files go.")] = _DEMO_FOLDER,
    device: Device = "auto",
) -> None:
    """Train, score and run a small model on built-in samples, offline."""
    from pixmend.api.demo import demo as run_demo

    result = run_demo(task, out / task, device)
    print_scores([result.scores])
    print(f"\nCompare {result.sample} with {' and '.join(map(str, result.results))}.")
    print(f"Open {result.run / 'report.html'} for the curves and pictures.")


def rooms(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder to fill; rooms already there are kept.")
    ],
    count: Annotated[int, Option(metavar="N", min=1, max=1_000_000, help="How many rooms.")] = 1000,
    seed: Annotated[int, Option(metavar="N", help="Different seeds share no room.")] = 0,
    height: Annotated[int, Option(metavar="N", help="Rows of each panorama.")] = 160,
    photos: Annotated[Path | None, Option(metavar="DIR", help="A folder of pictures for walls and windows.")] = None,
) -> None:
    """Render 360° rooms with their depth, to train and score on."""
    pixmend.write_rooms(output, count, seed=seed, height=height, photos=photos)
