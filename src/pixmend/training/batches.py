"""Batches by position. Step `s` always holds samples `s * batch_size` onwards, however they are shared out."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch.utils import data as torch_data

from pixmend.config.recipe import Recipe
from pixmend.contracts import Batch, Dataset, Draw
from pixmend.errors import PixmendError
from pixmend.training.processes import Team


def load_batch(dataset: Dataset, seed: int, positions: Sequence[int]) -> Batch:
    samples = [dataset.sample(Draw(seed, position)) for position in positions]
    for key in samples[0]:
        if len(shapes := {sample[key].shape for sample in samples}) > 1:
            raise PixmendError(f"A batch needs samples of one size, but `{key}` has shapes {sorted(shapes)}.")
    # Stacking keeps the samples' memory order, so (H, W, C) crops arrive channels-last without a transpose.
    return {key: torch.from_numpy(np.stack([sample[key] for sample in samples])) for key in samples[0]}


def to_device(batch: Batch, device: torch.device) -> Batch:
    return {key: tensor.to(device, non_blocking=True) for key, tensor in batch.items()}


def part_size(recipe: Recipe, team: Team) -> int:
    """Samples in one forward pass."""
    size, rest = divmod(recipe.batch_size, team.size * recipe.accumulate)
    if rest:
        raise PixmendError(
            f"batch_size {recipe.batch_size} does not divide among {team.size} process(es) "
            f"with accumulate {recipe.accumulate}. Use a multiple of {team.size * recipe.accumulate}."
        )
    return size


class _Steps(torch_data.Dataset[list[Batch]]):
    def __init__(self, dataset: Dataset, recipe: Recipe, team: Team) -> None:
        self.dataset, self.seed, self.batch_size = dataset, recipe.seed, recipe.batch_size
        self.size = part_size(recipe, team)
        self.offsets = [(team.rank * recipe.accumulate + i) * self.size for i in range(recipe.accumulate)]

    def __getitem__(self, index: int) -> list[Batch]:
        starts = (index * self.batch_size + offset for offset in self.offsets)
        return [load_batch(self.dataset, self.seed, range(start, start + self.size)) for start in starts]


def _start_worker(_: int) -> None:
    import cv2

    cv2.setNumThreads(0)  # its thread pool does not survive a fork


def step_batches(dataset: Dataset, recipe: Recipe, team: Team, first: int) -> Iterator[list[Batch]]:
    """This process's parts of each batch, from step `first` to the end."""
    loader = torch_data.DataLoader(
        _Steps(dataset, recipe, team),
        batch_size=None,
        sampler=range(first, recipe.steps),
        num_workers=recipe.workers,
        worker_init_fn=_start_worker,
        pin_memory=team.device.type == "cuda",
        generator=torch.Generator(),  # or the loader would draw from the global one
    )
    for parts in loader:
        yield [to_device(part, team.device) for part in parts]
