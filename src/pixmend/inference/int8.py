"""Turning the wide convolutions of an OpenVINO graph to 8-bit integers. Everything else stays float32.

A library for this would cost seconds to import, and its bias correction would tint flat areas.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_NARROW = 16
"""Convolutions with fewer input channels read the picture itself, which must keep its precision."""
_KEPT = 0.85
"""The share of an activation's range that is kept: clipping its rare peaks costs less than coarser steps."""
_STEPS = 63
"""Of a weight, either way. Without VNNI, pairs of products are summed in 16 bits, which 127 would overflow."""
_PATCHES = 4096
"""About how many of a convolution's inputs are studied."""


def _rounded(weights: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """Round (outputs, taps) weights a tap at a time, and let the later taps make up for each error.

    This is GPTQ (Frantar et al., 2023). It works since the taps of (N, taps) input `patches` are correlated.
    """
    patches = patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-9)  # a smooth area counts as an edge does
    moments = (patches.T @ patches).astype(float)
    moments += (0.01 * moments.diagonal().mean() + 1e-12) * np.eye(len(moments))
    knock_on, taps = np.linalg.cholesky(np.linalg.inv(moments), upper=True), weights.T.astype(float)
    errors = np.zeros_like(taps)
    for index, shares in enumerate(knock_on.T):
        wanted = taps[index] - shares[:index] @ errors[:index]
        taps[index] = wanted.round().clip(-_STEPS, _STEPS)
        errors[index] = (wanted - taps[index]) / shares[index]
    return taps.T.astype(np.int8)


def _study(features: np.ndarray, kernel: Sequence[int], count: int) -> tuple[float, float, np.ndarray]:
    """The least and greatest value of (1, C, H, W) `features`, and `count` (C, *kernel) patches."""
    padded = np.pad(
        features[0], [(0, 0), *((0, max(k - n, 0)) for k, n in zip(kernel, features.shape[2:], strict=True))]
    )
    windows = np.lib.stride_tricks.sliding_window_view(padded, tuple(kernel), (1, 2))  # pyright: ignore
    rows, cols = np.random.default_rng(0).integers(windows.shape[1:3], size=(count, 2)).T
    return float(features.min()), float(features.max()), windows.transpose(1, 2, 0, 3, 4)[rows, cols]


def _quantise(node: Any, samples: Sequence[tuple[float, float, np.ndarray]]) -> None:
    import openvino.opset13 as ops

    lowest, highest, patches = zip(*samples, strict=True)
    top = _KEPT * max(*highest, -min(lowest), 1e-12)
    limits = [ops.constant(np.float32(end)) for end in (-top * 128 / 127 if min(lowest) < 0 else 0, top) * 2]
    node.input(0).replace_source_output(ops.fake_quantize(node.input_value(0), *limits, levels=256).output(0))

    weight = node.input_value(1).get_node().get_data()
    scale = np.maximum(np.abs(weight).max((1, 2, 3), keepdims=True), 1e-12) / np.float32(_STEPS)
    inputs = np.concatenate(patches).reshape(-1, weight[0].size)
    integers = _rounded((weight / scale).reshape(len(weight), -1), inputs).reshape(weight.shape)
    real = ops.convert(ops.constant(np.ascontiguousarray(integers)), np.float32)
    node.input(1).replace_source_output(ops.multiply(real, scale).output(0))
    # With free sizes, OpenVINO 2026.5 gets sums wrong once it moves the scale past them. A clamp pins it here.
    readers, pinned = node.output(0).get_target_inputs(), ops.clamp(node, -1e30, 1e30)
    for reader in readers:
        reader.replace_source_output(pinned.output(0))


def to_int8(graph: Any, samples: Sequence[np.ndarray], compile_graph: Callable[[Any], Any]) -> Any:
    """A copy of the one-input `graph`, fitted to what each convolution is given by `samples`."""
    graph = graph.clone()
    convolutions = [
        node
        for node in graph.get_ordered_ops()
        if node.get_type_name() == "Convolution"
        and node.input_value(1).get_node().get_type_name() == "Constant"
        and len(shape := node.input_value(1).get_shape()) == 4
        and shape[1] >= _NARROW
    ][:-1]  # the last writes the picture, and would double the error
    if not convolutions:
        return graph
    probe = compile_graph(type(graph)([node.input_value(0) for node in convolutions], graph.get_parameters()))
    kernels = [list(node.input_value(1).get_shape())[2:] for node in convolutions]
    request, seen = probe.create_infer_request(), []
    for sample in samples:
        request.infer([sample], share_outputs=True)
        given = zip(request.output_tensors, kernels, strict=True)
        seen.append([_study(features.data, kernel, _PATCHES // len(samples)) for features, kernel in given])
    for node, *studies in zip(convolutions, *seen, strict=True):
        _quantise(node, studies)
    graph.validate_nodes_and_infer_types()
    return graph
