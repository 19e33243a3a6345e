"""A model behind the `Network` contract: PyTorch, or on the CPU a cached OpenVINO graph."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pixmend.contracts import Architecture, Calibration, Network
from pixmend.inference.graphs import GraphFunction
from pixmend.machine import means_cpu, torch_device

if TYPE_CHECKING:
    from torch import nn

ONE_OFF_PIXELS = 100_000
"""Below this, converting a model that has never been used before costs more than it saves."""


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
        self._graphs: dict[object, GraphFunction] = {}
        self._pixels = 0
        # PyTorch spreads one call over all the cores, so calls from tile threads take turns.
        self._turn = threading.RLock()
        if device not in ("auto", "cpu"):
            torch_device(device)

    @property
    def module(self) -> nn.Module:
        with self._turn:
            if self._module is None:
                self._module = self._build().to(torch_device(self._device)).eval()
            return self._module

    def eager(self, method: str = "forward") -> Callable[..., np.ndarray]:
        def call(*arrays: np.ndarray) -> np.ndarray:
            import torch

            module, device = self.module, torch_device(self._device)
            function = module if method == "forward" else getattr(module, method)
            with self._turn, torch.no_grad():
                result = function(*(torch.tensor(array, device=device) for array in arrays))
            return (result if result.dtype == torch.uint8 else result.float()).cpu().numpy()

        return call

    def compiled(
        self,
        method: str = "forward",
        *,
        pixels: int,
        free_size: bool = True,
        tiled: bool = False,
        int8: Calibration | None = None,
    ) -> Callable[..., np.ndarray]:
        if self._digest is None or not means_cpu(self._device):
            return self.eager(method)
        with self._turn:
            key = method, free_size, tiled, int8 and int8.key
            if key not in self._graphs:
                self._graphs[key] = GraphFunction(self, self._digest, method, free_size, tiled, int8)
            self._pixels += pixels
            graph = self._graphs[key]
            graph.worth_converting = any([self.built_in, int8, graph.used_before, self._pixels >= ONE_OFF_PIXELS])
            return graph
