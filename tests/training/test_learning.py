"""What a step does to the weights, against plain PyTorch, timm and published vectors."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.optim import lr_scheduler as theirs

import pixmend
from contract.cases.toys import Gan
from pixmend import PixmendError
from pixmend.config.recipe import Optim, Schedule
from pixmend.training.optimisers import Average, make_optimiser
from pixmend.training.schedules import rate_share
from support import assert_same_weights
from training import rig

ONE = rig.pairs(1)


def new_network():
    torch.manual_seed(3)
    return rig.Brighten().build({}, {})


def by_hand(make, steps=4, clip=None, after_step=lambda network, step: None):
    """A textbook loop on the one sample."""
    network = new_network()
    optimiser = make(network)
    batch = {key: torch.tensor(array[None]) for key, array in zip(("input", "target"), ONE[0], strict=True)}
    for step in range(steps):
        optimiser.zero_grad()
        sum(rig.Brighten().losses(network, batch).values()).backward()
        if clip:
            assert nn.utils.clip_grad_norm_(network.parameters(), clip) > clip
        optimiser.step()
        after_step(network, step)
    return network.state_dict()


def by_pixmend(out, optim, **keys):
    run = rig.train(out, ONE, val=(), network=new_network(), steps=4, batch_size=1, optim=optim, **keys)
    return load_file(run.model)


def decaying(network):
    """Weights decay, and biases do not."""
    weights, biases = ([p for p in network.parameters() if p.ndim == rank] for rank in (4, 1))
    return [{"params": weights, "weight_decay": 0.3}, {"params": biases, "weight_decay": 0}]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("nesterov", [False, True])
def test_muon_matches_timms_on_every_kind_of_shape(nesterov, dtype, monkeypatch):
    from timm.optim import muon

    monkeypatch.setattr("pixmend.training.optimisers.has_bf16", lambda _: dtype == torch.bfloat16)
    monkeypatch.setattr(muon, "zeropower_via_newtonschulz", partial(muon.zeropower_via_newtonschulz, dtype=dtype))
    torch.manual_seed(0)
    shapes = [(8, 6, 3, 3), (8, 6, 3, 3), (20, 5), (5, 20), (8, 1, 3, 3), (3, 8, 1, 1), (4, 513), (4, 512), (7,), ()]
    ours = nn.ParameterList(torch.randn(shape) for shape in shapes)
    expected = copy.deepcopy(ours)
    optimiser = make_optimiser(ours, Optim(name="muon", momentum=0.8, nesterov=nesterov, weight_decay=0.3))
    groups = [{"params": [weight], "weight_decay": 0.3 * (weight.ndim > 1)} for weight in expected]
    timms = muon.Muon(groups, 0.02, momentum=0.8, nesterov=nesterov, betas=(0.9, 0.999), eps=1e-8)

    for _ in range(3):
        for one, other in zip(ours, expected, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        optimiser.step(0.02)
        timms.step()

    torch.testing.assert_close(list(ours), list(expected))


@pytest.mark.parametrize("name", ["adam", "sgd"])
def test_the_state_of_pytorchs_own_optimiser_can_be_continued(name):
    """Earlier checkpoints hold it. Its memory order need not be ours."""
    torch.manual_seed(0)
    expected = nn.Conv2d(3, 4, 3, bias=False)
    settings = {"momentum": 0.9} if name == "sgd" else {}
    theirs = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}[name](expected.parameters(), 0.1, **settings)
    pictures = torch.randn(2, 1, 3, 5, 5)
    expected(pictures[0]).square().mean().backward()
    theirs.step()
    theirs.zero_grad()
    network = copy.deepcopy(expected).to(memory_format=torch.channels_last)
    ours = make_optimiser(network, Optim(name=name))

    ours.load_state_dict(theirs.state_dict())

    for layer in (network, expected):
        layer(pictures[1]).square().mean().backward()
    ours.step(0.1)
    theirs.step()
    torch.testing.assert_close(network.weight, expected.weight)


@pytest.mark.parametrize(
    ("name", "kind", "settings"),
    [
        ("adam", torch.optim.Adam, {"betas": (0.5, 0.9), "eps": 1e-3}),
        ("adamw", torch.optim.AdamW, {"betas": (0.5, 0.9), "eps": 1e-3}),
        ("sgd", torch.optim.SGD, {"momentum": 0.7, "nesterov": True}),
    ],
)
def test_optimisers_match_a_textbook_loop(tmp_path, name, kind, settings):
    ours = by_pixmend(tmp_path, {"name": name, "lr": 0.02, "weight_decay": 0.3, **settings})

    torch.testing.assert_close(ours, by_hand(lambda network: kind(decaying(network), lr=0.02, **settings)))


def test_lamb_matches_the_published_vectors(shared):
    case = np.load(shared / "reference/srconvnet_x4/case.npz")
    weights = nn.ParameterList(map(torch.tensor, case["lamb_start"]))
    optimiser = make_optimiser(weights, Optim(name="lamb", lr=0.01))

    for gradients in case["lamb_grads"]:
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = torch.tensor(gradient)
        optimiser.step(0.01)

    np.testing.assert_allclose(torch.stack(list(weights)).detach(), case["lamb_end"], atol=1e-6, rtol=0)


def test_lamb_matches_timm_below_the_cap(tmp_path):
    from timm.optim import Lamb

    ours = by_pixmend(tmp_path, {"name": "lamb", "lr": 0.02, "weight_decay": 0.3})

    plain = {"bias_correction": False, "max_grad_norm": None, "always_adapt": True, "eps": 1e-8}
    torch.testing.assert_close(ours, by_hand(lambda network: Lamb(decaying(network), 0.02, **plain)))


def test_groups_have_their_own_rate_and_decay_and_the_first_match_wins(tmp_path):
    groups = [{"match": "0.bias", "lr_scale": 0}, {"match": "0.*", "lr_scale": 0.1, "weight_decay": 2}]

    ours = by_pixmend(tmp_path, {"name": "adamw", "lr": 0.02, "weight_decay": 0.3, "groups": groups})

    def make(network):
        settings = [(network[0].weight, 0.002, 2), (network[2].weight, 0.02, 0.3), (network[2].bias, 0.02, 0)]
        return torch.optim.AdamW([{"params": [p], "lr": lr, "weight_decay": decay} for p, lr, decay in settings])

    torch.testing.assert_close(ours, by_hand(make))


def test_a_group_that_matches_nothing_is_an_error(tmp_path):
    with pytest.raises(PixmendError, match=r"encoder\.\* matches no parameter"):
        by_pixmend(tmp_path, {"groups": [{"match": "encoder.*"}]})


def test_clipping_matches_pytorchs(tmp_path):
    ours = by_pixmend(tmp_path, {"name": "sgd", "lr": 1, "clip": 0.01})

    torch.testing.assert_close(ours, by_hand(lambda net: torch.optim.SGD(net.parameters(), 1, 0.9), clip=0.01))
    assert all(row["grad_norm"] > 0.1 for row in rig.rows(tmp_path, "loss"))  # logged before clipping


def test_the_saved_model_is_the_moving_average(tmp_path):
    average = copy.deepcopy(new_network().state_dict())

    def follow(network, step):
        decay = [1 / 10, 2 / 11, 0.2, 0.2][step]
        average.update({name: decay * average[name] + (1 - decay) * now for name, now in network.state_dict().items()})

    raw = by_hand(lambda network: torch.optim.Adam(network.parameters(), 0.02), after_step=follow)

    torch.testing.assert_close(by_pixmend(tmp_path, {"lr": 0.02}, ema=0.2), average)
    torch.testing.assert_close(dict(rig.checkpoint(tmp_path, 4)["networks"])["0.0.weight"], raw["0.weight"])


def test_the_average_leaves_constants_alone_and_moves_a_tied_weight_once():
    layer = nn.Linear(1, 1, bias=False)
    layer.register_buffer("mask", torch.tensor(-torch.inf), persistent=False)
    nn.init.zeros_(layer.weight)
    average = Average(nn.Sequential(layer, layer), 0.5)
    nn.init.ones_(layer.weight)

    average.update(step=100)

    assert (average.network[0].weight.item(), average.network[0].mask.item()) == (0.5, -torch.inf)


def test_accumulation_equals_one_large_batch(tmp_path):
    keys = {"optim.name": "sgd", "optim.clip": 0.5}  # Adam would hide a wrong scale
    whole, parts = (rig.train(tmp_path / str(n), keys=keys, accumulate=n) for n in (1, 4))

    torch.testing.assert_close(load_file(parts.model), load_file(whole.model), atol=1e-7, rtol=1e-5)
    for key in ("loss", "grad_norm"):
        expected = [row[key] for row in rig.rows(whole.folder, key)]
        assert [row[key] for row in rig.rows(parts.folder, key)] == pytest.approx(expected, rel=1e-5)


def test_a_batch_that_does_not_divide_is_refused(tmp_path):
    with pytest.raises(PixmendError, match="Use a multiple of 3"):
        rig.train(tmp_path / "run", accumulate=3)
    assert not (tmp_path / "run").exists()


def test_the_rate_follows_the_schedule_and_scales_with_the_batch(tmp_path):
    optim = {"name": "sgd", "lr": 0.4, "momentum": 0, "schedule": {"kind": "linear"}}

    ours = by_pixmend(tmp_path, optim, lr_batch_size=2)

    rates = [0.2, 0.15, 0.1, 0.05]
    assert [row["lr"] for row in rig.rows(tmp_path, "lr")] == pytest.approx(rates)
    made = []

    def make(network):
        made.append(torch.optim.SGD(network.parameters(), rates[0]))
        return made[0]

    expected = by_hand(make, after_step=lambda _, step: made[0].param_groups[0].update(lr=rates[(step + 1) % 4]))
    torch.testing.assert_close(ours, expected)


def curve(make, count):
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=1)
    scheduler, rates = make(optimiser), []
    for _ in range(count):
        rates.append(optimiser.param_groups[0]["lr"])
        optimiser.step()
        scheduler.step()
    return rates


@pytest.mark.parametrize("warmup", [0, 10])
@pytest.mark.parametrize(
    ("settings", "make"),
    [
        ({}, lambda o, warmup: theirs.ConstantLR(o, 1)),
        ({"kind": "multi_step", "milestones": [20, 35]}, lambda o, w: theirs.MultiStepLR(o, [20 - w, 35 - w], 0.5)),
        ({"kind": "step", "every": 7, "gamma": 0.3}, lambda o, w: theirs.StepLR(o, 7, 0.3)),
        ({"kind": "exponential", "every": 4}, lambda o, w: theirs.ExponentialLR(o, 0.5**0.25)),
        ({"kind": "linear", "floor": 0.1}, lambda o, w: theirs.LinearLR(o, 1, 0.1, 60 - w)),
        ({"kind": "cosine", "floor": 0.1}, lambda o, w: theirs.CosineAnnealingLR(o, 60 - w, 0.1)),
        ({"kind": "restarts", "every": 7}, lambda o, w: theirs.CosineAnnealingWarmRestarts(o, 7)),
        (
            {"kind": "restarts", "every": 5, "growth": 2, "floor": 0.1},
            lambda o, w: theirs.CosineAnnealingWarmRestarts(o, 5, 2, 0.1),
        ),
    ],
)
def test_schedules_match_pytorchs(settings, make, warmup):
    schedule = Schedule(warmup=warmup, warmup_from=0.2, **settings)

    # Our rise starts one step in, so that a rise from zero wastes no step.
    rise = curve(lambda o: theirs.LinearLR(o, 0.2, 1, warmup), warmup + 1)[1:]
    expected = rise + curve(lambda o: make(o, warmup), 60 - warmup)
    assert [rate_share(schedule, step, 60) for step in range(60)] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("precision", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.half), ("fp32", torch.float)]
)
def test_autocast_lowers_the_layers_but_not_the_batch_or_the_weights(tmp_path, precision, dtype):
    network, seen = new_network(), set()
    network[0].register_forward_hook(lambda layer, given, made: seen.add((layer.training, given[0].dtype, made.dtype)))

    run = rig.train(tmp_path, network=network, precision=precision, steps=30, validate_every=30, checkpoint_every=30)

    assert seen == {(True, torch.float, dtype), (False, torch.float, torch.float)}
    assert {tensor.dtype for tensor in load_file(run.model).values()} == {torch.float}
    logged = rig.rows(tmp_path, "loss")
    assert logged[-1]["loss"] < logged[0]["loss"] / 3
    assert all(row["grad_norm"] < 10 for row in logged if row["grad_norm"])  # without fp16's loss scale


@pytest.mark.parametrize(
    ("precision", "name"),
    [("fp32", "sgd"), ("fp32", "lamb"), ("fp32", "muon"), ("bf16", "adamw"), ("bf16", "muon"), ("fp16", "adam")],
)
def test_resuming_is_exact(tmp_path, precision, name):
    # Bright targets overflow fp16 at first, so its loss scale is part of what must be restored.
    data, keys = rig.pairs(gain=20), {"optim.name": name, "precision": precision, "ema": 0.5, "accumulate": 2}
    whole = rig.train(tmp_path / "whole", data, rig.Brighten("stateful"), keys=keys, steps=12)

    for steps in (3, 7, 12):
        pieces = rig.train(tmp_path / "pieces", data, rig.Brighten("stateful"), val=None, keys=keys, steps=steps)

    assert_same_weights(pieces.model, whole.model)
    skipped = rig.checkpoint(whole.folder, 12)["skipped"]
    assert 0 < skipped < 10 if precision == "fp16" else skipped == 0


def test_an_own_module_may_view_its_input(tmp_path, photos):
    class Viewing(nn.Conv2d):
        def forward(self, image):
            return nn.functional.pixel_shuffle(super().forward(image.view(-1).view(image.shape)), 4)

    run = pixmend.train("upscale/tiny", photos, tmp_path / "run", network=Viewing(3, 48, 1), steps=1)

    assert np.isfinite(run.scores["held-out"]["loss"])


def test_validation_leaves_no_mark_on_training(tmp_path, photos):
    often, never = (
        rig.train(tmp_path / name, photos, Gan(), val=val, ema=0.5, steps=3, validate_every=1)
        for name, val in (("often", photos), ("never", ()))
    )

    assert_same_weights(often.model, never.model)
    assert {"phase1/loss/real", "phase1/lr", "loss/adversarial"} <= rig.rows(often.folder, "loss")[0].keys()
