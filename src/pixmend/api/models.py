"""From what users call a model to a network."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pixmend.contracts import Network, Options, Task
from pixmend.errors import PixmendError, first_line, suggest
from pixmend.inference.network import LoadedNetwork
from pixmend.modelfile.native import Model
from pixmend.modelfile.opening import read_any
from pixmend.tasks import SUMMARIES, all_tasks, get_task

if TYPE_CHECKING:
    from torch import nn

type StrPath = str | os.PathLike[str]
type ModelLike = StrPath | nn.Module


def built_in(kind: str, suffix: str, name: str | None = None) -> dict[str, Path]:
    """The bundled recipes or weights: of the task that `name` starts with, if any, and else of all."""
    prefix = (name or "").split("/")[0]
    tasks = [get_task(prefix)] if prefix in SUMMARIES else all_tasks()
    return {key: path for task in tasks for key, path in task.bundled(kind, suffix).items()}


def _download(address: str) -> Path:
    from huggingface_hub import hf_hub_download

    parts = address.removeprefix("hf://").split("/", 2)
    if len(parts) < 3 or not all(parts):
        raise PixmendError(f"{address} should have the form hf://owner/repo/file.")
    try:
        return Path(hf_hub_download("/".join(parts[:2]), parts[2]))
    except Exception as error:  # the hub's and the HTTP client's errors share no base
        raise PixmendError(f"Could not download {address}: {first_line(error)}") from error


def _locate(name: str, task: Task | None) -> Path:
    if name.startswith("hf://"):
        return _download(name)
    path = Path(name).expanduser()
    if not path.exists():
        choices = task.bundled("weights", ".safetensors") if task else {}
        if task and f"{task.name}/{name}" in choices:
            return choices[f"{task.name}/{name}"]
        everything = choices if name in choices else choices | built_in("weights", ".safetensors", name)
        if name in everything:
            return everything[name]
        if name in built_in("recipes", ".yaml", name):
            raise PixmendError(f"{name} is a recipe, not a model. Train it with `pixmend train`, and name its --out.")
        known = choices if task else [*everything, *SUMMARIES]
        hint = "" if path.suffix or not known else f" {suggest(name, known)}"
        raise PixmendError(f"The model {name} is neither a file nor a built-in name.{hint}")
    return path


def open_model(source: StrPath, task: Task | None = None) -> Model:
    """A built-in name, one of our files, a run folder, a published checkpoint or `hf://owner/repo/file`."""

    def candidates() -> Iterator[Task]:
        yield from [task] if task else []
        yield from (other for other in all_tasks() if other is not task)

    model = read_any(_locate(os.fspath(source), task), candidates(), lambda name: task or get_task(name))
    if task and model.task != task.name:
        raise PixmendError(f"{source} is a model for {model.task}, not for {task.name}.")
    return model


def default_model(task: Task, options: Options) -> str | None:
    stem = task.default_model(options)
    return stem and f"{task.name}/{stem}"


def model_network(model: Model, task: Task, device: str, module: nn.Module | None = None) -> Network:
    """The network of a model file. The user's own `module` runs in PyTorch, since its code may change."""
    bundled = Path(model.name) in task.bundled("weights", ".safetensors").values()
    digest = model.digest if module is None else None
    if module is not None or model.architecture["name"] == "custom":
        module = model.instantiate(task, module)
    return LoadedNetwork(
        model.architecture,
        lambda: model.instantiate(task) if module is None else module,
        device,
        digest,
        bundled,
    )


def open_network(source: ModelLike | None, task: Task, device: str) -> Network | None:
    if source is None:
        return None
    if isinstance(source, str | os.PathLike):
        return model_network(open_model(source, task), task, device)
    if not hasattr(source, "state_dict"):
        raise PixmendError(f"A model is a name, a path or an nn.Module, not a {type(source).__name__}.")
    return LoadedNetwork(task.describe(source), lambda: source, device)
