"""Batches by position. Step `s` always holds samples `s * batch_size` onwards, however they are shared out."""

import logging
import time
from collections.abc import Generator, Sequence
from contextlib import closing

import numpy as np
import torch

from pixmend.config.recipe import Recipe
from pixmend.contracts import Batch, Dataset, Draw
from pixmend.errors import PixmendError, first_line
from pixmend.evaluation.team import Team
from pixmend.inference.streaming import ahead
from pixmend.machine import cores
from pixmend.training import workers

log = logging.getLogger(__name__)


def load_batch(dataset: Dataset, seed: int, positions: Sequence[int]) -> Batch:
    samples = [dataset.sample(Draw(seed, position)) for position in positions]
    for key in samples[0]:
        if len(shapes := {sample[key].shape for sample in samples}) > 1:
            raise PixmendError(f"A batch needs samples of one size, but `{key}` has shapes {sorted(shapes)}.")
    # Stacking keeps the samples' memory order, so (H, W, C) crops arrive channels-last without a transpose.
    return {key: torch.from_numpy(np.stack([sample[key] for sample in samples])) for key in samples[0]}


def to_device(batch: Batch, device: torch.device) -> Batch:
    return {key: tensor.to(device) for key, tensor in batch.items()}


def _upload(batch: Batch, stream: torch.cuda.Stream) -> Batch:
    """Copy on a `stream` of its own, beside the last step's kernels, which the host has run ahead of."""
    with torch.cuda.stream(stream):
        moved = {key: tensor.pin_memory().to(stream.device, non_blocking=True) for key, tensor in batch.items()}
    computing = torch.cuda.current_stream(stream.device)
    computing.wait_stream(stream)
    for tensor in moved.values():
        tensor.record_stream(computing)  # or the next upload could take its memory while it is still in use
    return moved


def part_size(recipe: Recipe, team: Team) -> int:
    """Samples in one forward pass."""
    size, rest = divmod(recipe.batch_size, team.size * recipe.accumulate)
    if rest:
        raise PixmendError(
            f"batch_size {recipe.batch_size} does not divide among {team.size} process(es) "
            f"with accumulate {recipe.accumulate}. Use a multiple of {team.size * recipe.accumulate}."
        )
    return size


class _Loader:
    """This process's parts of a step's batch."""

    def __init__(self, dataset: Dataset, recipe: Recipe, team: Team) -> None:
        self.dataset, self.seed, self.batch_size = dataset, recipe.seed, recipe.batch_size
        self.size, self.pinned = part_size(recipe, team), team.device.type == "cuda"
        self.offsets = [(team.rank * recipe.accumulate + i) * self.size for i in range(recipe.accumulate)]

    def load(self, step: int) -> list[Batch]:
        starts = (step * self.batch_size + offset for offset in self.offsets)
        return [load_batch(self.dataset, self.seed, range(start, start + self.size)) for start in starts]

    def by(self, count: int, steps: range) -> Generator[list[Batch]]:
        """With `count` workers."""
        if count and steps:
            return workers.from_workers(self.dataset, self.load, steps, count, self.pinned)
        return (self.load(step) for step in steps)

    def by_need(self, steps: range, threaded: bool) -> Generator[list[Batch]]:
        """In this process until workers are seen to pay, then by them, and here again should they fail."""
        count, began, waited, done = 0, time.perf_counter(), 0.0, 0
        with closing(ahead(self.by(0, steps)) if threaded else self.by(0, steps)) as loaded:
            while steps and not count:
                mark = time.perf_counter()
                parts = next(loaded)
                waited, done, steps = waited + time.perf_counter() - mark, done + 1, steps[1:]
                yield parts
                if (window := time.perf_counter() - began) >= workers.WINDOW_SECONDS:
                    count = workers.workers_wanted(waited / done, (window - waited) / done, len(steps), threaded)
                    began, waited, done = time.perf_counter(), 0.0, 0
        if not steps:
            return
        log.info("Loading is holding up the steps, so it moves to %d worker process(es).", count)
        try:
            with closing(self.by(count, steps)) as loaded:
                for parts in loaded:
                    steps = steps[1:]
                    yield parts
        except Exception as error:  # nobody asked for workers, and a fault in the data comes up again below
            log.warning("Loading goes on without workers: %s", first_line(error))
        yield from self.by(0, steps)


def step_batches(dataset: Dataset, recipe: Recipe, team: Team, first: int) -> Generator[list[Batch]]:
    """This process's parts of each batch on its device, from step `first` to the end. Closing it ends the workers."""
    loader, steps = _Loader(dataset, recipe, team), range(first, recipe.steps)
    if recipe.workers != "auto":
        loaded = loader.by(recipe.workers, steps)
    elif workers.is_built_in(dataset):
        # A GPU's kernels are launched from Python, whose lock a loading thread would keep taking.
        loaded = loader.by_need(steps, threaded=team.device.type == "cpu" and cores() > 1)
    else:  # it may draw from the global generators, and may not pickle
        loaded = loader.by(0, steps)
    stream = torch.cuda.Stream(team.device) if loader.pinned else None
    with closing(loaded):
        for parts in loaded:
            yield [to_device(part, team.device) if stream is None else _upload(part, stream) for part in parts]
