"""Depth networks. All map (B, 3, H, 2H) in 0..1 to (B, 1, H, 2H) metres along the ray.

An architecture holds the `height` that the network works at, and the filter that must `resize` pictures to it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch import nn

from pixmend.contracts import Architecture, Signature
from pixmend.errors import PixmendError
from pixmend.tasks.depth.networks.roomnet import RoomNet
from pixmend.tasks.depth.networks.s2net import S2Net

if TYPE_CHECKING:
    from pixmend.tasks.depth.config import ModelConfig

_NETWORKS = {"roomnet": RoomNet, "s2net": S2Net}


def build(architecture: Architecture, pretrained: bool | str = False) -> nn.Module:
    name = architecture["name"]
    if name not in _NETWORKS:
        raise PixmendError(f"There is no depth network {name}; the model may need a newer pixmend.")
    sizes = {key: value for key, value in architecture.items() if key not in ("name", "height", "resize", "published")}
    return _NETWORKS[name](**sizes, pretrained=pretrained)


def fresh(config: ModelConfig) -> tuple[nn.Module, Architecture]:
    """A recipe's untrained network."""
    spherical = config.name == "s2net"
    architecture = config.model_dump(exclude={"pretrained"} if spherical else {"pretrained", "decoder", "nside"})
    architecture["height"] = config.height or (512 if spherical else 160)
    return build(architecture, config.pretrained), architecture


def signatures(architecture: Architecture) -> list[Signature]:
    """S2Net has its working size alone: HEALPix tables are made for one size, and ONNX cannot compute them."""
    first = architecture["height"]
    second = first + 32 if architecture["name"] == "roomnet" else first
    sizes = (first, 2 * first), (second, 2 * second)
    return [Signature(lambda *size: {"image": (1, 3, *size)}, sizes=sizes)]
