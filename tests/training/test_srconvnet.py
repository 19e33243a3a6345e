"""SRConvNet's rearranged training pass, against the paper's formulas written plainly."""

import pytest
import torch
from torch.nn import functional as F

from pixmend.tasks.upscale.networks import srconvnet


def norm(layer, features):
    return layer(features.movedim(1, -1)).movedim(-1, 1)


def fourier(part, features):
    normal = norm(part.norm, features)
    spectrum = torch.view_as_real(torch.fft.rfft2(normal, norm="ortho")).movedim(-1, 2).flatten(1, 2)
    spectrum = F.gelu(part.spectral(spectrum))
    modulation = torch.fft.irfft2(torch.complex(spectrum[:, 0::2], spectrum[:, 1::2]), features.shape[2:], norm="ortho")
    logits = (modulation * part.v(normal)).unflatten(1, (len(part.layer_scale), -1)) * part.layer_scale.view(
        -1, 1, 1, 1
    )
    return features + part.proj(logits.flatten(3).softmax(3).reshape(features.shape) + part.CPE(features))


def dynamic(part, features):
    gates = part.gate_out(F.gelu(part.gate_in(features.mean((2, 3), keepdim=True)))).sigmoid().flatten(1)
    kernels, biases = (torch.tensordot(gates, part.aggregation[name], 1) for name in ("weight", "bias"))
    alone = zip(features, kernels, biases, strict=True)
    return torch.stack([F.conv2d(one, kernel, bias, padding="same", groups=len(one)) for one, kernel, bias in alone])


def mixing(part, features):
    first, second = F.gelu(part.proj_in(norm(part.norm, features))).chunk(2, 1)
    both = torch.stack([dynamic(part.conv1, first), dynamic(part.conv2, second)], 2).flatten(1, 2)
    return features + part.proj_out(F.gelu(both))


def plain(network, image):
    features = shallow = network.to_feat(255 * image)
    for block in network.blocks:
        features = mixing(block.ffn, fourier(block.attention, features))
    features = features + shallow
    for stage in network.upsampling:
        features = F.gelu(F.pixel_shuffle(F.conv2d(features, stage.weight, stage.bias), stage.factor))
    return network.tail(features) / 255 + F.interpolate(image, scale_factor=network.scale, mode="bilinear")


@pytest.mark.parametrize(
    ("scale", "shape"), [(4, (2, 3, 10, 12)), (3, (3, 3, 9, 7)), (2, (1, 1, 8, 5)), (1, (2, 3, 1, 2))]
)
@pytest.mark.parametrize("form", ["cpu", "cpu, an image at a time", "gpu"])
def test_results_and_every_gradient_equal_the_plain_formulas(scale, shape, form, monkeypatch):
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: form == "gpu")
    monkeypatch.setattr(srconvnet, "_THREAD_PIXELS", 1000 if form == "cpu" else 1)
    torch.manual_seed(scale)
    network = srconvnet.SRConvNet(scale, shape[1], width=16, blocks=2, heads=4, kernels=3)
    with torch.no_grad():  # as initialised, whole branches would be too faint to check
        for name, weight in network.named_parameters():
            weight.add_(torch.randn_like(weight) * (1 if "layer_scale" in name else 0.1))
        network.to_feat.weight /= 255
    image = torch.rand(shape)

    result, expected = network(image), plain(network, image)

    torch.testing.assert_close(result, expected)
    direction, weights = torch.randn_like(result), dict(network.named_parameters())
    ours, theirs = (torch.autograd.grad(made, list(weights.values()), direction) for made in (result, expected))
    for name, one, other in zip(weights, ours, theirs, strict=True):
        assert (one - other).norm() < 1e-3 * other.norm(), name
