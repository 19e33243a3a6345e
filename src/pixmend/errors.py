"""The one exception that users are meant to see, and helpers for wording it."""

import difflib
import importlib
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from types import ModuleType


class PixmendError(Exception):
    """A fault in what the user gave us. The message names the input, the cause and the way out."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest of `choices`, or else lists them."""
    choices = list(choices)
    close = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(choices)}."


def raise_all(heading: str, problems: Sequence[str]) -> None:
    """Report every problem at once, so that one round of repairs is enough."""
    if len(problems) == 1:
        raise PixmendError(problems[0])
    if problems:
        raise PixmendError("\n  ".join([f"{heading} ({len(problems)}):", *problems]))


def first_line(error: BaseException) -> str:
    """A library's message, cut to fit inside one of ours."""
    return next((line.strip() for line in str(error).splitlines() if line.strip()), type(error).__name__)


def out_of_memory(error: BaseException) -> bool:
    """PyTorch's CPU allocator raises a plain RuntimeError, so only the words tell."""
    phrases = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and any(p in str(error) for p in phrases))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a library that only the optional `extra` installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        from importlib.metadata import distribution

        # It names the libraries, since pixmend is on no index and its checkout may be gone.
        ours = distribution("pixmend")
        listed = (line.partition(";") for line in ours.requires or ())
        libraries = [library.strip() for library, _, marker in listed if extra in re.findall(r"\w+", marker)]
        pip = [sys.executable, "-m", "pip", "install"]
        if ours.read_text("INSTALLER") == "uv":  # whose environments have no pip
            pip = ["uv", "pip", "install", "--python", sys.executable]
        raise PixmendError(f"This needs the {extra} extra. Run: {shlex.join([*pip, *libraries])}") from error
