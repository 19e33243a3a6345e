"""A task: the one object through which the rest of pixmend knows a job."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pixmend.contracts.predicting import Architecture, Network, Options, Predictor
from pixmend.contracts.scoring import Protocol
from pixmend.contracts.training import Start, Tensors, Training
from pixmend.errors import PixmendError, suggest
from pixmend.media.clip import Clip
from pixmend.media.frame import Content, Size
from pixmend.media.photo import PHOTO

if TYPE_CHECKING:
    from torch import nn

    from pixmend.config.recipe import Recipe


@dataclass(frozen=True)
class Demo:
    """What `pixmend demo` trains on, scores on, and then turns from `sample` into a file named `result`."""

    recipe: str
    data: Path
    val: Path
    sample: Path
    result: str
    overrides: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Signature:
    """A method of a network, for export: the `shapes` of its named arguments for a picture of (height, width).

    The axes that differ between the two `sizes` are left free. An argument is checked on noise in 0..1, unless
    an array stands in place of its shape.
    """

    shapes: Callable[[int, int], Mapping[str, tuple[int, ...] | np.ndarray]]
    method: str = "forward"
    sizes: tuple[Size, Size] = (64, 128), (192, 256)


class Task(ABC):
    """Methods import what they need when called, so that a job without PyTorch never pays for it."""

    name: str
    options: type[Options] = Options
    output: Content = PHOTO
    temporal: bool = False
    """Whether a folder is one clip, rather than separate photos."""

    @abstractmethod
    def predictor(self, network: Network | None, options: Any, clip: Clip) -> Predictor:
        """A predictor for this one clip. Refuse here what cannot be done, before the work starts."""

    @abstractmethod
    def protocols(self) -> Sequence[Protocol]:
        """The ways to score; the first is the default."""

    @abstractmethod
    def build(self, architecture: Architecture, weights: Tensors) -> nn.Module:
        """The network into which `weights` will be loaded, strictly. It downloads nothing."""

    @abstractmethod
    def training(self, recipe: Any, start: Start | None) -> Training: ...

    def recipe_type(self) -> type[Recipe]:
        """The keys of its recipes, if it has any of its own."""
        from pixmend.config.recipe import Recipe

        return Recipe

    def default_model(self, options: Any) -> str | None:
        """The stem of a file in the task's `weights` folder, or None for a method without weights."""
        return None

    def recognise(self, tensors: Tensors) -> tuple[Architecture, Tensors] | None:
        """The architecture and our names for a published checkpoint, or None if it is not this task's."""
        return None

    def describe(self, module: nn.Module) -> Architecture:
        """What a predictor must know of the user's own module."""
        return {"name": "custom"}

    def signatures(self, architecture: Architecture) -> Sequence[Signature]:
        """The stages in which that network runs, each of which becomes an ONNX file."""
        return ()

    def demo(self, folder: Path) -> Demo:
        """Write small data under `folder`, without the network."""
        raise PixmendError(f"{self.name} has no demo.")

    def bundled(self, kind: str, suffix: str) -> dict[str, Path]:
        """The `TASK/NAME` and path of each file in the task's `recipes` or `weights` folder."""
        folder = Path(inspect.getfile(type(self))).parent / kind
        return {f"{self.name}/{path.stem}": path for path in sorted(folder.glob(f"*{suffix}"))}

    def parse_options(self, values: Mapping[str, Any]) -> Options:
        known = [entry.name for entry in fields(self.options)]
        for name in values:
            if name not in known:
                raise PixmendError(f"{self.name} has no option {name}. {suggest(name, known)}")
        return self.options(**values)

    def protocol(self, name: str | None) -> Protocol:
        by_name = {protocol.name: protocol for protocol in self.protocols()}
        if name is not None and name not in by_name:
            raise PixmendError(f"{self.name} has no protocol {name}. {suggest(name, by_name)}")
        return by_name[name or next(iter(by_name))]
