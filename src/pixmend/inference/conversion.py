"""Converting a network's method to an OpenVINO graph, and checking that graph against PyTorch."""

import json
import logging
import os
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from pixmend.contracts import Calibration, Footprint, Network
from pixmend.inference.int8 import to_int8
from pixmend.metrics.fidelity import psnr
from pixmend.ops.colour import to_float

log = logging.getLogger(__name__)

_TRIAL_SIZES = (37, 51), (64, 96), (128, 64)
"""The first is traced. It is odd, since a network may pad, and a trace without that branch would be wrong."""
_DECISIONS = "decisions"
_TOLERANCE = 1e-3
INT8_PSNR = 45
"""How close to float32, in decibels, int8 must come."""
_SLOWER = 1.25
"""A graph is dropped if it takes this many times PyTorch's processor time. Less is within the noise."""

Trial = tuple[Sequence[np.ndarray], np.ndarray]
"""Arguments, and PyTorch's result for them."""


@dataclass(frozen=True)
class Call:
    """A method, and how it will be called. `Network.compiled` explains the fields."""

    method: str
    free_size: bool
    tiled: bool
    eight_bit: bool
    int8: Calibration | None
    padding: Footprint

    def shape(self, array: np.ndarray, size: tuple[int, int] = (-1, -1)) -> tuple[int, ...]:
        """The argument's shape, with `size` in place of a free height and width."""
        if not self.free_size:
            return array.shape
        return (array.shape[0], *size, array.shape[3]) if self.eight_bit else (*array.shape[:2], *size)


@cache
def openvino() -> Any:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino

    return openvino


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


def _trials(eager: Callable[..., np.ndarray], call: Call, arrays: Sequence[np.ndarray]) -> list[Trial]:
    if not call.free_size:
        return [(arrays, eager(*arrays))]
    rng, trials = np.random.default_rng(0), []
    for size in _TRIAL_SIZES:
        noise = [rng.random(call.shape(array, call.padding.padded(size)), np.float32) for array in arrays]
        inputs = [(256 * values).astype(np.uint8) for values in noise] if call.eight_bit else noise
        trials.append((inputs, eager(*inputs)))
    return trials


def _trace(network: Network, call: Call, arrays: Sequence[np.ndarray]) -> tuple[Any, bool]:
    """The graph, and whether its last output holds what the trace froze."""
    import torch

    # Private since PyTorch 2.16. `torch.export` takes seconds longer, and minutes for DCTLSA at a free size.
    from torch.jit._trace import trace as record

    from pixmend.inference.decisions import WithDecisions
    from pixmend.inference.eight_bit import EightBit

    module = as_module(network.module, call.method)
    module = EightBit(module) if call.eight_bit else module
    module = (WithDecisions(module) if call.free_size else module).eval()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        example = tuple(map(torch.tensor, arrays))
        trace = record(module, example, check_trace=False)
        graph = openvino().convert_model(trace, example_input=example, input=[list(call.shape(a)) for a in arrays])
    return graph, getattr(module, "decides", False)


def decisions(graph: Any) -> dict[int, float]:
    """The entries of the graph's last output that must have these values for its result to be trusted."""
    return dict(json.loads(graph.get_rt_info(_DECISIONS).astype(str))) if graph.has_rt_info(_DECISIONS) else {}


def sized(graph: Any, arrays: Sequence[np.ndarray]) -> Any:
    """A copy for just these shapes. It raises if the trace froze another size, where a run could corrupt memory."""
    graph = graph.clone()
    graph.reshape({index: list(array.shape) for index, array in enumerate(arrays)})
    return graph


def _processor_time(work: Callable[[], object]) -> float:
    """Unlike the wall clock, this does not depend on other programs, nor on how many threads share the work."""
    started = time.process_time()
    work()
    return time.process_time() - started


def convert(
    network: Network, call: Call, arrays: Sequence[np.ndarray], compile_graph: Callable[[Any], Any]
) -> tuple[Any, Any]:
    """The graph for arguments like `arrays`, and its compiled form. Raises if it fails, is wrong or is slower."""
    eager = network.eager(call.method, eight_bit=call.eight_bit)
    trials = _trials(eager, call, arrays)
    graph, decides = _trace(network, call, trials[0][0])
    fixed = [sized(graph, inputs) for inputs, _ in trials]
    model = compile_graph(graph)
    outputs = [model(inputs).to_tuple() for inputs, _ in trials]
    for (result, *_), (_, expected) in zip(outputs, trials, strict=True):
        _require_same(result, expected)
    if decides:  # one that changed among the trials, and did no harm, is the likes of whether to pad
        columns = np.stack([output[-1] for output in outputs]).T
        steady = [(index, float(column[0])) for index, column in enumerate(columns) if (column == column[0]).all()]
        graph.set_rt_info(json.dumps(steady), _DECISIONS)
    inputs, expected = trials[-1]
    fastest = compile_graph(fixed[-1]) if call.free_size else model
    _require_same(fastest(inputs)[0], expected)
    if call.int8:
        return _quantised(graph, model, call.int8.inputs(), compile_graph)
    races = (_processor_time(lambda: fastest(inputs)) / _processor_time(lambda: eager(*inputs)) for _ in range(3))
    if not network.built_in and all(ratio > _SLOWER for ratio in races):
        raise ValueError("the graph is slower than PyTorch")
    return graph, model


def _quantised(
    graph: Any, exact: Any, samples: Sequence[np.ndarray], compile_graph: Callable[[Any], Any]
) -> tuple[Any, Any]:
    samples = [np.ascontiguousarray(sample) for sample in samples]
    quantised = to_int8(graph, samples, compile_graph)
    free, fixed = compile_graph(quantised), compile_graph(sized(quantised, samples[:1]))
    runs = [(free, sample) for sample in samples] + [(fixed, samples[0])]
    ours = np.concatenate([to_float(model([sample])[0]).ravel() for model, sample in runs])
    closeness = psnr(ours, np.concatenate([to_float(exact([sample])[0]).ravel() for _, sample in runs]), peak=1)
    if closeness >= INT8_PSNR:
        return quantised, free
    log.warning("Int8 comes only within %.0f dB of float32 on this input, so float32 is used.", closeness)
    return graph, exact
