"""The networks of `hdr`. All take display RGB in 0..1 and speak of linear light in which white is 1."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from torch import nn

from pixmend.contracts import Architecture, Signature
from pixmend.errors import PixmendError
from pixmend.tasks.hdr.inputs import queries
from pixmend.tasks.hdr.networks.gain import CONTEXT, GainNet
from pixmend.tasks.hdr.networks.sritmo import SRiTMO

if TYPE_CHECKING:
    from pixmend.tasks.hdr.config import ModelConfig


def build(architecture: Architecture) -> nn.Module:
    match architecture["name"]:
        case "gain":
            return GainNet(architecture["width"], architecture["hidden"], architecture["dropout"])
        case "sritmo":
            return SRiTMO(architecture["width"], architecture["hidden"], architecture["blocks"])
    raise PixmendError(f"There is no hdr network {architecture['name']}; the model may need a newer pixmend.")


def fresh(config: ModelConfig) -> tuple[nn.Module, Architecture]:
    """A recipe's untrained network."""
    own = {"height", "dropout"} if config.name == "gain" else {"blocks"}
    architecture = config.model_dump(include={"name", "width", "hidden", *own})
    network = build(architecture)
    if isinstance(network, SRiTMO) and config.start == "bilinear":
        network.start_as_interpolation()
    return network, architecture


def signatures(architecture: Architecture) -> list[Signature]:
    """Each network's whole-picture stage, and then its per-pixel one."""

    def asked(height: int, width: int) -> dict[str, tuple[int, ...] | np.ndarray]:
        size, out_size = (height // 8, width // 8), (height // 3, width // 3)
        rows, cols = np.indices(out_size).reshape(2, -1)
        return {
            "features": (1, architecture["width"], size[0] + 2, size[1] + 2),
            "cell": (1, 2),
            "corners": queries.corners_in_whole(rows, cols, size, out_size)[None],
            "angles": (1, len(rows), 2),
        }

    if architecture["name"] == "sritmo":
        return [Signature(lambda *size: {"photo": (1, 3, *size)}), Signature(asked, "both")]
    return [
        Signature(lambda *size: {"overview": (1, 4, *size)}, "study"),
        Signature(lambda *size: {"around": (1, 16, *size), "context": (1, CONTEXT, *size)}, "gain"),
    ]
