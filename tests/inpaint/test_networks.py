import numpy as np
import pytest
import torch
from torch.nn import functional as F

from pixmend.modelfile.renaming import renamed
from pixmend.ops.tensor_warp import warp
from pixmend.ops.warp import grid
from pixmend.tasks.inpaint import losses
from pixmend.tasks.inpaint.networks import build
from pixmend.tasks.inpaint.networks.critic import Critic
from pixmend.tasks.inpaint.networks.fgt import Fgt, normalise_flow
from pixmend.tasks.inpaint.networks.layers import Conv
from pixmend.tasks.inpaint.networks.published import recognise
from pixmend.tasks.inpaint.networks.transformer import Unpatch
from support import reference_weights


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def case(shared, name):
    with np.load(shared / "reference" / name / "case.npz") as arrays:
        return {key: torch.from_numpy(arrays[key]).float() for key in arrays}


def published(shared, name):
    architecture, weights = recognise(reference_weights(shared, name))
    network = build(architecture)
    network.load_state_dict(weights)
    return network.eval()


def record(network, names):
    seen = {}
    for theirs, ours in names.items():
        network.get_submodule(ours).register_forward_hook(lambda _, __, out, key=theirs: seen.update({key: out}))
    return seen


def assert_near(actual, expected, tolerance):
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)


def assert_same_function(ours, theirs, inputs):
    push = torch.randn_like(ours)
    torch.testing.assert_close(*((out, *torch.autograd.grad(out, inputs, push)) for out in (ours, theirs)))


def parameters(network):
    return sum(weight.numel() for weight in network.parameters())


def test_the_generator_and_its_losses_match_the_reference(shared):
    network, given = published(shared, "fgt"), case(shared, "fgt")
    maps = record(network, {"frame_endoder": "frame_encoder", "flow_encoder": "flow_encoder"})
    tokens = record(
        network, {"first_t_transformer": "temporal.0", "first_s_transformer": "spatial.0", "transformer": "spatial.3"}
    )
    frames, holes = given["frames"] / 127.5 - 1, given["masks"]

    [output] = network(frames[None], holes[None], given["flows"][None])

    assert parameters(network) == 39_312_451
    for name, value in maps.items():
        assert_near(value[:, ::8, ::2, ::2], given[name], 2e-4)
    for name, value in tokens.items():
        assert_near(value[0].flatten(1, 2)[:, :, ::16], given[name], 2e-4)
    assert_near(output, given["output"], 1e-4)
    assert_near(losses.masked_l1(output, frames, holes), given["loss_hole"], 1e-5)
    assert_near(losses.masked_l1(output, frames, 1 - holes), given["loss_valid"], 1e-5)


def test_the_critic_and_the_hinge_losses_match_the_reference(shared):
    critic, given = Critic().eval(), case(shared, "fgt_discriminator")
    names = {**{rf"^conv\.{2 * i}\.": f"{i}." for i in range(6)}, "weight_orig": "weight", "weight_": ""}
    critic.load_state_dict(renamed(reference_weights(shared, "fgt_discriminator"), names))
    real, fake = (given[name][None] / 127.5 - 1 for name in ("real", "fake"))
    layers = record(critic, {f"conv.{2 * i + 1}": str(i) for i in range(5)})

    fake_scores, real_scores = critic(fake), critic(real)

    assert parameters(critic) == 4_461_728
    for name, value in layers.items():
        assert_near(value[:, ::4, :, ::2, ::2], given[name], 1e-4)
    assert_near(real_scores, given["output_real"], 1e-4)
    assert_near(fake_scores, given["output_fake"], 1e-4)
    assert_near(losses.critic_hinge(real_scores, fake_scores), given["loss_discriminator"], 1e-4)
    assert_near(losses.generator_hinge(fake_scores), given["loss_generator"], 1e-4)
    assert_near(critic.train()(real), given["output_real_train"], 1e-4)


@pytest.mark.parametrize(("name", "count"), [("lafc", 3_084_235), ("lafc/single", 2_882_875)])
def test_the_flow_networks_match_the_reference(shared, name, count):
    network, given = published(shared, name), case(shared, name)
    layers = record(network, {"middle": "middle", "decoder2": "decode_half"})
    flows, holes = (given[key].reshape(1, -1, network.flows, 64, 96).transpose(1, 2) for key in ("diffused", "masks"))

    flow = network(flows, holes)

    assert parameters(network) == count
    for layer, value in layers.items():
        assert_near(value[:, ::8, ::2, ::2], given[layer], 2e-4)
    assert_near(flow, given["output"], 2e-4)
    assert_near(network.edges(flow).sigmoid(), given["edge"], 2e-4)


