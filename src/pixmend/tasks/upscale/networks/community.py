"""The architectures that spandrel knows."""

import warnings
from contextlib import suppress
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.contracts import Architecture, Tensors
from pixmend.errors import PixmendError
from pixmend.tasks.upscale.networks.probe import locality


class MergedConv(nn.Module):
    """SPAN's 1x1, 3x3, 1x1 chain and 1x1 skip, merged before convolving: same gradients, a fifth of the work."""

    def __init__(self, branches: Any) -> None:
        super().__init__()
        self.sk, self.conv, self.eval_conv = branches.sk, branches.conv, branches.eval_conv
        self.eval_conv.requires_grad_(False)
        self.register_state_dict_pre_hook(MergedConv._refresh)

    def merged(self) -> tuple[Tensor, Tensor]:
        widen, middle, narrow = self.conv
        with torch.autocast(self.sk.weight.device.type, enabled=False):
            narrowing = narrow.weight.flatten(1)
            kernel = (narrowing @ middle.weight.flatten(1)).unflatten(1, (-1, 9))
            bias = kernel.sum(2) @ widen.bias + narrowing @ middle.bias + narrow.bias + self.sk.bias
            kernel = (widen.weight.flatten(1).T @ kernel).unflatten(2, (3, 3))
        return kernel + F.pad(self.sk.weight, (1, 1, 1, 1)), bias

    def forward(self, features: Tensor) -> Tensor:
        if self.training or torch.is_grad_enabled():
            return F.conv2d(features, *self.merged(), padding=1)
        return self.eval_conv(features)

    def train(self, mode: bool = True) -> Self:
        self._refresh()
        return super().train(mode)

    def _refresh(self, *_: Any) -> None:
        """Keep the stored merged kernel true, for evaluation and for other readers of the saved file."""
        self.eval_conv.weight.data, self.eval_conv.bias.data = (tensor.detach() for tensor in self.merged())


class Community(nn.Module):
    """A spandrel model without its clamp and its `inference_mode`, so that it can be trained too."""

    def __init__(self, descriptor: Any, channels_last: bool = False) -> None:
        super().__init__()
        self.model: nn.Module = descriptor.model
        self.call = descriptor._call_fn
        self.needs, self.scale = descriptor.size_requirements, descriptor.scale
        self.layout = torch.channels_last if channels_last else torch.contiguous_format
        if descriptor.architecture.id == "SPAN":
            for name, module in list(self.model.named_modules()):
                if type(module).__name__ == "Conv3XC":
                    self.model.set_submodule(name, MergedConv(module))

    def forward(self, image: Tensor) -> Tensor:
        image = image.contiguous(memory_format=self.layout)
        if torch.jit.is_tracing() or torch.compiler.is_exporting():  # the runner pads, and sizes must stay free
            return self.call(self.model, image)
        height, width = image.shape[2:]
        right, below = self.needs.get_padding(width, height)
        padded = F.pad(image, (0, right, 0, below), mode="replicate")
        return self.call(self.model, padded)[..., : height * self.scale, : width * self.scale]


def _descriptor(tensors: Tensors) -> Any:
    from spandrel import ModelLoader

    with warnings.catch_warnings(action="ignore"):  # of deprecations, which users can do nothing about
        return ModelLoader().load_from_state_dict(dict(tensors))


def build(architecture: Architecture, weights: Tensors) -> nn.Module:
    descriptor = _descriptor({name.removeprefix("model."): tensor for name, tensor in weights.items()})
    return Community(descriptor, architecture.get("channels_last", descriptor.architecture.id == "SPAN"))


def recognise(tensors: Tensors) -> tuple[Architecture, Tensors] | None:
    from spandrel import ImageModelDescriptor, UnsupportedModelError

    try:
        with torch.random.fork_rng(devices=[]):
            descriptor = _descriptor(tensors)
    except UnsupportedModelError:
        return None
    family, colors = descriptor.architecture.name, descriptor.input_channels
    if not isinstance(descriptor, ImageModelDescriptor) or colors not in (1, 3) or colors != descriptor.output_channels:
        raise PixmendError(f"This {family} model does not turn a grey or RGB picture into another of its kind.")
    network, needs = Community(descriptor).eval(), descriptor.size_requirements
    architecture = {
        "name": "spandrel",
        "family": family,
        "scale": descriptor.scale,
        "colors": colors,
        "halo": None,
        "half": descriptor.supports_half,
    }
    architecture |= {"multiple": needs.multiple_of, "minimum": max(needs.minimum, 1), "square": needs.square}
    architecture |= locality(network, architecture)
    # Convolutions gain by that layout. Attention does not, and many a network cannot `view` it.
    network.layout, architecture["channels_last"] = torch.channels_last, False
    if architecture["halo"] is not None:
        with suppress(RuntimeError), torch.no_grad():
            network(torch.zeros(2, colors, 64, 64))
            architecture["channels_last"] = True
    return architecture, network.state_dict()
