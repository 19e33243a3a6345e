"""The contract between a task and the trainer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pixmend.contracts.predicting import Architecture
from pixmend.contracts.scoring import Example, Protocol

if TYPE_CHECKING:
    from torch import Tensor, nn

    from pixmend.config.recipe import Optim

type Sample = Mapping[str, np.ndarray]
"""Named arrays, channels first; by convention `input` and `target` are among them."""
type Tensors = dict[str, Tensor]
type Batch = dict[str, Tensor]
"""Samples stacked on the device, in the types that they came in."""


@lru_cache(maxsize=4)
def _epoch_order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, 1]).permutation(count)


@dataclass(frozen=True)
class Draw:
    """All the randomness of the sample at one position of a run."""

    seed: int
    position: int

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.position])

    def pick(self, count: int) -> int:
        """An index below `count`, such that each run of `count` positions visits all, shuffled."""
        epoch, offset = divmod(self.position, count)
        return int(_epoch_order(self.seed, epoch, count)[offset])


class Dataset(ABC):
    """Checked data for training or validation. It is pickled to reach loader workers."""

    files: Sequence[Path] = ()
    """What it was made from; a run fingerprints these."""

    @abstractmethod
    def sample(self, draw: Draw) -> Sample:
        """A pure function of `draw`. It may run on another thread, beside validation."""

    @abstractmethod
    def examples(self) -> Sequence[Example]:
        """The same data, whole, for scoring."""

    @abstractmethod
    def split(self, share: float) -> tuple[Dataset, Dataset]:
        """A part to train on and a fixed `share` to hold out."""


@dataclass(frozen=True)
class Phase:
    """One update in each step: `network` descends the sum of the weighted, named `losses` of a batch."""

    network: nn.Module
    losses: Callable[[Batch], dict[str, Tensor]]
    optim: Optim


@dataclass(frozen=True)
class Start:
    """A network to train in place of the recipe's: the model of `--init`, or the user's own module."""

    network: nn.Module
    architecture: Architecture


class Training(ABC):
    """A task set up by a recipe. Devices, precision, backward passes and saving belong to the trainer."""

    network: nn.Module
    """What is averaged, validated and saved."""
    architecture: Architecture
    protocol: Protocol | None = None
    """How to validate, if not by the task's first protocol."""
    device: str = "auto"
    """Where a data set's own helper networks may run. The trainer sets it before it opens any."""

    @abstractmethod
    def phases(self) -> Sequence[Phase]:
        """The updates of one step, in order."""

    @abstractmethod
    def dataset(self, data: Path, *, validation: bool) -> Dataset:
        """Open a folder, naming every unusable file in one error."""

    def helpers(self) -> Sequence[nn.Module]:
        """Frozen modules that the losses use. They are moved to the device, but never saved."""
        return ()
