"""Upscaling networks. All map (B, colors, H, W) in 0..1 to (B, colors, sH, sW), unclamped.

An architecture holds `scale`, `colors`, and `halo`: the input pixels that a tile needs on each side,
or None if the network sees the whole frame.
"""

from torch import nn

from pixmend.contracts import Architecture, Tensors
from pixmend.errors import PixmendError
from pixmend.tasks.upscale.networks import community, published, spanf, srconvnet

OURS = {"spanf": spanf.SpanF, "spanf-residual": spanf.ResidualSpanF, "srconvnet": srconvnet.SRConvNet}


def our_architecture(name: str, scale: int, colors: int, width: int, blocks: int, **more: int) -> Architecture:
    sizes = {"name": name, "scale": scale, "colors": colors, "width": width, "blocks": blocks}
    if name == "srconvnet":
        return {**sizes, **more, "halo": None}
    return {**sizes, "halo": 3 * blocks + (1 if name == "spanf" else 4)}


def build(architecture: Architecture, weights: Tensors) -> nn.Module:
    name = architecture["name"]
    if name == "spandrel":
        return community.build(architecture, weights)
    if name not in OURS:
        raise PixmendError(f"There is no upscaling network {name}; the model may need a newer pixmend.")
    return OURS[name](**{key: value for key, value in architecture.items() if key not in ("name", "halo")})


def recognise(tensors: Tensors) -> tuple[Architecture, Tensors] | None:
    if found := published.recognise(tensors):
        return our_architecture(**found[0]), found[1]
    return community.recognise(tensors)
