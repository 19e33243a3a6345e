"""Recording a step's kernels as CUDA graphs, since Python launches them more slowly than a GPU runs them."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pixmend.contracts import Batch, Tensors
from pixmend.errors import first_line, out_of_memory

log = logging.getLogger(__name__)

WARM_UP_STEPS = 2
"""Steps with the same shapes before recording, in which tables are uploaded and algorithms chosen."""


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    results: Tensors
    gradients: list[Tensor | None]


def _tensors(parts: Sequence[Batch]) -> list[Tensor]:
    return [tensor for part in parts for tensor in part.values()]


class Replay:
    """Stands in for `backward(phase, parts)`, which leaves gradients on that phase's `weights`.

    A replay runs no Python, so `backward` may depend on nothing but tensors and the device's generator.
    """

    def __init__(self, backward: Callable[[int, Sequence[Batch]], Tensors], weights: Sequence[list[Tensor]]) -> None:
        self._backward, self._weights = backward, weights
        self._stream, self._failed = torch.cuda.Stream(weights[0][0].device), False
        self.forget()

    def forget(self) -> None:
        """Free the graphs and their memory. They are recorded again when next needed."""
        self._recordings: list[_Recording] = []
        self._parts: Sequence[Batch] = ()
        self._alike = 0

    def __call__(self, phase: int, parts: Sequence[Batch]) -> Tensors:
        if phase == 0 and not self._failed:
            self._take(parts)
        if self._alike > WARM_UP_STEPS and phase == len(self._recordings):
            self._record(phase)
        if not self._recordings:
            return self._run(phase, parts)
        graph, results, gradients = self._recordings[phase]
        graph.replay()
        for weight, gradient in zip(self._weights[phase], gradients, strict=True):
            weight.grad = gradient
        return {name: result.clone() for name, result in results.items()}

    def _take(self, parts: Sequence[Batch]) -> None:
        """A graph reads its batch from fixed addresses."""
        if [(t.shape, t.dtype) for t in _tensors(parts)] != [(t.shape, t.dtype) for t in _tensors(self._parts)]:
            self.forget()
            self._parts = [{key: torch.empty_like(tensor) for key, tensor in part.items()} for part in parts]
        for ours, theirs in zip(_tensors(self._parts), _tensors(parts), strict=True):
            ours.copy_(theirs)
        self._alike += 1

    def _run(self, phase: int, parts: Sequence[Batch]) -> Tensors:
        """On the stream that records, since libraries set up their workspaces for each stream."""
        computing = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(computing)
        with torch.cuda.stream(self._stream):
            results = self._backward(phase, self._parts or parts)
        computing.wait_stream(self._stream)
        return results

    def _record(self, phase: int) -> None:
        graph, pool = torch.cuda.CUDAGraph(), self._recordings[0].graph.pool() if phase else None
        try:
            # The outer context survives a failure. Other threads, such as the loader's, may go on using CUDA.
            with torch.cuda.stream(self._stream), torch.cuda.graph(graph, pool, self._stream, "thread_local"):
                results = self._backward(phase, self._parts)
            self._recordings.append(_Recording(graph, results, [weight.grad for weight in self._weights[phase]]))
        except RuntimeError as error:
            if out_of_memory(error):
                raise
            log.warning("Training goes on without CUDA graphs, which failed (%.200s).", first_line(error))
            self._failed = True
            self.forget()
            for weight in self._weights[phase]:
                weight.grad = None
