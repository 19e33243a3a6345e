"""Inpainting networks: `fgt` paints frames, and `lafc` completes flow.

An architecture holds `size`, the (height, width) at which the network works. That of `fgt` also holds
`signed_flow`, the rule by which its flow is normalised, and `completer`: a `lafc` architecture or None.
"""

from torch import nn

from pixmend.contracts import Architecture
from pixmend.errors import PixmendError
from pixmend.tasks.inpaint.networks.fgt import Fgt
from pixmend.tasks.inpaint.networks.lafc import Lafc


def _lafc(architecture: Architecture) -> Lafc:
    return Lafc(**{key: architecture[key] for key in ("width", "flows", "residual", "leaky")})


def build(architecture: Architecture) -> nn.Module:
    name = architecture["name"]
    if name == "lafc":
        return _lafc(architecture)
    if name != "fgt":
        raise PixmendError(f"There is no inpainting network {name}; the model may need a newer pixmend.")
    completer = _lafc(architecture["completer"]) if architecture["completer"] else None
    return Fgt(**{key: architecture[key] for key in ("width", "hidden", "blocks", "feed")}, completer=completer)
