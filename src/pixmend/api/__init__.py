"""The Python API: each function joins a task to an engine. The command line is a thin layer over it."""

from pixmend.api.evaluating import evaluate
from pixmend.api.exporting import export
from pixmend.api.reporting import report
from pixmend.api.running import Mender, load
from pixmend.api.training import train

__all__ = ["Mender", "evaluate", "export", "load", "report", "train"]
