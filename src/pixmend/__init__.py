"""Train, evaluate and run image and video restoration models."""

import importlib
from typing import TYPE_CHECKING, Any

from pixmend.errors import PixmendError

if TYPE_CHECKING:
    from pixmend.api import evaluate, export, load, report, train

__all__ = ["PixmendError", "evaluate", "export", "load", "report", "train"]


def __getattr__(name: str) -> Any:
    # Deferred so that `pixmend --help` does not pay for NumPy.
    if name in __all__:
        return getattr(importlib.import_module("pixmend.api"), name)
    raise AttributeError(f"module 'pixmend' has no attribute {name!r}")
