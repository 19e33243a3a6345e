"""The checkpoints of SPAN-F's and SRConvNet's authors."""

import math
import re
from typing import Any

from pixmend.contracts import Tensors


def _spanf(tensors: Tensors) -> tuple[dict[str, int], Tensors] | None:
    """The sizes and our tensor names of a SPAN-F checkpoint."""
    if not {"conv_near.weight", "conv_cat.weight", "block_1.c1_r.eval_conv.weight"} <= tensors.keys():
        return None
    renamed = {
        re.sub(r"^block_(\d+)", lambda m: f"blocks.{int(m[1]) - 1}", re.sub(r"(_r)?\.eval_conv", "", name)): tensor
        for name, tensor in tensors.items()
        if not re.search(r"\.(sk|conv\.\d)\.", name)  # training branches, already merged into eval_conv
    }
    width, colors = renamed["blocks.0.c1.weight"].shape[:2]
    scale = math.isqrt(len(renamed["conv_near.weight"]) // colors)
    blocks = sum(name.endswith(".c1.weight") for name in renamed)
    return {"scale": scale, "colors": colors, "width": width, "blocks": blocks}, renamed


def _srconvnet(tensors: Tensors) -> tuple[dict[str, int], Tensors] | None:
    """The sizes and our tensor names of an SRConvNet checkpoint."""
    if "blocks.0.attention.a.conv_layer.weight" not in tensors:
        return None
    renamed = {
        name.replace(".conv.attention.conv1.", ".gate_in.")
        .replace(".conv.attention.conv2.", ".gate_out.")
        .replace(".a.conv_layer.", ".spectral.")
        .replace("upsampling.3.", "upsampling.1.")
        .replace(".conv.aggregation.", ".aggregation."): tensor
        for name, tensor in tensors.items()
        if not name.startswith(("sub_mean.", "add_mean."))  # stored, but never applied
    }
    width, colors = renamed["to_feat.weight"].shape[:2]
    sizes = {
        "scale": 4 if "upsampling.1.weight" in renamed else math.isqrt(len(renamed["upsampling.0.weight"]) // width),
        "colors": colors,
        "width": width,
        "blocks": sum(name.endswith(".layer_scale") for name in renamed),
        "heads": len(renamed["blocks.0.attention.layer_scale"]),
        "kernels": len(renamed["blocks.0.ffn.conv1.aggregation.weight"]),
    }
    return sizes, renamed


def recognise(tensors: Tensors) -> tuple[dict[str, Any], Tensors] | None:
    """The network's name and sizes, and its tensors under our names."""
    for name, read in (("srconvnet", _srconvnet), ("spanf", _spanf)):
        if found := read(tensors):
            return {"name": name, **found[0]}, found[1]
    return None
