"""Train, evaluate and run image and video restoration models."""

import importlib
from typing import TYPE_CHECKING, Any

from pixmend.errors import PixmendError
from pixmend.tasks import SUMMARIES as _TASKS

if TYPE_CHECKING:
    from pixmend.api.evaluating import evaluate
    from pixmend.api.exporting import export
    from pixmend.api.reporting import report
    from pixmend.api.rooms import write_rooms
    from pixmend.api.running import Mender, load
    from pixmend.api.training import train
    from pixmend.evaluation.scoring import Scores
    from pixmend.training.folder import Run

__version__ = "0.1.0"
__all__ = ["Mender", "PixmendError", "Run", "Scores", "evaluate", "export", "load", "report", "train", "write_rooms"]

_HOMES = {
    "Mender": "api.running",
    "Run": "training.folder",
    "Scores": "evaluation.scoring",
    "evaluate": "api.evaluating",
    "export": "api.exporting",
    "load": "api.running",
    "report": "api.reporting",
    "train": "api.training",
    "write_rooms": "api.rooms",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:  # or a checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        # Deferred so that `pixmend --help` does not pay for NumPy.
        if name not in _HOMES:
            hint = f". To run that task, call pixmend.load({name!r})(input, output)" if name in _TASKS else ""
            raise AttributeError(f"module 'pixmend' has no attribute {name!r}{hint}")
        return getattr(importlib.import_module(f"pixmend.{_HOMES[name]}"), name)
