"""One suite that every task passes. A task joins by adding a module with `CASES` to `cases/`."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Case:
    """
    task: A name or a `Task`.
    recipe: With `overrides`, something that trains a step in a fraction of a second.
    write_data: Fills a folder for training and scoring, and returns the path to pass as data.
    odd_input: Returns an input of awkward size, its options, and the shape that the result must have.
    """

    name: str
    task: object
    recipe: object
    write_data: Callable[[Path], Path]
    odd_input: Callable[[], tuple]
    overrides: dict = field(default_factory=dict)


def all_cases():
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "cases")])]
    return [case for name in names for case in importlib.import_module(f"contract.cases.{name}").CASES]