def test_the_flow_losses_match_the_reference_given_its_three_slips(shared, monkeypatch):
    given = case(shared, "lafc")
    flow, truth, hole = given["loss_prediction"], given["flows"][:, :, 1], given["masks"][:, :, 1]
    composite, frames = torch.lerp(truth, flow, hole), (given["frame"] / 255, given["next_frame"] / 255)
    # The authors weigh blue by 0.110, warp up to half a pixel off, and take probabilities and targets for logits.
    monkeypatch.setattr(losses, "_GREY", [255 * weight for weight in (0.299, 0.587, 0.110)])
    points, sides = torch.tensor(grid(hole.shape[2:])).permute(2, 0, 1), torch.tensor(hole.shape[:1:-1]).view(2, 1, 1)
    astray = [(points + exact) * sides / (sides - 1) - 0.5 - points for exact in (composite, truth)]
    edges = given["edge_target"]
    balance = (edges - edges.mean((1, 2, 3), keepdim=True)).abs()
    outside = 5 * F.binary_cross_entropy_with_logits(edges, edges, balance * (1 - hole))

    ours = {
        "hole": losses.masked_l1(flow, truth, hole),
        "valid": losses.masked_l1(flow, truth, 1 - hole),
        "smooth1": losses.smoothness(composite, hole, 1),
        "smooth2": losses.smoothness(composite, hole, 2),
        "census": losses.census(*astray, hole, *frames),
        "edge": losses.edge_loss(given["edge"], edges, hole) + outside,
    }

    for name, value in ours.items():
        assert_near(value, given[f"loss_{name}"], 1e-5)


def test_the_warp_is_exact_and_perfect_edges_cost_nothing():
    image = torch.arange(35.0).reshape(1, 1, 5, 7)
    flow = torch.tensor([2.0, 1.0]).view(1, 2, 1, 1).expand(1, 2, 5, 7)
    edges = (image % 4 == 0).float()

    assert_near(warp(image, flow)[..., :-1, :-2], image[..., 1:, 2:], 1e-4)
    assert losses.edge_loss(40 * edges - 20, edges, (image > 9).float()) < 1e-6


@pytest.mark.parametrize("size", [(1, 1), (4, 7)])
@torch.enable_grad()
def test_a_doubling_convolution_and_its_gradients_equal_repeating_pixels_first(size):
    torch.manual_seed(0)
    layer, maps = Conv(3, 5, up=True).double(), torch.randn(2, 3, *size).double().requires_grad_()

    plain = F.leaky_relu(F.conv2d(F.interpolate(maps, scale_factor=2), layer.weight, layer.bias, padding=1), 0.2)

    assert_same_function(layer(maps), plain, (maps, *layer.parameters()))


@pytest.mark.parametrize("size", [(6, 7), (8, 1)])
@torch.enable_grad()
def test_painting_tokens_and_its_gradients_equal_folding_their_patches(size):
    torch.manual_seed(0)
    layer = Unpatch(4, 2, average=True).double()
    tokens = torch.randn(1, 2, *(-(-side // 3) for side in size), 4).double().requires_grad_()

    patches = layer(tokens[0]).flatten(1, 2).mT
    total, count = (F.fold(values, size, 7, stride=3, padding=3) for values in (patches, torch.ones_like(patches)))

    assert_same_function(layer.paint(tokens, size), total / count, (tokens, *layer.parameters()))


def test_an_empty_hole_costs_nothing():
    assert losses.masked_l1(torch.ones(1, 3, 4, 4), torch.zeros(1, 3, 4, 4), torch.zeros(1, 1, 4, 4)) == 0


def test_flow_keeps_its_direction_unless_the_published_weights_need_it_turned():
    leftward = torch.tensor([[[-8.0, -2.0]], [[0.0, 0.0]]])
    nearly_still = torch.tensor([[[-8.0, 1e-7]], [[0.0, 0.01]]])

    assert normalise_flow(leftward, signed=False).tolist() == [[[-1, -0.25]], [[0, 0]]]
    assert normalise_flow(leftward, signed=True).tolist() == [[[4, 1]], [[0, 0]]]
    assert normalise_flow(nearly_still, signed=True).abs().max() == 1


@pytest.mark.parametrize("size", [(4, 4), (16, 20), (24, 100)])
def test_decoding_some_frames_equals_decoding_all(size):
    torch.manual_seed(0)
    network = Fgt(width=8, hidden=16, blocks=2, feed=2).eval()
    frames, holes, flows = (torch.rand(2, 3, channels, *size) for channels in (3, 1, 2))

    some = network.decode(network.encode(frames, holes.round(), flows), count=2)

    assert_near(some, network(frames, holes.round(), flows)[:, :2], 1e-5)
