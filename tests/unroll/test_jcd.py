"""JCD against the vectors of the published network."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torchvision.ops import deform_conv2d

import pixmend
from pixmend.api.training import open_recipe
from pixmend.contracts import Start
from pixmend.ops.warp import grid
from pixmend.tasks.unroll.networks import build
from pixmend.tasks.unroll.networks.layers import Fusion
from pixmend.tasks.unroll.networks.operations import correlate, deform
from pixmend.tasks.unroll.networks.published import recognise
from pixmend.tasks.unroll.networks.splat import splat
from support import photo, reference_weights


@pytest.fixture(scope="module")
def ops(shared):
    return {name: torch.tensor(array).float() for name, array in np.load(shared / "reference/jcd/ops.npz").items()}


@pytest.fixture(scope="module")
def case(shared):
    return dict(np.load(shared / "reference/jcd/case.npz"))


@pytest.fixture(scope="module")
def published(shared):
    return reference_weights(shared, "jcd")


@pytest.fixture(scope="module")
def network(published):
    architecture, weights = recognise(published)
    module = build(architecture)
    module.load_state_dict(weights)
    return module.eval()


@pytest.fixture(scope="module")
def batch(case):
    rgb = {"input": case["frames_bgr"][..., ::-1], "target": case["target_bgr"][..., ::-1]}
    pictures = {key: torch.tensor(pixels.copy()).movedim(-1, -3)[None] for key, pixels in rgb.items()}
    return {**pictures, "times": torch.tensor(case["time_map"])[None]}


def close(actual, expected, tolerance):
    np.testing.assert_allclose(actual.detach(), expected, rtol=0, atol=tolerance)


def randoms(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator).requires_grad_() for shape in shapes]


def assert_same_function(ours, theirs, inputs):
    close(ours, theirs.detach(), 1e-4)
    [push] = randoms(ours.shape)
    for mine, other in zip(*(torch.autograd.grad(out, inputs, push) for out in (ours, theirs)), strict=True):
        close(mine, other, 2e-4)


def test_correlation_matches_the_reference(ops):
    close(correlate(ops["corr_a"], ops["corr_b"]), ops["corr_out"], 1e-5)


@given(st.integers(1, 6), st.integers(1, 40))
def test_correlation_and_its_gradients_equal_shifted_products(height, width):
    first, second = randoms(*[(2, 3, height, width)] * 2)
    padded = F.pad(second, (4, 4, 4, 4))
    plain = [(first * padded[..., y : y + height, x : x + width]).mean(1) for y in range(9) for x in range(9)]

    assert_same_function(correlate(first, second), torch.stack(plain, 1), (first, second))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_splat_and_its_gradients_match_the_reference_whatever_the_strides(ops, layout):
    values, shift = (ops[name].clone().requires_grad_() for name in ("warp_src", "warp_flow"))

    moved = splat(values, shift)
    moved.backward(ops["warp_grad_out"].contiguous(memory_format=layout))

    close(moved, ops["warp_out"], 1e-5)
    close(values.grad, ops["warp_grad_src"], 1e-4)
    close(shift.grad, ops["warp_grad_flow_autograd"], 1e-4)


@given(st.integers(1, 6), st.integers(1, 9))
def test_splat_and_its_gradients_equal_a_matrix_of_all_pairs_of_pixels(height, width):
    values, shift = randoms((2, 3, height, width), (2, 2, height, width))
    own = torch.tensor(grid((height, width))).view(-1, 2)
    landing = (own + 2 * shift.flatten(2).mT)[:, :, None]
    reached = ((own >= (landing - 1.5).trunc()) & (own <= (landing + 2.5).trunc())).all(-1)
    weights = (-(own - landing).square().sum(-1)).exp() * reached
    plain = values.flatten(2) @ weights / (weights.sum(1, keepdim=True) + 1e-8)

    assert_same_function(splat(values, 2 * shift), plain.view_as(values), (values, shift))


def test_fusion_and_its_gradients_equal_gating_the_joined_streams():
    torch.manual_seed(0)
    layer, streams = Fusion(4, 2), randoms(*[(2, 4, 5, 7)] * 3)
    joined = torch.cat(streams, 1)
    merged = layer.condense(joined * layer.gate(joined.mean((2, 3))).sigmoid()[..., None, None]).relu()
    plain = deform(merged, layer.control(merged), layer.align).relu()

    assert_same_function(layer(*streams), plain, (*streams, *layer.parameters()))


@pytest.mark.parametrize("distance", [1e4, -1e30])
def test_pixels_thrown_far_away_leave_zeros(distance):
    assert not splat(torch.ones(1, 2, 3, 4), torch.full((1, 2, 3, 4), distance)).any()


def test_deformable_convolution_matches_the_reference(ops):
    layer = torch.nn.Conv2d(16, 16, 3)
    layer.load_state_dict({"weight": ops["deform_weight"], "bias": ops["deform_bias"]})

    close(deform(ops["deform_x"], ops["deform_raw"], layer), ops["deform_out"], 1e-5)


def test_deformable_gradients_equal_torchvisions():
    values, control = randoms((2, 4, 5, 7), (2, 54, 5, 7))
    layer = torch.nn.Conv2d(4, 4, 3)
    theirs = deform_conv2d(values, control[:, :36], layer.weight, layer.bias, padding=1, mask=control[:, 36:].sigmoid())

    assert_same_function(deform(values, control, layer), theirs, (values, control, *layer.parameters()))


@pytest.mark.parametrize("strip_pixels", [10**6, 170])
def test_the_network_matches_the_reference(network, case, batch, strip_pixels, monkeypatch):
    monkeypatch.setattr("pixmend.tasks.unroll.networks.operations._STRIP_PIXELS", strip_pixels)
    times = batch["times"].view(1, 1, 1, 40, 1).expand(2, 3, 1, 40, 56)
    frames = batch["input"] / 255
    with torch.no_grad():  # the other item of the batch must not leak into the first
        outputs = network.outputs(torch.cat([torch.cat([frames, 1 - frames]), times], 2))

    assert sum(weight.numel() for weight in network.parameters()) == 7_514_039
    for level in range(3):
        close(outputs.images[level][:1].flip(1), case[f"image{level}"], 1e-4)
        close(outputs.past[level][:1], case[f"shift_past{level}"], 1e-4)
        close(outputs.future[level][:1], case[f"shift_future{level}"], 1e-4)


def test_losses_match_the_reference_and_reach_every_weight(network, case, batch):
    names = {
        "l1": "L1",
        "mse": "MSE",
        "l1_sum": "MaskedL1",
        "charbonnier": "L1_Charbonnier_loss",
        "charbonnier_colour": "L1_Charbonnier_loss_color",
        "gradient": "L1GradientLoss",
        "variation": "Variation",
    }
    task, recipe = open_recipe({"task": "unroll", "losses": dict.fromkeys(names, 2)}, {})

    losses = task.training(recipe, Start(network, {"name": "jcd"})).losses(batch)

    for ours, theirs in names.items():
        assert losses[ours].item() == pytest.approx(2 * case[f"loss_{theirs}"], rel=1e-5), ours
    assert all(gradient.any() for gradient in torch.autograd.grad(losses["l1"], list(network.parameters())))


@pytest.mark.parametrize("prefix", ["module.", "module.model."])
def test_a_checkpoint_as_its_authors_saved_it_gives_the_reference_along_a_clip(published, case, tmp_path, prefix):
    weights = {prefix + name: tensor for name, tensor in published.items()}
    saved = {"epoch": 400, "model": "JCD", "state_dict": weights, "register_dict": {}, "optimizer": {}, "scheduler": {}}
    torch.save(saved, tmp_path / "model_best.pth.tar")
    frames = list(case["frames_bgr"][..., ::-1] / 255)
    mend = pixmend.load(tmp_path / "model_best.pth.tar")

    results = mend([frames[1], *frames])

    assert len(results) == 4
    np.testing.assert_allclose(results[2], case["image0"][0, ::-1].transpose(1, 2, 0).clip(0, 1), atol=1e-4)
    assert mend([photo(9, 1)]).shape == (1, 9, 1, 3)
