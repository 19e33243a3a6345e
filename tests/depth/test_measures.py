"""Losses, metrics and protocols."""

import json

import numpy as np
import pytest
import torch

import pixmend
from pixmend.api.rooms import write_rooms
from pixmend.contracts import Example
from pixmend.media.clip import ArrayClip
from pixmend.media.frame import Frame
from pixmend.tasks.depth import TASK, metrics
from pixmend.tasks.depth.losses import LOSSES
from support import cli

PLAIN = ["mae", "abs_rel", "sq_rel", "rmse", "rmsle", "log10", "delta1", "delta2", "delta3"]


@pytest.fixture(scope="module")
def case(shared):
    return np.load(shared / "reference/s2net_swin/case.npz")


def score(protocol, result, truth, **options):
    example = Example(
        "room", ArrayClip([np.zeros((*truth.shape, 3), np.uint8)]), ArrayClip([truth[..., None]]), options
    )
    return [item.scores for item in TASK.protocol(protocol).score(example, [Frame(result[..., None])])]


@pytest.mark.parametrize("name", ["rmsle", "berhu"])
def test_losses_equal_the_published_ones(case, name):
    truth = np.where((case["gt"] > 0) & (case["gt"] <= 10), case["gt"], 0)

    loss = LOSSES[name](torch.tensor(case["pred"]), torch.tensor(truth))

    assert loss.item() == pytest.approx(case[f"loss_{name}"], abs=1e-5)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("known", [0, 0.5, 1])
def test_holes_and_perfect_results_give_finite_gradients(name, known):
    torch.manual_seed(0)
    truth = (1 + torch.rand(2, 1, 16, 32)) * (torch.rand(2, 1, 16, 32) < known)
    result = torch.where(truth > 0, truth, torch.randn_like(truth)).requires_grad_()

    loss = LOSSES[name](result, truth)
    loss.backward()

    assert loss.item() == pytest.approx(0, abs=1e-6)
    assert result.grad.isfinite().all()
    assert not result.grad[truth == 0].any()


def test_our_losses_forgive_scale():
    truth = 1 + torch.rand(2, 1, 16, 32)
    bent = truth * torch.exp(0.01 * torch.arange(32))

    assert LOSSES["log"](truth * np.e, truth).item() == pytest.approx(0.2, abs=1e-5)
    assert LOSSES["slope"](truth * np.e, truth).item() == pytest.approx(0, abs=1e-6)
    assert LOSSES["slope"](bent, truth).item() == pytest.approx(0.01 * (1 + 2 + 4 + 8) / 8, abs=1e-6)


@pytest.mark.parametrize(
    ("protocol", "key", "names"),
    [("plain", "metrics", PLAIN), ("median", "metrics_median", PLAIN), ("weighted", "metrics_weighted", PLAIN[1:5])],
)
def test_metrics_equal_the_published_ones(case, protocol, key, names):
    for result, truth, expected in zip(case["pred"], case["gt"], case[key], strict=True):
        [scores] = score(protocol, result[0], truth[0])

        np.testing.assert_allclose([scores[name] for name in names], expected[: len(names)], atol=1e-5)


def test_vertices_give_the_area_weighted_accuracies(case):
    for result, truth, expected in zip(case["pred"], case["gt"], case["metrics_weighted"], strict=True):
        [scores] = score("weighted", result[0], truth[0])

        np.testing.assert_allclose([scores[name] for name in ("delta_1.1", *PLAIN[6:])], expected[4:], atol=0.01)


def test_a_wrong_polar_cap_costs_its_share_of_the_sphere():
    truth = np.full((120, 240), 2, np.float32)
    result = np.where(
        np.arange(120)[:, None] < 40, 2 * truth, truth
    )  # above 30°: a third of the rows, a quarter of the area

    [plain], [weighted] = score("plain", result, truth), score("weighted", result, truth)

    assert metrics.icosphere().shape == (40_962, 3)
    assert (plain["abs_rel"], plain["delta1"]) == pytest.approx((1 / 3, 2 / 3))
    assert (weighted["abs_rel"], weighted["delta1"]) == pytest.approx((1 / 4, 3 / 4), abs=0.005)


def test_max_depth_limits_truth_and_result():
    truth = np.repeat(np.float32([[4], [9]]), 4, axis=1)

    assert score("plain", truth * 5, truth, max_depth=8)[0]["mae"] == 4
    assert score("median", truth, truth, max_depth=3) == []


def test_eval_sets_the_blind_guess_beside_the_built_in_model(tmp_path):
    rooms = write_rooms(tmp_path, 4, seed=7)

    outcome = cli("eval", "depth", "--data", rooms, "--protocol", "median", "--json")

    scores = json.loads(outcome.out)
    assert scores["protocol"] == "median"
    assert scores["mean"]["abs_rel"] < scores["baselines"]["blind guess"]["abs_rel"] / 2


def test_the_built_in_model_on_real_rooms(shared):
    scores = pixmend.evaluate("depth", shared / "data/depth/pairs", protocol="median")

    assert scores.baselines["blind guess"]["abs_rel"] == pytest.approx(0.245, abs=0.003)
    assert scores.mean["abs_rel"] <= 0.10
    assert scores.mean["delta1"] >= 0.92
