"""The commands that each task gets, built from its `Options` only when one is asked for."""

import inspect
import json
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer
from typer import Argument, Option
from typer.core import TyperCommand, TyperGroup

import pixmend
from pixmend.cli.parameters import MODEL_HELP, Device, Overwrite, advising, complete_model
from pixmend.cli.tables import print_scores
from pixmend.errors import PixmendError
from pixmend.evaluation.team import join_team, leads
from pixmend.files import refuse_existing
from pixmend.tasks import SUMMARIES, get_task

_OneInput = advising("Got unexpected extra", "Name one file or folder, and quote a name that has spaces.")


def _command(name: str, function: Callable[..., None], options: Sequence[type], kind: str) -> Any:
    """`function` as a command, with its `**options` spelled out as the fields of the dataclasses `options`."""
    own = [
        inspect.Parameter(
            entry.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=entry.default,
            annotation=Annotated[
                get_type_hints(group)[entry.name],
                Option(
                    *[f"--{entry.name.replace('_', '-')}"] * (entry.default is False),
                    help=entry.metadata["help"],
                ),
            ],
        )
        for group in options
        for entry in fields(group)
        if kind in entry.metadata["commands"]
    ]
    shared = list(inspect.signature(function).parameters.values())[:-1]
    vars(function)["__signature__"] = inspect.Signature([*shared, *own])
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in (*shared, *own)}
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command(name, cls=_OneInput, help=function.__doc__ or SUMMARIES[name])(function)
    return typer.main.get_command(app)


@contextmanager
def _tidy_on_sigterm() -> Iterator[None]:
    """Unwind as for Ctrl-C, so that drafts are removed."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _share(work: Callable[[str, tuple[int, int]], None], device: str) -> None:
    """Do this process's part of a job, given its device and its (rank, size)."""
    shard = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
    if shard[1] == 1 or "MASTER_ADDR" not in os.environ:  # alone, or in a job array whose members cannot meet
        work(device, shard if shard[1] > 1 else (0, 1))
        return
    os.environ.setdefault("PIXMEND_PEER_TIMEOUT", str(30 * 86_400))  # one share may end days after another
    with join_team(device) as team:
        failure = None
        try:
            work(team.device_name, shard)
        except PixmendError as error:  # exiting now would have torchrun stop the others
            failure = str(error)
        failures = [message for message in dict.fromkeys(team.gather(failure)) if message]
    if failures and team.leads:
        raise PixmendError("\n".join(failures))


def _run_command(name: str) -> Any:
    from pixmend.cli.video import VideoFlags
    from pixmend.media.photo import PHOTO

    def run(
        source: Annotated[Path, Argument(metavar="INPUT", help="A picture, a video or a folder.")],
        output: Annotated[str, Option("--output", "-o", metavar="PATH", help="The file or folder to write.")],
        model: Annotated[str | None, Option(metavar="MODEL", help=MODEL_HELP, autocompletion=complete_model)] = None,
        device: Device = "auto",
        overwrite: Overwrite = False,
        skip_existing: Annotated[
            bool, Option("--skip-existing", help="Keep finished results and do the rest.")
        ] = False,
        **options: Any,
    ) -> None:
        encoding = {entry.name: options.pop(entry.name) for entry in fields(VideoFlags) if entry.name in options}

        def work(own_device: str, shard: tuple[int, int]) -> None:
            mend = pixmend.load(model, task=name, device=own_device, **options)
            mend(source, output, overwrite=overwrite, skip_existing=skip_existing, shard=shard, **encoding)

        with _tidy_on_sigterm():
            _share(work, device)

    task = get_task(name)
    return _command(name, run, [task.options, *[VideoFlags] * (task.output is PHOTO)], "run")


def _eval_command(name: str) -> Any:
    protocols = [protocol.name for protocol in get_task(name).protocols()]

    def score(
        data: Annotated[list[Path], Option(metavar="DIR", help="A folder to score on; may be repeated.")],
        model: Annotated[
            list[str] | None,
            Option(metavar="MODEL", help=f"{MODEL_HELP} May be repeated.", autocompletion=complete_model),
        ] = None,
        protocol: Annotated[
            str, Option(metavar="NAME", help=f"The scoring rules: {', '.join(protocols)}.")
        ] = protocols[0],
        as_json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
        save: Annotated[Path | None, Option(metavar="DIR", help="A folder for each input, result and truth.")] = None,
        report: Annotated[
            Path | None, Option(metavar="FILE", help="An HTML page to write, with the worst items first.")
        ] = None,
        device: Device = "auto",
        overwrite: Overwrite = False,
        **options: Any,
    ) -> None:
        """Score models, with the trivial methods beside them."""
        if report:
            refuse_existing(report, overwrite)
        models, every_result = model or [None], []
        for data_number, folder in enumerate(data):
            results = []
            for number, source in enumerate(models, start=1 + data_number * len(models)):
                into = save / str(number) if save and len(data) * len(models) > 1 else save
                scores = pixmend.evaluate(
                    name,
                    folder,
                    source,
                    protocol=protocol,
                    save=into,
                    pictures=12 if report else 0,
                    overwrite=overwrite,
                    device=device,
                    **options,
                )
                results.append(scores)
                if as_json and leads():
                    print(json.dumps(scores.to_json()), flush=True)
            if not as_json and leads():
                print_scores(results)
            every_result += results
        if report and leads():
            pixmend.report(every_result, report, overwrite=overwrite)

    return _command(name, score, [get_task(name).options], "eval")


class TaskGroup(TyperGroup):
    """Lists a command for each task, but imports a task only to run its command."""

    build: Callable[[str], Any] = staticmethod(_run_command)

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        listed = {name: TyperCommand(name, help=summary) for name, summary in SUMMARIES.items()}
        self.commands = {**listed, **self.commands}

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in SUMMARIES:
            self.commands[args[0]] = self.build(args[0])
        return super().resolve_command(ctx, args)


class EvalGroup(TaskGroup):
    build = staticmethod(_eval_command)
