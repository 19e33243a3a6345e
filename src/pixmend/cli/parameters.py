"""The flags that several commands share, the completion of their values, and advice on the usual slips."""

import glob
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option, TyperException
from typer.core import TyperCommand

from pixmend.tasks import SUMMARIES

MODEL_HELP = "A built-in name, a model file, a run folder, a published checkpoint or hf://owner/repo/file."
TASK_HELP = f"One of: {', '.join(SUMMARIES)}."

Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]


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
