"""SRConvNet (Li et al., IJCV 2024).

Features stay (B, H, W, C): layer norm is then fused, and 1x1 convolutions are matrix products.
"""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.contracts import Tensors
from pixmend.tasks.upscale.networks.strips import Strips

_UPSAMPLER_SIDE = 32
"""The upsampler holds 4 KB for each input pixel, so it takes small squares."""


def _pointwise(conv: nn.Conv2d, features: Tensor) -> Tensor:
    return F.linear(features, conv.weight.flatten(1), conv.bias)


def _spatial(layer: Callable[[Tensor], Tensor], features: Tensor) -> Tensor:
    return layer(features.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class FourierModulation(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.layer_scale = nn.Parameter(torch.full((heads,), 1e-6))
        self.spectral = nn.Conv2d(2 * width, 2 * width, 1, bias=False)
        self.v, self.proj = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.CPE = nn.Conv2d(width, width, 3, padding=1, groups=width)

    def forward(self, features: Tensor, strips: Strips) -> Tensor:
        spectrum = strips(lambda rows: torch.fft.rfft(self.norm(rows), dim=2, norm="ortho"), features, into="wide")
        spectrum = strips(self._mix_spectrum, spectrum, into=spectrum, axis=2)
        # The spectrum is not Hermitian. The CPU's inverse ignores these parts; other back ends need not.
        spectrum.imag[:, :, [0] if features.shape[2] % 2 else [0, -1]] = 0
        logits = strips(self._logits, spectrum, features, into="logits")
        total = strips(lambda rows: rows.logsumexp(2, keepdim=True), logits).logsumexp(1, keepdim=True)

        def project(features: Tensor, logits: Tensor) -> Tensor:
            softmax = (logits - total).exp()
            return features + _pointwise(self.proj, _spatial(self.CPE, features) + softmax)

        return strips(project, features, logits, into=features, halo=1)

    def _mix_spectrum(self, columns: Tensor) -> Tensor:
        spectrum = torch.view_as_real(torch.fft.fft(columns, dim=1, norm="ortho")).flatten(3)
        spectrum = F.gelu(_pointwise(self.spectral, spectrum)).float().unflatten(3, (-1, 2))
        return torch.fft.ifft(torch.view_as_complex(spectrum), dim=1, norm="ortho")

    def _logits(self, spectrum: Tensor, features: Tensor) -> Tensor:
        sharpness = self.layer_scale.repeat_interleave(features.shape[3] // len(self.layer_scale))
        modulation = torch.fft.irfft(spectrum, features.shape[2], dim=2, norm="ortho")
        return _pointwise(self.v, self.norm(features)) * sharpness * modulation


class DynamicConv(nn.Module):
    """A depthwise convolution whose kernel is, for each image, a gated sum of several."""

    def __init__(self, width: int, size: int, kernels: int) -> None:
        super().__init__()
        bound = math.sqrt(6) / size
        weight = torch.empty(kernels, width, 1, size, size).uniform_(-bound, bound)
        self.aggregation = nn.ParameterDict({"weight": weight, "bias": torch.zeros(kernels, width)})
        self.gate_in, self.gate_out = nn.Conv2d(width, width // 8, 1), nn.Conv2d(width // 8, kernels, 1)

    def forward(self, features: Tensor, mean: Tensor) -> Tensor:
        """`mean` (B, C) is taken over the whole image, of which `features` may be a strip."""
        batch, height, width, channels = features.shape
        gates = _pointwise(self.gate_out, F.gelu(_pointwise(self.gate_in, mean))).sigmoid()
        weight = torch.tensordot(gates, self.aggregation["weight"], 1).flatten(0, 1)
        bias = (gates @ self.aggregation["bias"]).flatten()
        convolve = partial(F.conv2d, weight=weight, bias=bias, padding=weight.shape[-1] // 2, groups=len(weight))
        mixed = _spatial(convolve, features.permute(1, 2, 0, 3).reshape(1, height, width, -1))
        return mixed.reshape(height, width, batch, channels).permute(2, 0, 1, 3)


class DynamicMixing(nn.Module):
    def __init__(self, width: int, kernels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.proj_in, self.proj_out = nn.Conv2d(width, 2 * width, 1), nn.Conv2d(2 * width, width, 1)
        self.conv1, self.conv2 = DynamicConv(width, 5, kernels), DynamicConv(width, 7, kernels)

    def forward(self, features: Tensor, strips: Strips) -> Tensor:
        wide = strips(lambda rows: F.gelu(_pointwise(self.proj_in, self.norm(rows))), features, into="wide")
        means = wide.mean((1, 2)).chunk(2, dim=1)

        def mix(features: Tensor, wide: Tensor) -> Tensor:
            # Alternate columns of the projection stand in for interleaving the two halves.
            for half, (conv, bias) in enumerate([(self.conv1, self.proj_out.bias), (self.conv2, None)]):
                mixed = F.gelu(conv(wide.chunk(2, dim=3)[half], means[half]))
                features = features + F.linear(mixed, self.proj_out.weight.flatten(1)[:, half::2], bias)
            return features

        return strips(mix, features, wide, into=features, halo=3)


class Block(nn.Module):
    def __init__(self, width: int, heads: int, kernels: int) -> None:
        super().__init__()
        self.attention, self.ffn = FourierModulation(width, heads), DynamicMixing(width, kernels)

    def forward(self, features: Tensor, strips: Strips) -> Tensor:
        return self.ffn(self.attention(features, strips), strips)


class Enlarge(nn.Conv2d):
    """A 1x1 convolution, pixel shuffle and GELU. Reordered weights let the shuffle move whole pixels."""

    def __init__(self, width: int, factor: int) -> None:
        super().__init__(width, width * factor**2, 1)
        self.factor = factor

    def forward(self, input: Tensor) -> Tensor:
        batch, height, width, channels = input.shape
        weight, bias = (tensor.view(channels, self.factor**2, -1).transpose(0, 1) for tensor in self.parameters())
        cells = F.gelu(F.linear(input, weight.flatten(0, 1), bias.flatten())).unflatten(3, (self.factor, -1))
        return cells.transpose(2, 3).reshape(batch, height * self.factor, width * self.factor, channels)


class SRConvNet(nn.Module):
    def __init__(self, scale: int, colors: int, width: int, blocks: int, heads: int, kernels: int) -> None:
        super().__init__()
        self.scale = scale
        self.to_feat = nn.Conv2d(colors, width, 3, padding=1)
        self.blocks = nn.ModuleList(Block(width, heads, kernels) for _ in range(blocks))
        self.upsampling = nn.Sequential(*(Enlarge(width, factor) for factor in ((2, 2) if scale == 4 else (scale,))))
        self.tail = nn.Conv2d(width, colors, 3, padding=1)

    def forward(self, image: Tensor) -> Tensor:
        # The published weights work in 0..255.
        shallow = _spatial(self.to_feat, (255 * image).permute(0, 2, 3, 1).contiguous()).float()
        deep, strips = shallow.clone(), Strips(image)
        for block in self.blocks:
            deep = block(deep, strips)
        squares = partial(strips, self._reconstruct, axis=2, halo=1, step=_UPSAMPLER_SIDE)
        detail = strips(squares, deep, shallow, into="logits", halo=1, step=_UPSAMPLER_SIDE)
        return F.interpolate(image, scale_factor=self.scale, mode="bilinear").add_(detail.permute(0, 3, 1, 2))

    def _reconstruct(self, deep: Tensor, shallow: Tensor) -> Tensor:
        return _spatial(self.tail, self.upsampling(deep + shallow)).float() / 255


def from_published(tensors: Tensors) -> tuple[dict[str, int], Tensors] | None:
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
