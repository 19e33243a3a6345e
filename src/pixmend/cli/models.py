"""The commands about built-in recipes and model files."""

import json
import shutil
import textwrap
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import pixmend
from pixmend.cli.parameters import MODEL_HELP, Overwrite, complete_model, complete_recipe, complete_task
from pixmend.cli.tables import print_rows

_MARGIN = " " * 13


def export(
    model: Annotated[str, Argument(metavar="MODEL", help=MODEL_HELP, autocompletion=complete_model)],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .safetensors or .onnx file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a model as pixmend's safetensors, or as checked ONNX."""
    for path in pixmend.export(model, output, overwrite=overwrite):
        print(path)


def list_built_in(
    task: Annotated[
        str | None, Argument(metavar="TASK", help="Show this task's alone.", autocompletion=complete_task)
    ] = None,
) -> None:
    """Show the built-in recipes, and the built-in models' cards."""
    from pixmend.api.catalogue import model_cards, recipe_summaries

    recipes, cards = recipe_summaries(task), model_cards(task)
    print("Recipes")
    print_rows([[f"  {name}", summary] for name, summary in recipes.items()])
    print("\nModels" if cards else f"\n{task} has no built-in model, since its default method needs none.")
    width = max(min(shutil.get_terminal_size().columns, 120) - len(_MARGIN), 40)
    for name, card in cards.items():
        print(f"  {name}  {card.pop('summary')}")
        for key, text in card.items():
            lines = text.splitlines() if key == "command" else textwrap.wrap(text, width)  # commands get pasted
            print(f"    {key}:".ljust(len(_MARGIN)) + f"\n{_MARGIN}".join(lines))


def recipe(
    name: Annotated[
        str,
        Argument(
            metavar="NAME",
            help="A built-in recipe, such as upscale/quick, or a YAML file.",
            autocompletion=complete_recipe,
        ),
    ],
    full: Annotated[bool, Option("--full", help="Show every key, defaults included.")] = False,
    schema: Annotated[
        bool, Option("--schema", help="Print the JSON schema of its task's recipes. NAME may then be a task.")
    ] = False,
) -> None:
    """Print a recipe to start your own from."""
    from pixmend.api.catalogue import recipe_schema, recipe_text

    print(json.dumps(recipe_schema(name), indent=1) if schema else recipe_text(name, full).rstrip())
