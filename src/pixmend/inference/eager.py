"""The PyTorch back end: precision on a GPU, and joining the tile threads' calls into batches."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import torch
    from torch import Tensor

log = logging.getLogger(__name__)


class Precision:
    """Float16 where it is allowed, until one result overflows. Bfloat16 has too few digits for a picture."""

    def __init__(self) -> None:
        self._overflowed = False

    def attempt(self, work: Callable[[], Tensor], device: torch.device, forget: Callable[[], object]) -> Tensor:
        import torch

        if self._overflowed:
            return work()
        with torch.autocast(device.type, torch.float16):
            result = work()
        if result.isfinite().all():
            return result
        log.info("This model overflows float16, so it goes on in float32.")
        self._overflowed = True
        del result
        forget()
        return work()


class Batcher:
    """Calls that wait for the device at the same time, with the same shapes, go through it as one batch."""

    def __init__(self, function: Callable[..., np.ndarray]) -> None:
        self._function = function
        self._waiting: list[tuple[tuple[np.ndarray, ...], Future[np.ndarray]]] = []
        self._listing, self._running = threading.Lock(), threading.Lock()

    def __call__(self, *arrays: np.ndarray) -> np.ndarray:
        answer: Future[np.ndarray] = Future()
        with self._listing:
            self._waiting.append((arrays, answer))
        with self._running:
            if not answer.done():
                self._serve([array.shape for array in arrays])
        return answer.result()

    def _serve(self, shapes: list[tuple[int, ...]]) -> None:
        with self._listing:
            calls = {answer: arrays for arrays, answer in self._waiting if [a.shape for a in arrays] == shapes}
            self._waiting = [call for call in self._waiting if call[1] not in calls]
        try:
            results = self._function(*map(np.concatenate, zip(*calls.values(), strict=True)))
            for answer, result in zip(calls, np.split(results, len(calls)), strict=True):
                answer.set_result(result)
        except BaseException as error:  # each caller raises it
            for answer in calls:
                answer.set_exception(error)
