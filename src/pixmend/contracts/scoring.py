"""The contract between a task's scoring rules and the evaluator."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pixmend.contracts.predicting import Architecture, Predictor
from pixmend.media.clip import Clip
from pixmend.media.frame import Frame


@dataclass(frozen=True)
class Example:
    """An input with its right answer. `options` are set on the task's options for this example alone."""

    name: str
    clip: Clip
    truth: Clip
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Item:
    """One row of scores; every item weighs the same in the mean.

    `pictures` are an input, its result and the truth, for reports and for saving.
    """

    name: str
    scores: dict[str, float]
    pictures: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None


class Protocol(ABC):
    """Named scoring rules, applied to the runner's output in `eval` and in validation alike."""

    name: str
    metrics: Mapping[str, Literal["higher", "lower"]]
    """Which way is better, for each metric. By default the first picks the best model of a run."""
    baselines: Sequence[str] = ()
    """The trivial methods that are scored beside every model."""

    @abstractmethod
    def examples(self, data: Path, architecture: Architecture | None, options: Any) -> Sequence[Example]:
        """The examples in a folder, for a model of `architecture` (None for a method without weights)."""

    @abstractmethod
    def score(self, example: Example, results: Iterable[Frame]) -> Iterator[Item]:
        """Score an example as one item or as one for each frame."""

    def record(self, example: Example, items: Iterable[Item], folder: Path, overwrite: bool) -> Iterable[Item]:
        """Pass an example's items on, saving under `folder` whatever spans them, such as a video."""
        return items

    def baseline(self, name: str, example: Example) -> Predictor:
        """The predictor for one of `baselines`."""
        raise KeyError(name)
