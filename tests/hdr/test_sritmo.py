import numpy as np
import pytest
import torch
from PIL import Image

import pixmend
from pixmend.contracts import Footprint
from pixmend.inference.network import LoadedNetwork
from pixmend.inference.runner import run
from pixmend.media.clip import ArrayClip
from pixmend.media.exr import read_exr
from pixmend.ops.colour import linearise
from pixmend.tasks.hdr import TASK
from pixmend.tasks.hdr.inputs import queries
from pixmend.tasks.hdr.losses import log_losses
from pixmend.tasks.hdr.networks import build
from pixmend.tasks.hdr.options import HdrOptions
from pixmend.tasks.hdr.scenes.cameras import published_calibration, published_tone
from support import cli, photo, reference_weights

SMALL = {"name": "sritmo", "width": 8, "hidden": 16, "blocks": 1}


@pytest.fixture(scope="module")
def case(shared):
    return dict(np.load(shared / "reference/sritmo/case.npz"))


@pytest.fixture(scope="module")
def published(shared):
    architecture, weights = TASK.recognise(reference_weights(shared, "sritmo"))
    network = build(architecture)
    network.load_state_dict(weights)
    return network.requires_grad_(False)


def ask(network, pixels, out_size):
    """(H, W, 6) from the network's own methods, for the whole picture at once."""
    size = pixels.shape[:2]
    rows, cols = np.indices(out_size).reshape(2, -1)
    asked = (
        queries.cell(size, out_size),
        queries.corners_in_whole(rows, cols, size, out_size),
        queries.angles(rows, cols, out_size, True),
    )
    with torch.no_grad():
        features = torch.nn.functional.pad(network(torch.tensor(pixels).permute(2, 0, 1)[None] / 255), (1, 1, 1, 1))
        return network.both(features, *(torch.tensor(array)[None] for array in asked)).numpy().reshape(*out_size, 6)


def small_result(pixels, tile=None, published=False, **options):
    torch.manual_seed(0)
    module, clip = build(SMALL), ArrayClip([pixels])
    network = LoadedNetwork(SMALL | {"published": published}, lambda: module, "cpu")
    predictor = TASK.predictor(network, HdrOptions(**options), clip)
    if tile:
        predictor.footprint = Footprint(tile=tile, halo=predictor.footprint.halo, wrap=predictor.footprint.wrap)
    [result] = run(predictor, clip)
    return result


def test_the_encoder_and_the_size_are_the_published_ones(published, case):
    features = published(torch.tensor(case["input_rgb_u8"]).permute(2, 0, 1)[None] / 255)

    np.testing.assert_allclose(features, case["features"], atol=1e-4)
    assert sum(weight.numel() for weight in published.parameters()) == 1_700_166


@pytest.mark.parametrize("scale", ["x4", "x2p5", "x1"])
def test_both_outputs_are_the_published_ones(published, case, scale):
    ours = ask(published, case["input_rgb_u8"], case[f"ldr_{scale}"].shape[:2])

    # At x1 the published weights of the last row and column are decided by rounding.
    kept = np.s_[:-1, :-1] if scale == "x1" else np.s_[:]
    np.testing.assert_allclose(ours[..., 2::-1][kept], case[f"log_hdr_{scale}"][kept], atol=1e-4)
    np.testing.assert_allclose(2 * ours[..., :2:-1][kept] - 1, case[f"ldr_{scale}"][kept], atol=1e-4)


def test_the_losses_are_the_published_ones(published, case):
    training = TASK.training(TASK.recipe_type()(task="hdr", losses={"ldr": 1, "simse": 1}, model=SMALL), None)
    training.network = published
    rows, cols = np.indices((48, 80)).reshape(2, -1)
    batch = {
        "input": case["input_rgb_u8"].transpose(2, 0, 1),
        "cell": queries.cell((12, 20), (48, 80)),
        "corners": queries.corners_in_whole(rows, cols, (12, 20), (48, 80)),
        "angles": queries.angles(rows, cols, (48, 80), True),
        "photo": (case["target_ldr"][..., ::-1].reshape(-1, 3) + 1) / 2,
        "target": np.exp(case["target_log_hdr"][..., ::-1].reshape(-1, 3)) - 1e-6,
    }

    losses = training.losses({key: torch.tensor(array)[None] for key, array in batch.items()})

    assert losses["ldr"] == pytest.approx(case["loss_ldr_l1"], rel=1e-4)
    assert losses["simse"] == pytest.approx(case["loss_simse"], rel=1e-4)


def test_the_pair_preparation_is_the_published_one(case):
    toned = published_tone(case["pair_hdr_rgb"])

    np.testing.assert_allclose(toned, case["pair_ldr_rgb"], atol=1e-4)
    np.testing.assert_allclose(
        published_calibration(case["pair_hdr_rgb"], toned), case["pair_calibrated_rgb"], rtol=1e-4
    )


