"""Networks that map three frames with their row times, (B, 3, 4, H, W), to the corrected centre frame.

An architecture's `readout` says whether the row times were scaled by known readout ratios in training.
If not, the network has learnt its one camera's ratio.
"""

import torch
from torch import nn

from pixmend.contracts import Architecture, Tensors
from pixmend.errors import PixmendError
from pixmend.tasks.unroll.networks.jcd import JCD, from_published
from pixmend.tasks.unroll.networks.residual import ResidualJCD

OURS = {"jcd": JCD, "jcd-residual": ResidualJCD}


def build(architecture: Architecture) -> nn.Module:
    name = architecture["name"]
    if name not in OURS:
        raise PixmendError(f"There is no unrolling network {name}; the model may need a newer pixmend.")
    sizes = {key: value for key, value in architecture.items() if key not in ("name", "readout")}
    return OURS[name](**sizes).to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]


def recognise(tensors: Tensors) -> tuple[Architecture, Tensors] | None:
    weights = from_published(tensors)
    if weights is None:
        return None
    sizes = {
        "width": len(weights["entries.0.weight"]),
        "blocks": sum(name.startswith("encoders.0.") for name in weights) // 4,
        "dense_blocks": weights["deblur.squeeze.weight"].shape[1] // len(weights["deblur.squeeze.weight"]),
        "groups": len(weights["fusions.0.control.weight"]) // 27,
    }
    return {"name": "jcd", **sizes, "readout": False}, weights
