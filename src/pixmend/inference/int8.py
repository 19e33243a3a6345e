"""Turning the wide convolutions of an OpenVINO graph to 8-bit integers. Everything else stays float32.

A library for this would cost seconds to import, and its bias correction would tint flat areas.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_NARROW = 16
"""Convolutions with fewer input channels read the picture itself, which must keep its precision."""
_KEPT = 0.75
"""The share of an activation's range that is kept: clipping its rare peaks costs less than coarser steps."""


def to_int8(graph: Any, samples: Sequence[np.ndarray], compile_graph: Callable[[Any], Any]) -> Any:
    """A copy of the one-input `graph`, with each activation's range taken from `samples`."""
    import openvino.opset13 as ops
    import torch

    graph = graph.clone()
    convolutions = [
        node
        for node in graph.get_ordered_ops()
        if node.get_type_name() == "Convolution"
        and node.input_value(1).get_node().get_type_name() == "Constant"
        and node.input_value(1).get_shape()[1] >= _NARROW
    ]
    if not convolutions:
        return graph
    axes = ops.constant(np.arange(4))
    ends = [end(node.input_value(0), axes) for node in convolutions for end in (ops.reduce_min, ops.reduce_max)]
    probe = compile_graph(type(graph)(ends, graph.get_parameters()))
    seen = np.array([probe([sample]).to_tuple() for sample in samples]).reshape(len(samples), -1, 2)
    # Without VNNI, pairs of products are summed in 16 bits, which full-range weights would overflow.
    steps = 127 if torch.cpu._is_vnni_supported() else 63
    for node, lowest, highest in zip(convolutions, seen[..., 0].min(0), seen[..., 1].max(0), strict=True):
        top = _KEPT * max(highest, -lowest, 1e-12)
        limits = [ops.constant(np.float32(end)) for end in (-top * 128 / 127 if lowest < 0 else 0, top) * 2]
        node.input(0).replace_source_output(ops.fake_quantize(node.input_value(0), *limits, levels=256).output(0))
        weight = node.input_value(1).get_node().get_data()
        scale = np.maximum(np.abs(weight).max((1, 2, 3), keepdims=True), 1e-12) / np.float32(steps)
        integers = ops.constant((weight / scale).round().astype(np.int8))
        node.input(1).replace_source_output(ops.multiply(ops.convert(integers, np.float32), scale).output(0))
        # With free sizes, OpenVINO 2026.5 gets sums wrong once it moves the scale past them. A clamp pins it here.
        readers, pinned = node.output(0).get_target_inputs(), ops.clamp(node, -1e30, 1e30)
        for reader in readers:
            reader.replace_source_output(pinned.output(0))
    graph.validate_nodes_and_infer_types()
    return graph
