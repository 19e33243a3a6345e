"""The fast forms of S2Net's layers, against plain ones, in their results and their gradients."""

import pytest
import torch
from torch.nn import functional as F

from pixmend.ops import healpix
from pixmend.ops.constants import constant
from pixmend.ops.linear import linear
from pixmend.ops.sphere import row_areas
from pixmend.tasks.depth.networks import swin
from pixmend.tasks.depth.networks.layers import SphereConv
from pixmend.tasks.depth.networks.s2net import S2Net
from training.steps import host_traffic


def with_gradients(result, *inputs):
    pull = torch.randn(result.shape, dtype=result.dtype, generator=torch.Generator().manual_seed(1))
    return result, *torch.autograd.grad(result, inputs, pull)


def test_a_large_product_is_a_linear_layer():
    torch.manual_seed(0)
    x, weight, bias = (torch.randn(shape, requires_grad=True) for shape in ((3, 96, 701), (130, 96), (130,)))

    ours, plain = (with_gradients(form(x.mT, weight, bias), x, weight, bias) for form in (linear, F.linear))

    torch.testing.assert_close(ours, plain, atol=1e-3, rtol=0)


@pytest.mark.parametrize("children", [1, 4])
def test_a_sphere_convolution_weighs_each_pixel_s_neighbours(children):
    torch.manual_seed(0)
    layer = SphereConv(5, 3, nside=4, doubling=children == 4).double()
    x = torch.randn(2, 192 // children, 5, dtype=torch.double, requires_grad=True)
    neighbours = F.pad(x.repeat_interleave(children, dim=1), (0, 0, 0, 1))[:, healpix.neighbours(4)]
    plain = torch.einsum("bpki,oik->bpo", neighbours, layer.weight) + layer.bias

    torch.testing.assert_close(*(with_gradients(result, x, *layer.parameters()) for result in (layer(x), plain)))
    with torch.no_grad():
        torch.testing.assert_close(layer(x), plain)


@pytest.mark.parametrize(("batch", "drop_path"), [(6, 0.5), (1, 0.999)], ids=["some", "all"])
def test_skipping_dropped_branches_equals_zeroing_them(batch, drop_path, monkeypatch):
    torch.manual_seed(0)
    block = swin._Block(64, shift=3, drop_path=drop_path).double()
    x = torch.randn(batch, 9, 16, 64, dtype=torch.double, requires_grad=True)

    def step():
        torch.manual_seed(0)
        return with_gradients(block(x), x, *block.parameters())

    skipping = step()
    monkeypatch.setattr(swin, "eager_on_cpu", lambda _: False)  # timm's DropPath and PyTorch's attention

    torch.testing.assert_close(skipping, step())


def test_a_constant_made_for_inference_serves_training_and_the_compiler():
    def weighted(x):
        return x * constant(row_areas, 3, device=x.device).flatten()

    x = torch.ones(3, requires_grad=True)
    with torch.inference_mode():
        weighted(x)

    torch.compile(weighted, fullgraph=True, backend="eager")(x).sum().backward()

    assert x.grad.tolist() == pytest.approx([0.75, 1.5, 0.75])


def test_a_step_of_swin_under_autocast_never_waits_for_the_host(monkeypatch):
    monkeypatch.setitem(swin.SIZES, "swin_least", (32, (2, 2, 0, 0)))
    monkeypatch.setattr(swin, "eager_on_cpu", lambda _: False)  # as on a GPU
    torch.manual_seed(0)
    network, pictures = S2Net("swin_least", width=32, nside=8, drop_path=0.5), torch.rand(2, 3, 64, 128)
    torch.manual_seed(1)
    exact = network.on_sphere(pictures).detach()
    network.to(memory_format=torch.channels_last)
    torch.manual_seed(1)

    with host_traffic() as found:
        with torch.autocast("cpu", torch.bfloat16):
            rough = network.on_sphere(pictures.contiguous(memory_format=torch.channels_last))
        rough.mean().backward()

    assert found == []
    torch.testing.assert_close(rough, exact, rtol=0.02, atol=0)
