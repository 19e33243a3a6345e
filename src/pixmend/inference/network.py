"""A model behind the `Network` contract: PyTorch, or on the CPU a cached OpenVINO graph."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from pixmend.contracts import Architecture, Calibration, Footprint, Network, require_finite
from pixmend.inference.conversion import Call
from pixmend.inference.eager import Batcher, Precision
from pixmend.inference.graphs import GraphFunction, Vetted
from pixmend.machine import granted_threads, means_cpu, torch_device

if TYPE_CHECKING:
    import torch
    from torch import Tensor, nn

LARGE_JOB = 300_000
"""Pixels below which converting a new model, or compiling a graph for one size, costs more than it saves."""


class LoadedNetwork(Network):
    """`digest` names the weights in the graph cache; without one they may change, so PyTorch runs them.

    A `built_in` model will be used again, so it is converted even for a small job.
    """

    def __init__(
        self,
        architecture: Architecture,
        build: Callable[[], nn.Module],
        device: str,
        digest: str | None = None,
        built_in: bool = False,
    ) -> None:
        self.architecture = architecture
        self._build, self._device, self._digest, self.built_in = build, device, digest, built_in
        self._module: nn.Module | None = None
        self._graphs: dict[Call, GraphFunction] = {}
        self._pixels = 0
        self._calibration: Calibration | None = None  # the first serves all, since each would cost a conversion
        self._precision = Precision()
        # PyTorch spreads one call over all the cores, so calls from tile threads take turns.
        self._turn = threading.RLock()
        self.on_gpu = not means_cpu(device)
        if self.on_gpu:
            torch_device(device)

    @cached_property
    def device(self) -> torch.device:  # pyright: ignore[reportIncompatibleMethodOverride]
        return torch_device(self._device)

    @property
    def module(self) -> nn.Module:
        with self._turn:
            if self._module is None:
                self._module = self._build().to(self.device).eval()
            return self._module

    def run(
        self, work: Callable[[], Tensor], *, half: bool = False, forget: Callable[[], object] = lambda: None
    ) -> np.ndarray:
        return self._tensor(work, half, forget).float().cpu().numpy()

    def eager(
        self, method: str = "forward", *, half: bool = False, eight_bit: bool = False
    ) -> Callable[..., np.ndarray]:
        def call(*arrays: np.ndarray) -> np.ndarray:
            import torch

            from pixmend.inference.eight_bit import to_levels, to_planes

            function = self.module if method == "forward" else getattr(self.module, method)
            inputs = [torch.tensor(array, device=self.device) for array in arrays]
            inputs = [to_planes(tensor) if eight_bit else tensor for tensor in inputs]
            if self.architecture.get("name") == "custom":  # it may `view` its input, which channels-last forbids
                inputs = [tensor.contiguous() for tensor in inputs]
            if not eight_bit:
                return self.run(lambda: function(*inputs), half=half)
            result = self._tensor(lambda: function(*inputs), half, lambda: None)
            require_finite(result.sum(dtype=torch.float32).cpu().numpy())
            return to_levels(result).permute(0, 2, 3, 1).contiguous().cpu().numpy()

        return call

    def compiled(
        self,
        method: str = "forward",
        *,
        pixels: int,
        free_size: bool = True,
        tiled: bool = False,
        half: bool = False,
        eight_bit: bool = False,
        int8: Calibration | None = None,
        padding: Footprint | None = None,
    ) -> Callable[..., np.ndarray]:
        eager = self.eager(method, half=half, eight_bit=eight_bit)
        if self.on_gpu:
            return Batcher(eager) if tiled and free_size else eager
        if self._digest is None:
            return eager
        with self._turn:
            self._pixels += pixels
            self._calibration = self._calibration or int8
            call = Call(method, free_size, tiled, eight_bit, int8 and self._calibration, padding or Footprint())
            graph = self._graph(call)
            if int8 and int8 != self._calibration:
                graph = Vetted(graph, self._graph(replace(call, int8=None)), int8)
            return partial(graph, own_code=pixels >= LARGE_JOB)

    def _graph(self, call: Call) -> GraphFunction:
        assert self._digest
        if call not in self._graphs:
            self._graphs[call] = GraphFunction(self, self._digest, call)
        graph = self._graphs[call]
        graph.worth_converting = any([self.built_in, call.int8, graph.used_before, self._pixels >= LARGE_JOB])
        return graph

    def _tensor(self, work: Callable[[], Tensor], half: bool, forget: Callable[[], object]) -> Tensor:
        import torch

        with self._turn, granted_threads(), torch.no_grad():
            return self._precision.attempt(work, self.device, forget) if half and self.on_gpu else work()
