"""Checkpoint files, and choosing the one to continue from."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from pixmend.errors import PixmendError, first_line
from pixmend.files import atomic
from pixmend.training.folder import FORMAT, RunFolder, step_of


class Damaged(PixmendError):
    """A checkpoint that cannot be read back as it was written."""


def save_checkpoint(folder: RunFolder, state: Mapping[str, Any], keep: int) -> Path:
    # Through memory, because `torch.save` reports a full disk as an "unexpected pos".
    buffer, path = io.BytesIO(), folder.checkpoint(state["step"])
    torch.save({"format": FORMAT, **state}, buffer)
    with atomic(path, durable=True) as draft:
        draft.write_bytes(buffer.getbuffer())
    for old in folder.saved()[:-keep]:
        old.unlink()
    return path


def read_checkpoint(path: Path) -> dict[str, Any]:
    file = io.BytesIO(path.read_bytes())
    try:
        if entry := zipfile.ZipFile(file).testzip():  # `torch.load` ignores the checksums
            raise ValueError(f"wrong checksum for {entry}")
        file.seek(0)
        state = torch.load(file, map_location="cpu", weights_only=True)
        version = state["format"]
    except MemoryError:
        raise
    except Exception as error:  # a damaged archive can raise anything
        raise Damaged(f"{path} is damaged or is not a checkpoint ({first_line(error):.100}).") from error
    if version > FORMAT:
        raise PixmendError(f"{path} has format {version}, which needs a newer pixmend.")
    return state


@dataclass
class Found:
    """Where a run continues from; `state` is None at its start. `notes` are for the user."""

    path: Path | None = None
    state: dict[str, Any] | None = None
    foreign: bool = False
    notes: list[str] = field(default_factory=list)


def _newest(folder: RunFolder) -> Found:
    notes = []
    for path in reversed(folder.saved()):
        try:
            return Found(path, read_checkpoint(path), notes=notes)
        except Damaged as error:
            notes.append(f"{error} Falling back to the one before.")
    return Found(notes=notes)


def _locate(folder: RunFolder, name: str) -> Path:
    choices = {key: path for path in folder.saved() for key in (path.name, path.stem, str(step_of(path)))}
    path = choices.get(name, Path(name))
    if path.suffix == ".safetensors":
        raise PixmendError(f"{name} is a model, not a checkpoint. Start from it with --init.")
    if theirs := RunFolder(path).saved():
        raise PixmendError(f"{name} is a run folder. Repeat its command to continue it, or use --resume {theirs[-1]}.")
    if not path.is_file():
        here = ", ".join(path.name for path in folder.saved()) or "none"
        raise PixmendError(
            f"There is no checkpoint {name}. Those in {folder.path}: {here}. Without --resume, the newest is taken."
        )
    return path


def find_checkpoint(folder: RunFolder, named: str | None, steps: int) -> Found:
    """The newest sound checkpoint, or the one `named` by its path, its file name in this run, or its step."""
    found = _newest(folder)
    # A command that names a checkpoint goes back once; repeated after a crash, it keeps its progress.
    if named is not None and not (found.state and found.state.get("origin") == [named, steps]):
        path = _locate(folder, named)
        state = read_checkpoint(path) | {"origin": [named, steps]}
        found = Found(path, state, foreign=not path.resolve().is_relative_to(folder.path.resolve()))
    if found.state is None and found.notes:
        raise PixmendError(
            f"Every checkpoint in {folder.checkpoints} is damaged. Move them away to start again, or name a new --out."
        )
    if found.state and found.state["step"] > steps:
        raise PixmendError(f"{found.path} is already at step {found.state['step']}, past steps={steps}.")
    return found
