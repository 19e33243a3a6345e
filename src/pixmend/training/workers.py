"""Loading in other processes, and judging when that pays."""

import math
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from types import ModuleType

import torch
from torch.utils import data as torch_data

from pixmend.contracts import Batch, Dataset
from pixmend.data.own import OwnDataset
from pixmend.errors import PixmendError, first_line, out_of_memory
from pixmend.machine import cores, keep_freed_memory
from pixmend.training.faults import STOP_SIGNALS, die_with_parent

WINDOW_SECONDS = 3
"""How long loading is timed before each decision."""
TOLERATED_SHARE = 0.04
HANDOVER_SECONDS = 0.003
"""What it costs to receive a batch from a worker."""
START_SECONDS = 15
"""The waiting that must lie ahead, for each worker, to be worth the seconds and memory that it takes."""
MOST_WORKERS = 8


def is_built_in(dataset: Dataset) -> bool:
    """Our own data sets can travel to a fresh process without the user's script."""
    return not isinstance(dataset, OwnDataset) and type(dataset).__module__.startswith("pixmend.")


def workers_wanted(waiting: float, working: float, steps_left: int, threaded: bool) -> int:
    """How many workers would pay, given one step's seconds, and whether a thread already loads while it works."""
    if waiting <= max(TOLERATED_SHARE * (waiting + working), HANDOVER_SECONDS):
        return 0
    enough = math.ceil(1.5 * (waiting / max(working, 1e-6) + threaded))
    count = min(enough, cores() - 1, MOST_WORKERS, int(waiting * steps_left / START_SECONDS))
    return count if count > threaded else 0


class _Steps(torch_data.Dataset[list[Batch] | Exception]):
    def __init__(self, load: Callable[[int], list[Batch]]) -> None:
        self.load = load

    def __getitem__(self, index: int) -> list[Batch] | Exception:
        # Errors travel as values, since the loader would bury a raised one in a traceback.
        try:
            return [_shared(part) for part in self.load(index)]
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
    if is_built_in(dataset):
        sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def _keeping_child_handler() -> Iterator[None]:
    """PyTorch's loader handles SIGCHLD from its first use on, and never gives it back."""
    from torch.utils.data._utils import signal_handling

    had_it = signal_handling._SIGCHLD_handler_set
    before = signal.getsignal(signal.SIGCHLD) if sys.platform != "win32" else None
    try:
        yield
    finally:
        if signal_handling._SIGCHLD_handler_set and not had_it:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL if before is None else before)
            signal_handling._SIGCHLD_handler_set = False


def from_workers(
    dataset: Dataset, load: Callable[[int], list[Batch]], steps: range, count: int, pinned: bool
) -> Generator[list[Batch]]:
    """`load` of each step, in order, by `count` processes. Closing it ends them."""
    loader = torch_data.DataLoader(
        _Steps(load),
        batch_size=None,
        sampler=steps,
        num_workers=count,
        worker_init_fn=_start_worker,
        # libvips hangs in a forked process, so our data sets get fresh ones. The user's own expects PyTorch's default.
        multiprocessing_context=None if isinstance(dataset, OwnDataset) else "spawn",
        pin_memory=pinned,
        generator=torch.Generator(),  # or the loader would draw from the global one
    )
    others = set(multiprocessing.active_children())
    with _keeping_child_handler():
        with _without_main_script(dataset):
            loaded = iter(loader)
        workers = set(multiprocessing.active_children()) - others
        try:
            for parts in loaded:
                if isinstance(parts, Exception):
                    raise parts
                yield parts
        except (ConnectionError, EOFError, FileNotFoundError) as error:
            # A batch is fetched from the worker that made it. `explaining` knows these words as the loader's.
            raise RuntimeError("DataLoader worker exited unexpectedly") from error
        finally:
            loaded._shutdown_workers()  # pyright: ignore[reportAttributeAccessIssue]
            for worker in workers:  # a stuck one ignores the loader's SIGTERM
                worker.kill()
