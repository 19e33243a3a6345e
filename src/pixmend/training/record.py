"""What a run is, as `run.json` records it, and whether a new command is still the same run."""

import json
import platform
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any

import torch
from pydantic import ValidationError

from pixmend.config.parsing import flatten
from pixmend.config.recipe import Recipe
from pixmend.errors import PixmendError
from pixmend.evaluation.team import Team
from pixmend.files import text_digest
from pixmend.training.folder import RunFolder
from pixmend.training.sources import OpenData
from pixmend.training.tuning import tune

FREE_KEYS = {
    "steps",
    "accumulate",
    "workers",
    "compile",
    "log_every",
    "validate_every",
    "checkpoint_every",
    "keep_checkpoints",
}
"""Recipe keys that may change when a run is resumed."""
_HOW = {"workers", "compile"}
"""Those that leave no mark on a finished run."""
MOST_NAMED = 8


def describe(recipe: Recipe, data: OpenData, team: Team) -> dict[str, Any]:
    inputs, device = data.fingerprint(), team.device
    record = {
        "recipe": recipe.model_dump(mode="json"),
        "environment": {
            **{name: version(name) for name in ("pixmend", "torch", "numpy")},
            "python": platform.python_version(),
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else str(device),
            "arithmetic": str(tune(recipe, device).dtype or torch.float).removeprefix("torch."),
            "processes": team.size,
            "threads": torch.get_num_threads(),
        },
        "seed": recipe.seed,
        "data": data.summary,
        "fingerprint": text_digest(sorted(inputs.items())),
        "best_set": next(iter(data.validation), None),
        "test_sets": data.test_fingerprint(),
        "inputs": inputs,
    }
    return json.loads(json.dumps(record))  # as it will read back


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, str]:
    keys = sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
    return {key: f"{key} was {before.get(key)} and is now {after.get(key)}" for key in keys}


def recipe_changes(old: Mapping[str, Any], recipe: Recipe) -> dict[str, str]:
    """A phrase for each dotted key that differs."""
    with suppress(ValidationError):  # keys that pixmend has gained since then take their defaults
        old = type(recipe).model_validate(old).model_dump(mode="json")
    return _changes(flatten(old), flatten(recipe.model_dump(mode="json")))


def _changes_since(old: Mapping[str, Any], recipe: Recipe, new: Mapping[str, Any]) -> dict[str, str]:
    """The same, from a run's record. Another word for the same arithmetic is no change."""
    changes = recipe_changes(old["recipe"], recipe)
    if old["environment"].get("arithmetic") == new["environment"]["arithmetic"]:
        changes.pop("precision", None)
    return changes


def check_same_run(folder: RunFolder, recipe: Recipe, new: Mapping[str, Any]) -> list[str]:
    """Refuse a command that contradicts the work already in `folder`. Returns the changes that are allowed."""
    old = folder.read_record()
    if not (old and (folder.saved() or folder.model.exists())):
        return []
    changes = _changes_since(old, recipe, new)
    refused = [phrase for key, phrase in changes.items() if key not in FREE_KEYS]
    if old.get("best_set", new["best_set"]) != new["best_set"]:
        refused.append(f"the first validation set was {old['best_set']} and is now {new['best_set']}")
    for key in _changes(old["inputs"], new["inputs"]):
        refused.append(
            f"{key} {'is gone' if key not in new['inputs'] else 'changed' if key in old['inputs'] else 'is new'}"
        )
    if refused:
        more = f"; and {len(refused) - MOST_NAMED} more" if len(refused) > MOST_NAMED else ""
        raise PixmendError(
            f"Cannot resume {folder.path}: {'; '.join(refused[:MOST_NAMED])}{more}.\n"
            "Repeat the original command, or name a new --out (--resume CHECKPOINT carries this run over)."
        )
    setting = {key: new["environment"].get(key) for key in old["environment"]}
    return [*changes.values(), *_changes(old["environment"], setting).values()]


def earlier_result(folder: RunFolder, recipe: Recipe, new: Mapping[str, Any]) -> dict[str, Any] | None:
    """The scores of the run, if this very command has already finished it."""
    old = folder.read_record()
    if "result" not in old or not (folder.model.exists() and folder.best.exists() and folder.report.exists()):
        return None
    same = old["test_sets"] == new["test_sets"] and not _changes_since(old, recipe, new).keys() - _HOW
    return old["result"] if same else None
