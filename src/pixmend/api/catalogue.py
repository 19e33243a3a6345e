"""What ships with pixmend."""

from pathlib import Path
from typing import Any

from pixmend.api.models import built_in, open_model
from pixmend.api.training import open_recipe, recipe_path
from pixmend.tasks import SUMMARIES, get_task

CARD_KEYS = ("summary", "scores", "fails", "data", "terms", "command")


def _bundled(kind: str, suffix: str, task: str | None) -> dict[str, Path]:
    return built_in(kind, suffix) if task is None else get_task(task).bundled(kind, suffix)


def recipe_summaries(task: str | None = None) -> dict[str, str]:
    """Each built-in recipe with the comment that opens its file."""
    recipes = _bundled("recipes", ".yaml", task)
    return {name: path.read_text("utf-8").partition("\n")[0].lstrip("# ") for name, path in recipes.items()}


def recipe_text(name: str, full: bool = False) -> str:
    """A checked recipe's YAML as it is written, or in `full` with every default."""
    from pixmend.config.parsing import to_yaml

    _, checked = open_recipe(name, {})
    return to_yaml(checked) if full else recipe_path(name).read_text("utf-8-sig", errors="replace")


def recipe_schema(name: str) -> dict[str, Any]:
    """The JSON schema of a task's recipes, given the task's name or any one of them."""
    task = get_task(name) if name in SUMMARIES else open_recipe(name, {})[0]
    return task.recipe_type().model_json_schema()


def model_cards(task: str | None = None) -> dict[str, dict[str, str]]:
    """Each built-in model's card, in the order of `CARD_KEYS`. A `command` has one command on each line."""
    cards = {name: open_model(path).card for name, path in _bundled("weights", ".safetensors", task).items()}
    return {name: {key: _tidy(key, card[key]) for key in CARD_KEYS} for name, card in cards.items()}


def _tidy(key: str, text: str) -> str:
    return text.strip() if key == "command" else " ".join(text.split())
