"""The flags that several commands share, the completion of their values, and advice on the usual slips."""

import glob
import inspect
from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from typing import Annotated, Any, get_type_hints

from typer import Option, TyperException
from typer.core import TyperCommand

from pixmend.tasks import SUMMARIES

MODEL_HELP = "A built-in name, a model file, a run folder, a published checkpoint or hf://owner/repo/file."
TASK_HELP = f"One of: {', '.join(SUMMARIES)}."


def _built_in_names(kind: str, suffix: str) -> Callable[[str], list[str]]:
    def complete(incomplete: str) -> list[str]:
        from pixmend.api.models import built_in

        # The shell completes a file's name only if we offer nothing.
        names_a_file = glob.glob(f"{glob.escape(incomplete)}*")  # noqa: PTH207 - the pattern may be absolute
        return [] if names_a_file else list(built_in(kind, suffix, incomplete))

    return complete


complete_recipe = _built_in_names("recipes", ".yaml")
complete_model = _built_in_names("weights", ".safetensors")


def complete_task() -> list[str]:
    return list(SUMMARIES)


Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Model = Annotated[str | None, Option(metavar="MODEL", help=MODEL_HELP, autocompletion=complete_model)]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]


def _flag(entry: Field[Any], hint: Any) -> inspect.Parameter:
    names = [f"--{entry.name.replace('_', '-')}"] if entry.default is False else []  # a switch needs no --no-NAME
    repeated = hint == list[str] | None
    flag = Option(*names, help=entry.metadata["help"], metavar=entry.name.upper() if repeated else None)
    return inspect.Parameter(
        entry.name, inspect.Parameter.KEYWORD_ONLY, default=entry.default, annotation=Annotated[hint, flag]
    )


def with_options(function: Callable[..., None], groups: Sequence[type], kind: str) -> Callable[..., None]:
    """`function`, with its `**options` spelled out as those fields of the dataclasses `groups` that `kind` takes."""
    parameters = list(inspect.signature(function).parameters.values())[:-1]
    for group in groups:
        hints = get_type_hints(group)
        parameters += [_flag(entry, hints[entry.name]) for entry in fields(group) if kind in entry.metadata["commands"]]
    vars(function)["__signature__"] = inspect.Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function


def advising(slip: str, advice: str) -> type[TyperCommand]:
    """A kind of command that adds `advice` when the parser's complaint starts with `slip`."""

    class Advising(TyperCommand):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            try:
                return super().parse_args(ctx, args)
            except TyperException as error:
                if error.message.startswith(slip):
                    error.message = f"{error.message:.200}. {advice}"
                raise

    return Advising
