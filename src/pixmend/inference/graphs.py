"""The OpenVINO back end: finding or making a method's graph, compiling it and running it."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from pixmend.contracts import Calibration, Network, require_finite
from pixmend.errors import first_line, out_of_memory
from pixmend.files import cache_folder, source_stamp, text_digest
from pixmend.inference.conversion import INT8_PSNR, Call, convert, decisions, openvino, sized
from pixmend.inference.graph_cache import fetch, serialised, store
from pixmend.inference.runner import tile_threads
from pixmend.machine import cores
from pixmend.metrics.fidelity import psnr
from pixmend.ops.colour import to_float

log = logging.getLogger(__name__)

_SIZES_KEPT = 3
"""Compiled sizes that stay loaded. Each holds its own working memory."""


@cache
def _core() -> Any:
    return openvino().Core()


@cache
def _announce(digest: str) -> None:
    """Once for a model, however many of its methods are converted."""
    log.info("Preparing this model for the processor; later jobs start faster.")


class _Program:
    """A compiled graph, with a request for each thread that calls it."""

    def __init__(self, model: Any) -> None:
        self.model, self._local = model, threading.local()

    def __call__(self, arrays: Sequence[np.ndarray]) -> Any:
        if not hasattr(self._local, "request"):
            self._local.request = self.model.create_infer_request()
        inputs = [np.ascontiguousarray(array) for array in arrays]
        return self._local.request.infer(inputs, share_inputs=True, share_outputs=True)


class _FreeGraph:
    """A graph for any size. Compiled for one size it fuses more, and runs up to 1.4 times faster."""

    def __init__(self, graph: Any, compile_graph: Callable[[Any], Any], local: bool, model: Any = None) -> None:
        self.graph, self._compile, self._local = graph, compile_graph, local
        self._general = model and _Program(model)
        self._own: dict[object, _Program] = {}
        self._decisions, self._lock = decisions(graph), threading.Lock()
        self._unfit: set[object] = set()

    def __call__(self, arrays: Sequence[np.ndarray], own_code: bool) -> Any:
        """Its outputs, or None at a size that the trace does not fit."""
        shapes = tuple(array.shape for array in arrays)
        if shapes in self._unfit:
            return None
        try:
            with self._lock:
                program = self._program(arrays, shapes, own_code)
            results = program(arrays).to_tuple()
            if all(results[-1][index] == value for index, value in self._decisions.items()):
                return results
        except RuntimeError as error:
            if out_of_memory(error):
                raise
        self._unfit.add(shapes)
        return None

    def _program(self, arrays: Sequence[np.ndarray], shapes: object, own_code: bool) -> _Program:
        # For attention, the first size compiles and runs sooner on its own than as one of any.
        first = not (self._local or self._general or self._own.keys() - {shapes})
        if own_code or first:
            self._own[shapes] = self._own.pop(shapes, None) or _Program(self._compile(sized(self.graph, arrays)))
            self._own = dict([*self._own.items()][-_SIZES_KEPT:])
            return self._own[shapes]
        if not self._local:  # one that works on tiles does the same at any size, and is spared this check
            sized(self.graph, arrays)
        self._general = self._general or _Program(self._compile(self.graph))
        return self._general


class GraphFunction:
    """A method of a network, run by OpenVINO in float32 where that matches PyTorch, and else by PyTorch."""

    def __init__(self, network: Network, digest: str, call: Call) -> None:
        self._network, self._digest, self._call = network, digest, call
        self._eager = network.eager(call.method, eight_bit=call.eight_bit)
        self._settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": cores(),
            "NUM_STREAMS": tile_threads() if call.tiled else 1,
            "ENABLE_CPU_PINNING": False,
        }
        self._key = text_digest(digest, call, source_stamp(), self._settings)
        self._graphs: dict[object, _FreeGraph | _Program | None] = {}
        self._lock = threading.Lock()
        marker = cache_folder("graphs") / f"{digest}.used"
        self.used_before = marker.exists()
        self.worth_converting = False
        with suppress(OSError):
            marker.touch()

    def __call__(self, *arrays: np.ndarray, own_code: bool) -> np.ndarray:
        shapes = tuple(map(self._call.shape, arrays))
        with self._lock:
            if self.worth_converting and shapes not in self._graphs:
                self._graphs[shapes] = self._load(shapes, arrays)
        graph = self._graphs.get(shapes)
        results = graph(arrays, own_code) if isinstance(graph, _FreeGraph) else graph and graph(arrays)
        if results is None:
            return self._eager(*arrays)
        if self._call.eight_bit:
            require_finite(results[1])
        return results[0]

    def _load(self, shapes: object, arrays: Sequence[np.ndarray]) -> _FreeGraph | _Program | None:
        processor = _core().get_property("CPU", "FULL_DEVICE_NAME")
        path = cache_folder("graphs") / text_digest(self._key, shapes, openvino().__version__, processor)
        parts, free = fetch(path), self._call.free_size
        if parts == []:
            return None
        if parts:
            with suppress(RuntimeError):
                if free:
                    return _FreeGraph(_core().read_model(*parts), self._compile, self._call.tiled)
                return _Program(_core().import_model(parts[0], "CPU", self._settings))
        _announce(self._digest)
        self._network.module  # noqa: B018 - a model that cannot be built is the user's to hear of
        try:
            graph, model = convert(self._network, self._call, arrays, self._compile)
        except Exception as error:  # tracing and conversion raise many types
            log.debug("Staying with PyTorch: %s", first_line(error))
            if not out_of_memory(error):
                store(path, [])
            return None
        with suppress(OSError):
            store(path, serialised(graph) if free else [model.export_model().getvalue()])
        return _FreeGraph(graph, self._compile, self._call.tiled, model) if free else _Program(model)

    def _compile(self, graph: Any) -> Any:
        return _core().compile_model(graph, "CPU", self._settings)


class Vetted:
    """An int8 graph whose ranges came from other input. It is used only if it is close to float32 on `own` too."""

    def __init__(self, quick: GraphFunction, exact: GraphFunction, own: Calibration) -> None:
        self._graphs, self._own, self._lock = (quick, exact), own, threading.Lock()
        self._chosen: GraphFunction | None = None

    def __call__(self, *arrays: np.ndarray, own_code: bool) -> np.ndarray:
        with self._lock:
            if not self._chosen:
                sample = self._own.inputs()[0]
                ours, exact = (to_float(graph(sample, own_code=False)) for graph in self._graphs)
                self._chosen = self._graphs[0 if psnr(ours, exact, peak=1) >= INT8_PSNR else 1]
        return self._chosen(*arrays, own_code=own_code)
