"""Our format: one safetensors file whose metadata key `pixmend` holds JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pixmend.contracts import Architecture, Task, Tensors
from pixmend.errors import PixmendError, first_line
from pixmend.files import atomic, digest

if TYPE_CHECKING:
    from torch import nn

FORMAT = 1


@dataclass(frozen=True)
class Model:
    """A model's description, which is had without PyTorch, and a way to its weights.

    `card` says how it was trained and what it scored. `digest` changes whenever the weights do.
    """

    name: str
    task: str
    architecture: Architecture
    digest: str
    weights: Callable[[], Tensors]
    card: dict[str, Any] = field(default_factory=dict)

    def instantiate(self, task: Task, module: nn.Module | None = None) -> nn.Module:
        """The network with these weights: `module`, or else the one that the task builds."""
        import torch

        if module is None and self.architecture["name"] == "custom":
            raise PixmendError(
                f"{self.name} holds weights for your own module. "
                "Load it in Python with pixmend.load(path, network=YourModule())."
            )
        weights = self.weights()
        if module is None:
            with torch.random.fork_rng(devices=[]):  # initialisation must not disturb the caller's state
                module = task.build(self.architecture, weights)
        try:
            module.load_state_dict(weights)
        except RuntimeError as error:
            details = " ".join(str(error).split("\n", 1)[-1].split())
            raise PixmendError(f"{self.name} does not fit its network: {details:.300}") from error
        return module


def is_safetensors(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(9)[8:] == b"{"  # JSON follows an eight-byte length


def read_model(path: Path) -> Model | None:
    """The model in one of our files, or None if it is another kind of file."""
    from safetensors import SafetensorError, safe_open

    if not is_safetensors(path):
        return None
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get("pixmend")
        if text is None:
            return None
        header = json.loads(text)
        if header["format"] > FORMAT:
            raise PixmendError(f"{path} has format {header['format']}, which needs a newer pixmend.")
        task, architecture, card = header["task"], header["architecture"], header["card"]
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise PixmendError(f"{path} is truncated or damaged: {first_line(error)}.") from error

    def weights() -> Tensors:
        from safetensors.torch import load_file

        return load_file(path)

    return Model(str(path), task, architecture, digest(path), weights, card)


def write_model(path: Path, task: str, architecture: Architecture, weights: Tensors, card: Mapping[str, Any]) -> None:
    import torch
    from safetensors.torch import save

    header = {"format": FORMAT, "task": task, "architecture": architecture, "card": card}
    # Copies, because safetensors refuses tensors that share memory.
    tensors = {k: v.detach().cpu().clone(memory_format=torch.contiguous_format) for k, v in weights.items()}
    with atomic(path, durable=True) as draft:
        draft.write_bytes(save(tensors, {"pixmend": json.dumps(header)}))
