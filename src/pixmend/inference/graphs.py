"""The OpenVINO back end: converting a method once, checking it, and caching the graph."""

from __future__ import annotations

import logging
import os
import threading
import warnings
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from pixmend.contracts import Calibration, Network
from pixmend.errors import first_line
from pixmend.files import atomic, cache_folder, source_stamp, text_digest
from pixmend.inference.int8 import to_int8
from pixmend.inference.runner import tile_threads
from pixmend.machine import cores
from pixmend.metrics.fidelity import psnr
from pixmend.ops.colour import to_float

log = logging.getLogger(__name__)

_TRIAL_SIZES = (64, 96), (128, 64), (37, 51)
_TOLERANCE = 1e-3
_INT8_PSNR = 45
"""How close to float32, in decibels, int8 must come."""


@cache
def _openvino() -> Any:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino

    return openvino


@cache
def _core() -> Any:
    return _openvino().Core()


def _store(path: Path, blob: bytes) -> None:
    with suppress(OSError), atomic(path) as draft:
        draft.write_bytes(blob + zlib.crc32(blob).to_bytes(4))


def _fetch(path: Path) -> bytes | None:
    """What `_store` wrote, or None if it is missing or damaged."""
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[-4:] == zlib.crc32(blob := stored[:-4]).to_bytes(4):
            return blob
    return None


def agrees(result: np.ndarray, expected: np.ndarray) -> bool:
    """Whether another back end gave PyTorch's `expected` result, within rounding."""
    limit = 1 if expected.dtype == np.uint8 else _TOLERANCE * max(1, np.abs(expected).max())
    return result.shape == expected.shape and np.abs(np.subtract(result, expected, dtype=np.float32)).max() <= limit


def _require_same(result: np.ndarray, expected: np.ndarray) -> None:
    if not agrees(result, expected):
        raise ValueError("the graph does not give PyTorch's result")


def as_module(module: Any, method: str) -> Any:
    """That method as a module's `forward`, which is all that tracers follow."""
    import torch

    class Method(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.inner = module

        def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
            return getattr(self.inner, method)(*inputs)

    return Method().eval()


class GraphFunction:
    """A method of a network, run by OpenVINO in float32 where that matches PyTorch, and else by PyTorch."""

    def __init__(
        self, network: Network, digest: str, method: str, free_size: bool, tiled: bool, int8: Calibration | None
    ) -> None:
        self._int8 = int8
        self._network, self._method, self._free_size = network, method, free_size
        self._eager = network.eager(method)
        self._settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": cores(),
            "NUM_STREAMS": tile_threads() if tiled else 1,
            "ENABLE_CPU_PINNING": False,
        }
        self._key = text_digest(digest, method, source_stamp(), self._settings, int8 and int8.key)
        self._models: dict[object, Any] = {}
        self._lock = threading.Lock()
        self._local = threading.local()
        marker = cache_folder("graphs") / f"{digest}.used"
        self.used_before = marker.exists()
        self.worth_converting = False
        with suppress(OSError):
            marker.touch()

    def __call__(self, *arrays: np.ndarray) -> np.ndarray:
        shapes = tuple(array.shape[:2] if self._free_size else array.shape for array in arrays)
        with self._lock:
            if self.worth_converting and shapes not in self._models:
                self._models[shapes] = self._load(shapes, arrays)
        model = self._models.get(shapes)
        if model is None:
            return self._eager(*arrays)
        requests = vars(self._local).setdefault("requests", {})
        if shapes not in requests:
            requests[shapes] = model.create_infer_request()
        inputs = [np.ascontiguousarray(array) for array in arrays]
        try:
            return requests[shapes].infer(inputs, share_inputs=True, share_outputs=True)[0]
        except RuntimeError:  # a traced graph can lack a branch that only some sizes take
            return self._eager(*arrays)

    def _load(self, shapes: object, arrays: Sequence[np.ndarray]) -> Any:
        processor = _core().get_property("CPU", "FULL_DEVICE_NAME")
        path = cache_folder("graphs") / text_digest(self._key, shapes, _openvino().__version__, processor)
        blob = _fetch(path)
        if blob == b"":  # an earlier conversion failed
            return None
        if blob:
            with suppress(RuntimeError):
                return _core().import_model(blob, "CPU", self._settings)
        log.info("Preparing this model for the processor; later jobs start faster.")
        self._network.module  # noqa: B018 - a model that cannot be built is the user's to hear of
        try:
            model = self._convert(arrays)
        except Exception as error:  # tracing and conversion raise many types
            log.debug("Staying with PyTorch: %s", first_line(error))
            _store(path, b"")
            return None
        _store(path, model.export_model().getvalue())
        return model

    def _convert(self, arrays: Sequence[np.ndarray]) -> Any:
        import torch

        trials = [list(arrays)]
        if self._free_size:
            rng = np.random.default_rng(0)
            trials = [[rng.random((*a.shape[:2], *size), np.float32) for a in arrays] for size in _TRIAL_SIZES]
        shapes = [[*a.shape[:2], -1, -1] if self._free_size else list(a.shape) for a in arrays]
        module = as_module(self._network.module, self._method)
        checks = []
        for number, trial in enumerate(trials):
            try:
                checks.append((trial, self._eager(*trial)))
            except Exception:
                if number < 2:  # the last size is odd, and the runner pads for a network that takes none such
                    raise
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            example = tuple(torch.tensor(array) for array in trials[0])
            trace: Any = partial(torch.jit.trace, module, example, check_trace=False)
            # A trace that froze a size fails cleanly in PyTorch, but can make OpenVINO write out of bounds.
            if checks[1:]:
                traced = trace()  # running it rewrites it into a form that OpenVINO cannot read
                with torch.jit.optimized_execution(False):
                    for trial, expected in checks[1:]:
                        _require_same(traced(*map(torch.tensor, trial)).numpy(), expected)
            graph = _openvino().convert_model(trace(), example_input=example, input=shapes)
        model = self._compile(graph)
        for trial, expected in checks:
            _require_same(model(trial)[0], expected)
        return self._quantised(graph, model, self._int8.inputs()) if self._int8 else model

    def _compile(self, graph: Any) -> Any:
        return _core().compile_model(graph, "CPU", self._settings)

    def _quantised(self, graph: Any, exact: Any, samples: Sequence[np.ndarray]) -> Any:
        samples = [np.ascontiguousarray(sample) for sample in samples]
        model = self._compile(to_int8(graph, samples, self._compile))
        results = (np.concatenate([to_float(m([sample])[0]).ravel() for sample in samples]) for m in (model, exact))
        closeness = psnr(next(results), next(results), peak=1)
        if closeness >= _INT8_PSNR:
            return model
        log.warning("Int8 comes only within %.0f dB of float32 on this input, so float32 is used.", closeness)
        return exact
