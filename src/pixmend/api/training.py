"""`train`."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pixmend.api.models import StrPath, built_in, open_model
from pixmend.contracts import Start, Task
from pixmend.errors import PixmendError, import_extra, suggest
from pixmend.tasks import SUMMARIES, get_task
from pixmend.training.host import keeping_settings

if TYPE_CHECKING:
    from torch import nn

    from pixmend.config.recipe import Recipe
    from pixmend.training.folder import Run


def _hint(name: str, recipes: Collection[str]) -> str:
    if (config := Path(name, "config.yaml")).is_file():
        return f" That run's recipe is {config}."
    if name in built_in("weights", ".safetensors", name):
        return f" It is a model: name a recipe, and start from the model with --init {name}."
    if partly := [recipe for recipe in recipes if name in recipe.split("/")]:
        return f" Choose from: {', '.join(partly)}."
    return "" if Path(name).suffix else f" {suggest(name, recipes)}"


def recipe_path(name: StrPath, task: Task | None = None) -> Path:
    """A recipe file, or the file of a built-in recipe."""
    if Path(name).is_file():
        return Path(name)
    choices = built_in("recipes", ".yaml", str(name)) | (task.bundled("recipes", ".yaml") if task else {})
    if name not in choices:
        raise PixmendError(f"The recipe {name} is neither a file nor a built-in name.{_hint(str(name), choices)}")
    return choices[str(name)]


def open_recipe(
    recipe: StrPath | Mapping[str, Any], overrides: Mapping[str, Any], task: Task | None = None
) -> tuple[Task, Recipe]:
    from pixmend.config.parsing import override, read_recipe, validate

    origin = "the recipe" if isinstance(recipe, Mapping) else os.fspath(recipe)
    values = override(recipe if isinstance(recipe, Mapping) else read_recipe(recipe_path(recipe, task)), overrides)
    if task is None and not isinstance(values.get("task"), str):
        raise PixmendError(f"{origin} needs a line `task: NAME`, with one of: {', '.join(SUMMARIES)}.")
    task = task or get_task(values["task"])
    return task, validate(task.recipe_type(), {"task": task.name, **values}, origin)


@keeping_settings()
def train(
    recipe: StrPath | Mapping[str, Any],
    data: Any,
    out: StrPath,
    *,
    val: Any = (),
    test: Any = (),
    init: StrPath | None = None,
    network: nn.Module | None = None,
    resume: StrPath | int | None = None,
    overrides: Mapping[str, Any] | None = None,
    task: str | Task | None = None,
    device: str = "auto",
    devices: int = 1,
    notify: str | None = None,
    wandb: str | None = None,
    **keys: Any,
) -> Run:
    """Train a model, or continue the run that is already in `out`.

    Args:
        recipe: A built-in name, a YAML file, or the same keys as a mapping.
        data: A folder, or your own data set of `(input, target)` items.
        val: What to validate on: a folder or data set, a list of folders, or a mapping from names to either.
            The first picks the best model. Without any, a share of `data` is held out.
        test: Like `val`, but scored once, with the best model, at the end.
        init: A model to start from.
        network: Your own module, to train in place of the recipe's.
        resume: The checkpoint to continue from, if not the newest.
        overrides: Recipe keys, nested ones with dots. Top-level keys can also be passed as keywords.
        task: Needed only for your own task.
        devices: Processes to train on. Several get copies of the arguments, so `network` itself is not trained,
            and the calling script needs an `if __name__ == "__main__":` guard.
        notify: An apprise URL to tell of the start, each new best, failure and the finish.
        wandb: A Weights & Biases project to log to.
    """
    chosen, config = open_recipe(recipe, {**(overrides or {}), **keys}, None if task is None else get_task(task))
    if wandb:
        import_extra("wandb", "wandb")
    if init is not None and Path(init).match("checkpoints/step-*.pt"):
        raise PixmendError(
            f"{init} is a checkpoint, which --resume continues. --init takes a model, or its run folder."
        )
    if devices < 1:
        raise PixmendError(f"devices should be at least 1, not {devices}.")
    if devices > 1:
        from pixmend.training.launch import launch

        settings = {"val": val, "test": test, "init": init, "network": network, "resume": resume, "task": task}
        settings |= {"overrides": overrides, "device": device, "notify": notify, "wandb": wandb}
        return launch(partial(train, recipe, data, out, **settings, **keys), devices, device)

    from pixmend.training import loop
    from pixmend.training.sources import Sources, name_sources

    start, model = None, None
    if init is not None:
        model = open_model(init, chosen)
        start = Start(model.instantiate(chosen, network), model.architecture)
    elif network is not None:
        start = Start(network, chosen.describe(network))
    sources = Sources(data, name_sources(val), name_sources(test), model.digest if model else None)
    named = None if resume is None else str(resume)
    return loop.train(loop.Job(chosen, config, sources, Path(out), start, named, device, notify, wandb))
