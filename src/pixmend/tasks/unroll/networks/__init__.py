"""Networks that map three frames with their row times, (B, 3, 4, H, W), to the corrected centre frame.

An architecture's `readout` says whether the row times were scaled by known readout ratios in training.
If not, the network has learnt its one camera's ratio.
"""

import torch
from torch import nn

from pixmend.contracts import Architecture
from pixmend.errors import PixmendError
from pixmend.tasks.unroll.networks.jcd import JCD
from pixmend.tasks.unroll.networks.residual import ResidualJCD

OURS = {"jcd": JCD, "jcd-residual": ResidualJCD}


def build(architecture: Architecture) -> nn.Module:
    name = architecture["name"]
    if name not in OURS:
        raise PixmendError(f"There is no unrolling network {name}; the model may need a newer pixmend.")
    sizes = {key: value for key, value in architecture.items() if key not in ("name", "readout")}
    return OURS[name](**sizes).to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
