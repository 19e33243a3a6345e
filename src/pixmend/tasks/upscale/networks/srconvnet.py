"""SRConvNet (Li et al., IJCV 2024).

Features stay (B, H, W, C): layer norm is then fused, and interleaved real and imaginary channels are a view.
"""

import math
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.ops.linear import eager_on_cpu
from pixmend.tasks.upscale.networks.convolutions import depthwise_each, pointwise, spatial, sum_taps
from pixmend.tasks.upscale.networks.strips import Strips

_UPSAMPLER_SIDE = 32
"""The upsampler holds 4 KB for each input pixel, so it takes small squares."""
_THREAD_PIXELS = 2048
"""How much of a batch each CPU thread takes through the network at once, so that it stays in the cache."""


def _hermitian(spectrum: Tensor, width: int) -> Tensor:
    """Without the imaginary parts of its first column and, for an even `width`, its last."""
    columns = torch.arange(spectrum.shape[2], device=spectrum.device)[:, None]
    kept = torch.stack([columns >= 0, (columns > 0) & (2 * columns < width)], 2)
    return torch.view_as_complex(torch.view_as_real(spectrum) * kept)


class FourierModulation(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.layer_scale = nn.Parameter(torch.full((heads,), 1e-6))
        self.spectral = nn.Conv2d(2 * width, 2 * width, 1, bias=False)
        self.v, self.proj = nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 1)
        self.CPE = nn.Conv2d(width, width, 3, padding=1, groups=width)

    def forward(self, features: Tensor, strips: Strips) -> Tensor:
        normal = strips(self.norm, features, into="first")
        spectrum = strips(lambda rows: torch.fft.rfft(rows.float(), dim=2, norm="ortho"), normal, into="second")
        spectrum = strips(self._mix_spectrum, spectrum, into=spectrum, axis=2)
        logits = strips(self._logits, spectrum, normal, into=normal)
        if strips.whole:
            return self._project(features, logits.flatten(1, 2).softmax(1).view_as(features))
        total = strips(lambda rows: rows.logsumexp(2, keepdim=True), logits).logsumexp(1, keepdim=True)
        return strips(
            lambda rows, own: self._project(rows, (own - total).exp()), features, logits, into=features, halo=1
        )

    def _mix_spectrum(self, columns: Tensor) -> Tensor:
        spectrum = torch.view_as_real(torch.fft.fft(columns, dim=1, norm="ortho").contiguous()).flatten(3)
        spectrum = F.gelu(pointwise(spectrum, self.spectral.weight)).float().unflatten(3, (-1, 2))
        return torch.fft.ifft(torch.view_as_complex(spectrum), dim=1, norm="ortho")

    def _logits(self, spectrum: Tensor, normal: Tensor) -> Tensor:
        width, channels = normal.shape[2:]
        if not eager_on_cpu(normal):  # the CPU's inverse ignores those parts; other back ends need not
            spectrum = _hermitian(spectrum, width)
        sharpness = self.layer_scale[:, None].expand(-1, channels // len(self.layer_scale)).flatten()
        modulation = torch.fft.irfft(spectrum, width, dim=2, norm="ortho")
        return pointwise(normal, self.v.weight, self.v.bias) * modulation * sharpness

    def _project(self, features: Tensor, softmax: Tensor) -> Tensor:
        return features + pointwise(spatial(self.CPE, features) + softmax, self.proj.weight, self.proj.bias)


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
        hidden = F.gelu(pointwise(mean, self.gate_in.weight, self.gate_in.bias))
        gates = pointwise(hidden, self.gate_out.weight, self.gate_out.bias).sigmoid()
        kernels = self.aggregation["weight"]
        weight = (gates @ kernels.flatten(1)).unflatten(1, (-1, *kernels.shape[3:]))
        return depthwise_each(features, weight, gates @ self.aggregation["bias"])


class DynamicMixing(nn.Module):
    def __init__(self, width: int, kernels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.proj_in, self.proj_out = nn.Conv2d(width, 2 * width, 1), nn.Conv2d(2 * width, width, 1)
        self.conv1, self.conv2 = DynamicConv(width, 5, kernels), DynamicConv(width, 7, kernels)

    def forward(self, features: Tensor, strips: Strips) -> Tensor:
        normal = strips(self.norm, features, into="first")
        weights, biases = (tensor.chunk(2) for tensor in self.proj_in.parameters())
        halves = [
            strips(lambda rows, half=half: F.gelu(pointwise(rows, weights[half], biases[half])), normal, into=into)
            for half, into in enumerate(["second", normal])
        ]
        means = [half.mean((1, 2)) for half in halves]

        def mix(features: Tensor, *halves: Tensor) -> Tensor:
            # Alternate columns of the projection stand in for interleaving the two halves.
            for half, (conv, bias) in enumerate([(self.conv1, self.proj_out.bias), (self.conv2, None)]):
                mixed = F.gelu(conv(halves[half], means[half]))
                features = features + pointwise(mixed, self.proj_out.weight[:, half::2], bias)
            return features

        return strips(mix, features, *halves, into=features, halo=3)


class Block(nn.Module):
    def __init__(self, width: int, heads: int, kernels: int) -> None:
        super().__init__()
        self.attention, self.ffn = FourierModulation(width, heads), DynamicMixing(width, kernels)

    def forward(self, features: Tensor, strips: Strips) -> Tensor:
        return self.ffn(self.attention(features, strips), strips)


class Enlarge(nn.Conv2d):
    """A 1x1 convolution and GELU, ahead of a pixel shuffle that is left for later.

    (B, H, W, C) gives (B, H, W·factor², C), with the pixels that each one becomes side by side.
    """

    def __init__(self, width: int, factor: int) -> None:
        super().__init__(width, width * factor**2, 1)
        self.factor = factor

    def forward(self, input: Tensor) -> Tensor:
        batch, height, _, channels = input.shape
        weight, bias = (tensor.reshape(channels, self.factor**2, -1).transpose(0, 1) for tensor in self.parameters())
        return F.gelu(pointwise(input, weight.flatten(0, 1), bias.flatten())).reshape(batch, height, -1, channels)


class SRConvNet(nn.Module):
    def __init__(self, scale: int, colors: int, width: int, blocks: int, heads: int, kernels: int) -> None:
        super().__init__()
        self.scale = scale
        self.to_feat = nn.Conv2d(colors, width, 3, padding=1)
        self.blocks = nn.ModuleList(Block(width, heads, kernels) for _ in range(blocks))
        self.upsampling = nn.Sequential(*(Enlarge(width, factor) for factor in ((2, 2) if scale == 4 else (scale,))))
        self.tail = nn.Conv2d(width, colors, 3, padding=1)

    def forward(self, image: Tensor) -> Tensor:
        together = max(_THREAD_PIXELS * torch.get_num_threads() // image[0, 0].numel(), 1) if eager_on_cpu(image) else 0
        if 0 < together < len(image):
            return torch.cat([self._upscale(part) for part in image.split(together)])
        return self._upscale(image)

    def _upscale(self, image: Tensor) -> Tensor:
        # The published weights work in 0..255.
        shallow = spatial(self.to_feat, (255 * image).permute(0, 2, 3, 1).contiguous()).float()
        deep, strips = shallow.clone(), Strips(image)
        for block in self.blocks:
            deep = block(deep, strips)
        squares = partial(strips, self._reconstruct, axis=2, halo=1, step=_UPSAMPLER_SIDE)
        detail = strips(squares, deep, shallow, into="first", halo=1, step=_UPSAMPLER_SIDE)
        return F.interpolate(image, scale_factor=self.scale, mode="bilinear").add_(detail.permute(0, 3, 1, 2))

    def _reconstruct(self, deep: Tensor, shallow: Tensor) -> Tensor:
        """The tail's nine taps are taken ahead of the shuffle, which then moves 27 channels once, not 64 twice."""
        batch, height, width, _ = deep.shape
        weight, bias = self.tail.parameters()
        taps = pointwise(self.upsampling(deep + shallow), weight.permute(2, 3, 0, 1).flatten(0, 2))
        # Each stage has left an axis of rows and one of columns beside the input's.
        sides = [2] * 4 if self.scale == 4 else [self.scale] * 2
        rows, columns = range(3, 3 + len(sides), 2), range(4, 3 + len(sides), 2)
        taps = taps.reshape(batch, height, width, *sides, -1).permute(0, 1, *rows, 2, *columns, -1)
        taps = taps.reshape(batch, height * self.scale, width * self.scale, -1)
        return (sum_taps(taps.float()) + bias) / 255
