"""Whatever a path holds, as a model."""

from collections.abc import Callable, Iterable
from pathlib import Path

from pixmend.contracts import Task
from pixmend.files import require_file
from pixmend.modelfile.foreign import read_published
from pixmend.modelfile.native import Model, read_model


def read_any(path: Path, candidates: Iterable[Task], task_named: Callable[[str], Task]) -> Model:
    """One of our files, a run folder's final model, or a published checkpoint that one of `candidates` knows."""
    if (path / "run.json").exists():
        path = path / "model.safetensors"
    if not path.is_dir():
        require_file(path)
        if model := read_model(path):
            return model
    return read_published(path, candidates, task_named)
