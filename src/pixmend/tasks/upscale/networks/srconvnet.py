"""SRConvNet (Li et al., IJCV 2024).

Features stay (B, H, W, C): layer norm is then fused, and 1x1 convolutions are matrix products.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.contracts import Tensors

_STRIP_PIXELS = 8192
"""Input pixels that the upsampler takes at once; whole, it would hold 4 KB for each."""


def _pointwise(conv: nn.Conv2d, features: Tensor) -> Tensor:
    return F.linear(features, conv.weight.flatten(1), conv.bias)


def _spatial(layer: nn.Module, features: Tensor) -> Tensor:
    return layer(features.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class FourierUnit(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_layer = nn.Conv2d(2 * width, 2 * width, 1, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        width = features.shape[2]
        spectrum = torch.view_as_real(torch.fft.rfft2(features.float(), dim=(1, 2), norm="ortho")).flatten(3)
        spectrum = F.gelu(_pointwise(self.conv_layer, spectrum)).float().unflatten(3, (-1, 2))
        spectrum = torch.fft.ifft(torch.view_as_complex(spectrum), dim=1, norm="ortho")
        # The spectrum is not Hermitian. The CPU's inverse ignores these parts; other back ends need not.
        spectrum.imag[:, :, [0] if width % 2 else [0, -1]] = 0
        return torch.fft.irfft(spectrum, width, dim=2, norm="ortho")


class FourierModulation(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.layer_scale = nn.Parameter(torch.full((heads,), 1e-6))
        self.a = FourierUnit(width)
        self.v, self.proj = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.CPE = nn.Conv2d(width, width, 3, padding=1, groups=width)

    def forward(self, features: Tensor) -> Tensor:
        logits = self.norm(features.float())
        sharpness = self.layer_scale.repeat_interleave(features.shape[3] // len(self.layer_scale))
        logits = _pointwise(self.v, logits) * sharpness * self.a(logits)
        weights = logits.flatten(1, 2).softmax(dim=1).view_as(features)
        return features + _pointwise(self.proj, weights + _spatial(self.CPE, features))


class DynamicConv(nn.Module):
    """A depthwise convolution whose kernel is, for each image, a gated sum of several."""

    def __init__(self, width: int, size: int, kernels: int) -> None:
        super().__init__()
        bound = math.sqrt(6) / size
        weight = torch.empty(kernels, width, 1, size, size).uniform_(-bound, bound)
        self.aggregation = nn.ParameterDict({"weight": weight, "bias": torch.zeros(kernels, width)})
        self.gate_in, self.gate_out = nn.Conv2d(width, width // 8, 1), nn.Conv2d(width // 8, kernels, 1)

    def forward(self, features: Tensor) -> Tensor:
        batch, height, width, channels = features.shape
        gates = _pointwise(self.gate_out, F.gelu(_pointwise(self.gate_in, features.mean((1, 2))))).sigmoid()
        weight = torch.tensordot(gates, self.aggregation["weight"], 1).flatten(0, 1)
        bias = (gates @ self.aggregation["bias"]).flatten()
        folded = features.permute(1, 2, 0, 3).reshape(1, height, width, -1).permute(0, 3, 1, 2)
        mixed = F.conv2d(folded, weight, bias, padding=weight.shape[-1] // 2, groups=batch * channels)
        return mixed[0].unflatten(0, (batch, channels)).permute(0, 2, 3, 1)


class DynamicMixing(nn.Module):
    def __init__(self, width: int, kernels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.proj_in, self.proj_out = nn.Conv2d(width, 2 * width, 1), nn.Conv2d(2 * width, width, 1)
        self.conv1, self.conv2 = DynamicConv(width, 5, kernels), DynamicConv(width, 7, kernels)

    def forward(self, features: Tensor) -> Tensor:
        normal = self.norm(features.float())
        into, into_bias = self.proj_in.weight.flatten(1).chunk(2), self.proj_in.get_parameter("bias").chunk(2)
        # Slices of the two projections stand in for splitting and interleaving the channels.
        for half, (conv, bias) in enumerate([(self.conv1, self.proj_out.bias), (self.conv2, None)]):
            mixed = F.gelu(conv(F.gelu(F.linear(normal, into[half], into_bias[half]))))
            features = features + F.linear(mixed, self.proj_out.weight.flatten(1)[:, half::2], bias)
        return features


class Block(nn.Module):
    def __init__(self, width: int, heads: int, kernels: int) -> None:
        super().__init__()
        self.attention, self.ffn = FourierModulation(width, heads), DynamicMixing(width, kernels)

    def forward(self, features: Tensor) -> Tensor:
        return self.ffn(self.attention(features))


class SRConvNet(nn.Module):
    def __init__(self, scale: int, colors: int, width: int, blocks: int, heads: int, kernels: int) -> None:
        super().__init__()
        self.scale = scale
        self.to_feat = nn.Conv2d(colors, width, 3, padding=1)
        self.blocks = nn.Sequential(*(Block(width, heads, kernels) for _ in range(blocks)))
        self.upsampling = nn.Sequential()
        for factor in (2, 2) if scale == 4 else (scale,):
            stage = nn.Conv2d(width, width * factor**2, 1), nn.PixelShuffle(factor), nn.GELU()
            self.upsampling.extend(stage)
        self.tail = nn.Conv2d(width, colors, 3, padding=1)

    def forward(self, image: Tensor) -> Tensor:
        # The published weights work in 0..255.
        features = _spatial(self.to_feat, (255 * image).permute(0, 2, 3, 1).contiguous()).float()
        features = (self.blocks(features) + features).permute(0, 3, 1, 2)
        height, width = image.shape[2:]
        rows = height if self.training or image.is_cuda else max(_STRIP_PIXELS // width, 8)
        strips = []
        for top in range(0, height, rows):
            above = min(top, 1)
            strip = self.tail(self.upsampling(features[:, :, top - above : top + rows + 1]))
            strips.append(strip[:, :, above * self.scale : (above + rows) * self.scale])
        smooth = F.interpolate(image, scale_factor=self.scale, mode="bilinear")
        return smooth + torch.cat(strips, dim=2).float() / 255


def from_published(tensors: Tensors) -> tuple[dict[str, int], Tensors] | None:
    """The sizes and our tensor names of an SRConvNet checkpoint."""
    if "blocks.0.attention.a.conv_layer.weight" not in tensors:
        return None
    renamed = {
        name.replace(".conv.attention.conv1.", ".gate_in.")
        .replace(".conv.attention.conv2.", ".gate_out.")
        .replace(".conv.aggregation.", ".aggregation."): tensor
        for name, tensor in tensors.items()
        if not name.startswith(("sub_mean.", "add_mean."))  # stored, but never applied
    }
    width, colors = renamed["to_feat.weight"].shape[:2]
    sizes = {
        "scale": 4 if "upsampling.3.weight" in renamed else math.isqrt(len(renamed["upsampling.0.weight"]) // width),
        "colors": colors,
        "width": width,
        "blocks": sum(name.endswith(".layer_scale") for name in renamed),
        "heads": len(renamed["blocks.0.attention.layer_scale"]),
        "kernels": len(renamed["blocks.0.ffn.conv1.aggregation.weight"]),
    }
    return sizes, renamed
