"""The networks of `hdr`. All take display RGB in 0..1 and speak of linear light in which white is 1."""

from torch import nn

from pixmend.contracts import Architecture
from pixmend.errors import PixmendError
from pixmend.tasks.hdr.networks.gain import GainNet
from pixmend.tasks.hdr.networks.sritmo import SRiTMO


def build(architecture: Architecture) -> nn.Module:
    match architecture["name"]:
        case "gain":
            return GainNet(architecture["width"], architecture["hidden"], architecture["dropout"])
        case "sritmo":
            return SRiTMO(architecture["width"], architecture["hidden"], architecture["blocks"])
    raise PixmendError(f"There is no hdr network {architecture['name']}; the model may need a newer pixmend.")
