"""Batches by position. Step `s` always holds samples `s * batch_size` onwards, however they are shared out."""

import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

import numpy as np
import torch
from torch.utils import data as torch_data

from pixmend.config.recipe import Recipe
from pixmend.contracts import Batch, Dataset, Draw
from pixmend.data.own import OwnDataset
from pixmend.errors import PixmendError, first_line
from pixmend.evaluation.team import Team
from pixmend.machine import keep_freed_memory
from pixmend.training.faults import STOP_SIGNALS, die_with_parent, out_of_memory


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


class _Steps(torch_data.Dataset[list[Batch] | Exception]):
    def __init__(self, dataset: Dataset, recipe: Recipe, team: Team) -> None:
        self.dataset, self.seed, self.batch_size = dataset, recipe.seed, recipe.batch_size
        self.size = part_size(recipe, team)
        self.offsets = [(team.rank * recipe.accumulate + i) * self.size for i in range(recipe.accumulate)]

    def _load(self, step: int) -> list[Batch]:
        starts = (step * self.batch_size + offset for offset in self.offsets)
        return [load_batch(self.dataset, self.seed, range(start, start + self.size)) for start in starts]

    def __getitem__(self, index: int) -> list[Batch] | Exception:
        if torch_data.get_worker_info() is None:
            return self._load(index)
        # Errors travel as values, since the loader would bury a raised one in a traceback.
        try:
            return [_shared(part) for part in self._load(index)]
        except PixmendError as error:
            return error
        except Exception as error:
            if out_of_memory(error):
                return MemoryError()
            place = traceback.extract_tb(error.__traceback__)[-1]
            return PixmendError(
                f"A loader worker failed at step {index + 1} with {type(error).__name__}: {first_line(error)} "
                f"({place.filename}, line {place.lineno}). Set workers=0 for the whole traceback."
            )


def _shared(batch: Batch) -> Batch:
    """Left to the loader's queue, a failure to do this drops the batch and the run waits for ever."""
    try:
        return {key: tensor.share_memory_() for key, tensor in batch.items()}
    except RuntimeError as error:
        raise PixmendError(
            f"A loader worker ran out of shared memory ({first_line(error)}). "
            "Enlarge /dev/shm (Docker's --shm-size), or set workers=0."
        ) from error


def _start_worker(_: int) -> None:
    import cv2

    cv2.setNumThreads(0)  # its thread pool does not survive a fork
    os.environ["OMP_NUM_THREADS"] = "1"  # the workers themselves fill the cores
    for number in STOP_SIGNALS:  # they reach the whole job, and the trainer needs its workers until it has saved
        signal.signal(number, signal.SIG_IGN)
    die_with_parent()
    keep_freed_memory()


@contextmanager
def _without_main_script(dataset: Dataset) -> Iterator[None]:
    """Keep spawned workers from running the user's script again, unless the data set may come from there."""
    main = sys.modules["__main__"]
    if not isinstance(dataset, OwnDataset) and type(dataset).__module__.startswith("pixmend."):
        sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def step_batches(dataset: Dataset, recipe: Recipe, team: Team, first: int) -> Generator[list[Batch], None, None]:
    """This process's parts of each batch, from step `first` to the end. Closing it ends the workers."""
    if first == recipe.steps:
        return
    # libvips hangs in a forked process, so our data sets get fresh ones. The user's own expects PyTorch's default.
    fresh = recipe.workers and not isinstance(dataset, OwnDataset)
    loader = torch_data.DataLoader(
        _Steps(dataset, recipe, team),
        batch_size=None,
        sampler=range(first, recipe.steps),
        num_workers=recipe.workers,
        worker_init_fn=_start_worker,
        multiprocessing_context="spawn" if fresh else None,
        pin_memory=team.device.type == "cuda",
        generator=torch.Generator(),  # or the loader would draw from the global one
    )
    others = set(multiprocessing.active_children())
    with _without_main_script(dataset):
        steps = iter(loader)
    workers = set(multiprocessing.active_children()) - others
    try:
        for parts in steps:
            if isinstance(parts, Exception):
                raise parts
            yield [to_device(part, team.device) for part in parts]
    except (ConnectionError, EOFError, FileNotFoundError) as error:
        if not workers:
            raise
        # A batch is fetched from the worker that made it. `explaining` knows these words as the loader's.
        raise RuntimeError("DataLoader worker exited unexpectedly") from error
    finally:
        if workers:
            steps._shutdown_workers()  # pyright: ignore[reportAttributeAccessIssue]
        for worker in workers:  # a stuck one ignores the loader's SIGTERM
            worker.kill()
