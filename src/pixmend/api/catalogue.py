"""What ships with pixmend."""

from typing import Any

from pixmend.api.models import built_in, open_model
from pixmend.api.training import open_recipe, recipe_path

CARD_KEYS = ("summary", "scores", "fails", "data", "terms", "command")


def recipe_summaries() -> dict[str, str]:
    """Each built-in recipe with the comment that opens its file."""
    return {name: recipe_text(name).partition("\n")[0].lstrip("# ") for name in built_in("recipes", ".yaml")}


def recipe_text(name: str, full: bool = False) -> str:
    """A recipe's YAML as it is written, or in `full` with every default."""
    if not full:
        return recipe_path(name).read_text("utf-8")
    from pixmend.config.parsing import to_yaml

    return to_yaml(open_recipe(name, {})[1])


def recipe_schema(name: str) -> dict[str, Any]:
    """The JSON schema of all recipes for the same task as this one."""
    return open_recipe(name, {})[1].model_json_schema()


def model_cards() -> dict[str, dict[str, str]]:
    cards = {name: open_model(path).card for name, path in built_in("weights", ".safetensors").items()}
    return {name: {key: str(card[key]) for key in CARD_KEYS} for name, card in cards.items()}
