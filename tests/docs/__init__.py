"""Reads the manual: its pages, their examples, and what the real command line makes of those."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import typer
from typer.core import TyperGroup

from pixmend.api.training import open_recipe
from pixmend.cli.commands import app
from pixmend.config.parsing import parse_overrides
from pixmend.tasks import SUMMARIES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def fences(page, language):
    """The code of each of a page's fences in that language, by its first line's number."""
    text = page.read_text("utf-8")
    found = re.finditer(rf"^ *```{language}\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE)
    return {text.count("\n", 0, fence.start(1)) + 1: fence[1] for fence in found}


def shell_commands(code):
    """The words of each command."""
    lines = code.replace("\\\n", " ").replace(" && ", "\n").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


@dataclass(frozen=True)
class Call:
    """A call of pixmend. `launcher` is what stands before it, such as torchrun, and `target` a file after `>`."""

    launcher: list[str]
    words: list[str]
    target: str | None
    path: list[str]
    values: dict

    @property
    def task(self):
        """The task, if the command or a built-in name tells."""
        named = [*self.path, *(word.partition("/")[0] for word in self.words if "=" not in word)]
        return next((name for name in named if name in SUMMARIES), "upscale")

    def listed(self, *keys):
        """All that was given for these parameters, which may be repeated."""
        values = [self.values.get(key) or () for key in keys]
        return [str(one) for value in values for one in (value if isinstance(value, list | tuple) else [value])]

    def recipe(self):
        """The checked recipe of a `train` command."""
        return open_recipe(self.values["recipe"], parse_overrides(self.listed("overrides")))[1]


def parse(words, fragment=False):
    """The `Call` in a shell command, or None. A `fragment`, as in prose, may lack required arguments."""
    starts = [i for i, word in enumerate(words) if Path(word).name == "pixmend"]
    if not starts or not (starts[0] == 0 or words[starts[0] - 1] == "-m" or "=" in words[starts[0] - 1]):
        return None
    launcher, own = words[: starts[0]], words[starts[0] + 1 :]
    own, target = (own[:-2], own[-1]) if own[-2:-1] == [">"] else (own, None)
    command, path, rest = typer.main.get_command(app), [], own
    while isinstance(command, TyperGroup) and rest and not rest[0].startswith("-"):
        name, command, rest = command.resolve_command(typer.Context(command), rest)
        path.append(name)
    context = typer.Context(command, help_option_names=["-h", "--help"])
    command.make_parser(context).parse_args(list(rest))  # refuses unknown flags, and runs no callback
    if fragment or isinstance(command, TyperGroup) or {"-h", "--help"} & set(rest):
        return Call(launcher, own, target, path, {})
    return Call(launcher, own, target, path, command.make_context(" ".join(path), list(rest)).params)
