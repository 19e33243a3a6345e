"""Signals, dying parents, and failures that come from the machine rather than from the code."""

import errno
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pixmend.errors import PixmendError, first_line, out_of_memory

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def handling_stop_signals(handler: Callable[[int], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # no other may set handlers
        yield
        return
    previous = {number: signal.signal(number, lambda number, _: handler(number)) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, before in previous.items():
            signal.signal(number, signal.SIG_DFL if before is None else before)


class StopRequest:
    """A signal handler that only takes note. `number` is the signal, or 0."""

    def __init__(self) -> None:
        self.number, self._since = 0, 0.0

    def __call__(self, number: int) -> None:
        if not self.number:
            self.number, self._since = number, time.monotonic()
        # A launcher repeats a Ctrl-C at once; a later one is the user losing patience.
        elif number == signal.SIGINT and time.monotonic() - self._since > 1:
            raise KeyboardInterrupt


def stop_exception(number: int) -> BaseException:
    """What ends a program as the signal would have."""
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)


def die_with_parent() -> None:
    """Exit as soon as the process that started this one is gone, rather than linger on its sockets and memory."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def explaining(run: Path) -> Iterator[None]:
    """Turn the machine's failures into messages that give the way out."""
    then = "then repeat the command to continue from the last checkpoint"
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as error:
        if out_of_memory(error):
            raise PixmendError(f"Ran out of memory. Raise accumulate or lower workers, {then}.") from error
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise PixmendError(f"Cannot write {error.filename or run}: {error.strerror}. Make room, {then}.") from error
        if "DataLoader worker" in str(error):
            cause = first_line(error).split(". ")[0].rstrip(".")
            raise PixmendError(f"{cause}. It may have run out of memory: lower workers, {then}.") from error
        raise
