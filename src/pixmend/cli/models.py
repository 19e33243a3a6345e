"""The commands about built-in recipes and model files."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import pixmend
from pixmend.cli.tables import print_rows
from pixmend.cli.tasks import MODEL_HELP, Overwrite


def export(
    model: Annotated[str, Argument(help=MODEL_HELP)],
    output: Annotated[Path, Option("--output", "-o", help="The .safetensors or .onnx file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a model in pixmend's format, or as ONNX checked against PyTorch."""
    for path in pixmend.export(model, output, overwrite=overwrite):
        print(path)


def list_built_in() -> None:
    """Show the built-in recipes, and the built-in models with their cards."""
    from pixmend.api.catalogue import model_cards, recipe_summaries

    print("Recipes")
    print_rows([[f"  {name}", summary] for name, summary in recipe_summaries().items()])
    print("\nModels")
    for name, card in model_cards().items():
        print(f"  {name}  {card.pop('summary')}")
        for key, text in card.items():
            print(f"    {key + ':':9}" + text.strip().replace("\n", "\n" + " " * 13))


def recipe(
    name: Annotated[str, Argument(help="A built-in recipe, such as upscale/quick, or a YAML file.")],
    full: Annotated[bool, Option("--full", help="Show every key, defaults included.")] = False,
    schema: Annotated[bool, Option("--schema", help="Print the JSON schema of its task's recipes.")] = False,
) -> None:
    """Print a recipe to start your own from."""
    from pixmend.api.catalogue import recipe_schema, recipe_text

    print(json.dumps(recipe_schema(name), indent=1) if schema else recipe_text(name, full).rstrip())
