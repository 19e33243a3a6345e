"""Image encoders from timm, and their pretrained weights."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import timm
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from pixmend.contracts import Tensors
from pixmend.errors import PixmendError, first_line, suggest
from pixmend.files import require_file
from pixmend.modelfile.foreign import read_tensors
from pixmend.ops.constants import constant
from pixmend.tasks.depth.networks.swin import SIZES, Swin, swin_names


def _imagenet_statistics() -> np.ndarray:
    return np.array([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD], np.float32)[..., None, None]


def normalise(pictures: Tensor) -> Tensor:
    """From 0..1 to ImageNet's standard scores, which S2Net gives to every encoder."""
    mean, deviation = constant(_imagenet_statistics, device=pictures.device)
    return (pictures - mean) / deviation


def _pretrained_weights(name: str, pretrained: bool | str) -> Tensors:
    """The weights in the file `pretrained`, or else those that timm knows by `name`."""
    if isinstance(pretrained, str):
        require_file(path := Path(pretrained).expanduser())
        return read_tensors(path)
    try:
        return timm.create_model(name, pretrained=True).state_dict()
    except Exception as error:  # the hub's and the HTTP client's errors share no base
        raise PixmendError(
            f"Could not fetch the weights of {name}: {first_line(error)} Set model.pretrained to a file, or to false."
        ) from error


def _load_encoder(encoder: nn.Module, weights: Tensors, name: str, pretrained: bool | str) -> None:
    """Fill all of `encoder`. A classifier among the weights is left out."""
    wanted, origin = encoder.state_dict(), name if pretrained is True else pretrained
    weights = {key: tensor for key, tensor in wanted.items() if not tensor.is_floating_point()} | weights
    if odd := [key for key, tensor in wanted.items() if key not in weights or weights[key].shape != tensor.shape]:
        raise PixmendError(f"{origin} does not fit model.encoder: {odd[0]} is missing or has another shape.")
    if deeper := [key for key in weights.keys() - wanted.keys() if re.match(r"(layer\d|stages|blocks)\.", key)]:
        raise PixmendError(f"{origin} does not fit model.encoder, which has no {min(deeper)}.")
    encoder.load_state_dict({key: weights[key] for key in wanted})


def timm_model(name: str, families: Sequence[str], pretrained: bool | str, **settings: Any) -> Any:
    """A classifier of one of timm's `families`, without its last layer."""
    stem, known = name.partition(".")[0], timm.list_models(module=list(families))
    if stem not in known:  # timm also takes addresses, and a model file must not make us fetch one
        kinds = " or ".join(families)
        raise PixmendError(f"model.encoder: this network takes a {kinds} of timm's, not {name}. {suggest(stem, known)}")
    model = timm.create_model(stem, num_classes=0, **settings)
    if pretrained:
        weights = _pretrained_weights(name, pretrained)
        if "features.0.0.weight" in weights and "conv_stem.weight" in model.state_dict():
            weights = dict(zip(model.state_dict(), weights.values(), strict=False))  # torchvision's, in the same order
        _load_encoder(model, weights, name, pretrained)
    return model


class _ResNet(nn.Module):
    def __init__(self, trunk: Any) -> None:
        super().__init__()
        self.trunk, self.channels = trunk, [stage["num_chs"] for stage in trunk.feature_info[1:]]

    def forward(self, pictures: Tensor) -> list[Tensor]:
        return self.trunk.forward_intermediates(pictures, indices=4, intermediates_only=True)


class _EfficientNet(nn.Module):
    """The deepest map is the head's convolution, ahead of its BatchNorm."""

    def __init__(self, trunk: Any) -> None:
        super().__init__()
        trunk.bn2 = nn.Identity()
        stages = [stage for stage in trunk.feature_info if stage["reduction"] in (4, 8, 16)]
        self.trunk, self.taps = trunk, [stage["stage"] - 1 for stage in stages]
        self.channels = [*(stage["num_chs"] for stage in stages), trunk.conv_head.out_channels]

    def forward(self, pictures: Tensor) -> list[Tensor]:
        x, maps = self.trunk.bn1(self.trunk.conv_stem(pictures)), []
        for stage in self.trunk.blocks:
            maps.append(x := stage(x))
        return [*(maps[tap] for tap in self.taps), self.trunk.conv_head(x)]


def pyramid_encoder(name: str, pretrained: bool | str, drop_path: float) -> Swin | _ResNet | _EfficientNet:
    """A module that gives four maps, at strides 4 to 32, and lists their `channels`."""
    stem = name.partition(".")[0]
    if stem in SIZES:
        swin = Swin(stem, drop_path)
        if pretrained:  # a classifier has only the last stage's norm
            taps = swin.taps.state_dict(prefix="taps.")
            _load_encoder(swin, taps | swin_names(_pretrained_weights(name, pretrained)), name, pretrained)
        return swin
    if stem.startswith("swin"):
        raise PixmendError(f"model.encoder: S2Net has no {name}. {suggest(stem, SIZES)}")
    trunk = timm_model(name, ("resnet", "efficientnet"), pretrained, drop_path_rate=drop_path)
    return _ResNet(trunk) if isinstance(trunk, timm.models.ResNet) else _EfficientNet(trunk)
