"""The run folder: what it holds, and whether a command may continue it."""

import json
import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from pixmend.config.parsing import flatten, to_yaml
from pixmend.config.recipe import Recipe
from pixmend.errors import PixmendError, first_line
from pixmend.files import atomic, is_litter

log = logging.getLogger(__name__)

FORMAT = 1
FREE_KEYS = {"steps", "workers", "log_every", "validate_every", "checkpoint_every", "keep_checkpoints"}
"""Recipe keys that may change when a run is resumed."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.record = path / "run.json"
        self.log = path / "train.log"
        self.metrics = path / "metrics.jsonl"
        self.tensorboard = path / "tensorboard"
        self.checkpoints = path / "checkpoints"
        self.model = path / "model.safetensors"
        self.best = path / "best.safetensors"

    def check_usable(self) -> None:
        """Refuse a folder that holds anything but a run."""
        if self.path.is_file():
            raise PixmendError(f"{self.path} is a file. Name a folder for the run.")
        if self.path.is_dir() and not self.record.exists() and not all(map(is_litter, self.path.iterdir())):
            raise PixmendError(f"{self.path} holds other things and is not a run. Name a new or empty folder.")

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Be the only writer, and sweep up the drafts of one that was killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise PixmendError(f"Another process is training in {self.path}.") from None
        with held:
            for draft in self.path.rglob(".pixmend-*.part"):
                shutil.rmtree(draft, ignore_errors=True)
            yield

    def begin(self, recipe: Recipe, record: Mapping[str, Any]) -> None:
        """Write what the run is, unless it contradicts the checkpoints already here."""
        record = {"format": FORMAT, "recipe": recipe.model_dump(mode="json"), **record}
        if self.record.exists() and self.saved():
            self._compare(json.loads(self.record.read_text()), json.loads(json.dumps(record)))
        with atomic(self.record, durable=True) as draft:
            draft.write_text(json.dumps(record, indent=1))
        with atomic(self.config) as draft:
            draft.write_text(to_yaml(recipe), encoding="utf-8")

    def _compare(self, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
        changes = []
        before, after = flatten(old["recipe"]), flatten(new["recipe"])
        for key in sorted((before.keys() | after.keys()) - FREE_KEYS):
            if before.get(key) != after.get(key):
                changes.append(f"{key} was {before.get(key)} and is now {after.get(key)}")
        before, after = flatten(old["inputs"]), flatten(new["inputs"])
        for key in sorted(before.keys() | after.keys()):
            if before.get(key) != after.get(key):
                changes.append(f"{key} {'is new' if key not in before else 'changed' if key in after else 'is gone'}")
        if changes:
            more = f"; and {len(changes) - 8} more" if len(changes) > 8 else ""
            raise PixmendError(
                f"Cannot resume {self.path}: {'; '.join(changes[:8])}{more}.\n"
                "Repeat the original command, or name a new --out (--init starts it from this run's model)."
            )

    def saved(self) -> list[Path]:
        """The checkpoints, oldest first."""
        return sorted(self.checkpoints.glob("step-*.pt"))

    def save(self, state: Mapping[str, Any], keep: int) -> None:
        with atomic(self.checkpoints / f"step-{state['step']:09d}.pt", durable=True) as draft:
            torch.save({"format": FORMAT, **state}, draft)
        for old in self.saved()[:-keep]:
            old.unlink()

    def find(self, name: str | Path) -> Path:
        """A checkpoint by its path, its file name in this run, or its step."""
        choices = {key: p for p in self.saved() for key in (p.name, p.stem, str(int(p.stem[5:])))}
        path = choices.get(str(name), Path(name))
        if not path.is_file():
            here = ", ".join(p.name for p in self.saved()) or "none"
            raise PixmendError(f"There is no checkpoint {name}. Those in {self.path}: {here}.")
        return path

    def set_aside_after(self, step: int) -> None:
        """Before going back to `step`, keep what came later under `superseded/`."""
        later = [path for path in self.saved() if int(path.stem[5:]) > step]
        if not later:
            return
        aside = self.path / "superseded" / str(1 + len(list(self.path.glob("superseded/*"))))
        aside.mkdir(parents=True)
        for path in filter(Path.exists, (self.metrics, self.model, self.best)):
            shutil.copy2(path, aside)
        for path in later:
            path.rename(aside / path.name)
        log.info("What came after step %d is kept in %s.", step, aside)


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        version = state["format"]
    except Exception as error:  # a damaged archive can raise anything
        raise PixmendError(f"{path} is damaged or is not a checkpoint: {first_line(error):.100}") from error
    if version > FORMAT:
        raise PixmendError(f"{path} has format {version}, which needs a newer pixmend.")
    return state
