"""What ships with pixmend."""

from pixmend.api.models import built_in, open_model


def recipe_summaries() -> dict[str, str]:
    """Each built-in recipe with the comment that opens its file."""
    paths = built_in("recipes", ".yaml")
    return {name: path.read_text("utf-8").partition("\n")[0].lstrip("# ") for name, path in paths.items()}


def model_summaries() -> dict[str, str]:
    cards = {name: open_model(path).card for name, path in built_in("weights", ".safetensors").items()}
    return {name: card["summary"] for name, card in cards.items()}