def test_a_multi_gpu_checkpoint_runs_as_its_authors_ran_it(shared, case, tmp_path):
    weights = {f"module.{name}": tensor for name, tensor in reference_weights(shared, "sritmo").items()}
    torch.save({"net": weights, "optim": {"state": {}}, "epoch": 95}, model := tmp_path / "sritmo.pth")
    Image.fromarray(case["input_rgb_u8"]).save(tmp_path / "in.png")

    outcome = cli("hdr", tmp_path / "in.png", "-o", tmp_path / "out.exr", "--model", model, "--scale", 4, "--ldr")
    mend = pixmend.load(model)

    assert outcome.code == 0, outcome.err
    np.testing.assert_allclose(read_exr(tmp_path / "out.exr")[..., ::-1], case["boosted_hdr_x4"], rtol=1e-3)
    ldr = np.asarray(Image.open(tmp_path / "out.ldr.png"))[..., ::-1]
    np.testing.assert_allclose(ldr, (127.5 * (case["ldr_x4"] + 1)).clip(0, 255), atol=0.52)
    np.testing.assert_allclose(mend(case["input_rgb_u8"], scale=4)[..., ::-1], case["boosted_hdr_x4"], rtol=1e-4)
    plain, logs = mend(case["input_rgb_u8"], scale=2.5, boost=0, balance=1), case["log_hdr_x2p5"]
    np.testing.assert_allclose(np.log(plain[..., ::-1]), logs - logs.mean() - 1, atol=1e-4)


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize("scale", [1, 1.7, 3])
def test_tiles_change_nothing(scale, published):
    whole, tiled = (small_result(photo(30, 60), tile, published, scale=scale, ldr=True) for tile in (None, 13))

    np.testing.assert_allclose(tiled.pixels, whole.pixels, rtol=1e-5)
    np.testing.assert_allclose(tiled.extras["ldr"], whole.extras["ldr"].astype(int), atol=1)


def test_our_own_weights_have_no_seam_and_keep_the_exposure():
    pixels = photo(20, 40)

    straight, rolled = (small_result(np.roll(pixels, turn, axis=1), scale=2).pixels for turn in (0, 7))

    np.testing.assert_allclose(rolled, np.roll(straight, 14, axis=1), rtol=1e-5)
    midtones = ((pixels > 25) & (pixels < 230)).all(axis=2)
    ratios = straight.reshape(20, 2, 40, 2, 3).mean((1, 3)).sum(2)[midtones] / linearise(pixels).sum(2)[midtones]
    assert np.median(ratios) == pytest.approx(1, abs=0.01)


def test_the_bilinear_start_is_bilinear():
    network, pixels = build(SMALL), photo(9, 11)
    network.start_as_interpolation()

    expected = torch.nn.functional.interpolate(
        torch.tensor(pixels).permute(2, 0, 1)[None] / 255, (23, 27), mode="bilinear"
    )

    np.testing.assert_allclose(ask(network, pixels, (23, 27))[..., 3:], expected[0].permute(1, 2, 0), atol=1e-5)


def test_each_sample_is_forgiven_its_own_exposure():
    truth = torch.rand(2, 50, 3, generator=torch.Generator().manual_seed(0)).double() + 0.1
    gains = torch.tensor([1.0, -3.0]).view(2, 1, 1)

    losses = log_losses(truth.log() + gains, truth)

    mu_law = [torch.log(1 + 5000 * light) / np.log(5001) for light in (truth * gains.exp(), truth)]
    expected = {"simse": 0, "anchor": 5, "l1": 2, "logl1": float((mu_law[0] - mu_law[1]).abs().mean())}
    assert {name: float(loss) for name, loss in losses.items()} == pytest.approx(expected, abs=1e-4)


def plain_queries(network, features, cell, corners, angles):
    """As the paper has it: both perceptrons whole, on each corner's 3x3 neighbourhood."""
    patches = torch.nn.functional.unfold(features, 3).mT
    index, offsets, weights = corners.split([1, 2, 1], dim=-1)
    around = torch.stack([rows[at[..., 0].long()] for rows, at in zip(patches, index, strict=True)])
    inputs = torch.cat([around, offsets, cell[:, None, None].expand_as(offsets)], dim=-1)
    hidden, bgr = ((part(inputs) * weights).sum(1) for part in (network.srmapper.layers[:2], network.srmapper.layers))
    log_light = network.hdrmapper.layers(torch.cat([hidden, angles], dim=-1))
    return torch.cat([log_light.flip(-1), (bgr.flip(-1) + 1) / 2], dim=-1)


def test_the_rearranged_perceptrons_have_the_plain_ones_gradients():
    torch.manual_seed(0)
    network, (rows, cols) = build(SMALL), np.indices((11, 17)).reshape(2, -1)
    corners = queries.corners_in_whole(rows, cols, (4, 6), (11, 17))
    features, pull = torch.randn(2, 8, 6, 8, requires_grad=True), torch.randn(2, 187, 6)
    asked = features, torch.rand(2, 2), torch.tensor(np.stack([corners, corners[:, ::-1]])), torch.randn(2, 187, 2)
    inputs = [features, *network.srmapper.parameters(), *network.hdrmapper.parameters()]

    ours, plain = (
        (result, *torch.autograd.grad(result, inputs, pull))
        for result in (network.both(*asked), plain_queries(network, *asked))
    )

    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=1e-4)
