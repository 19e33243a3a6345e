"""The groups that have a command for each task."""

from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from pixmend.cli.parameters import TASK_HELP, advising
from pixmend.tasks import SUMMARIES, get_task

_TaskCommand = advising("Got unexpected extra", "Name one file or folder, and quote a name that has spaces.")


class TaskGroup(TyperGroup):
    """Lists a command for each task, but imports a task only to run its command."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        listed = {name: TyperCommand(name, help=self.summary(name)) for name in SUMMARIES}
        self.commands = {**listed, **self.commands}

    def summary(self, name: str) -> str:
        return SUMMARIES[name]

    def function(self, name: str) -> Callable[..., None]:
        from pixmend.cli.running import run_command

        return run_command(get_task(name))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if (name := args[0]) in SUMMARIES:
            app = typer.Typer(add_completion=False, rich_markup_mode=None)
            app.command(name, cls=_TaskCommand, help=self.summary(name))(self.function(name))
            self.commands[name] = typer.main.get_command(app)
        return super().resolve_command(ctx, args)


class EvalGroup(TaskGroup):
    def summary(self, name: str) -> str:
        return f"Score {name} models, with the trivial methods beside them."

    def function(self, name: str) -> Callable[..., None]:
        from pixmend.cli.scoring import eval_command

        return eval_command(get_task(name))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args and args[0] not in [*SUMMARIES, *ctx.help_option_names] and not ctx.resilient_parsing:
            ctx.fail(f"The task comes first, as in `pixmend eval upscale --data DIR --model MODEL`. {TASK_HELP}")
        return super().parse_args(ctx, args)
