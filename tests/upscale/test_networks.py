import copy

import numpy as np
import pytest
import spandrel
import torch
from safetensors.torch import load_file
from spandrel.architectures.Compact import Compact
from spandrel.architectures.ESRGAN import ESRGAN
from spandrel.architectures.SPAN import SPAN
from spandrel.architectures.SwinIR import SwinIR
from torch import nn
from torch.nn import functional as F

import pixmend
from pixmend.api.models import open_model
from pixmend.losses.pixel import pixel_losses
from pixmend.ops.resize import matlab_bicubic
from pixmend.tasks.upscale import TASK
from pixmend.tasks.upscale.networks import build, our_architecture, srconvnet, strips
from support import photo, reference_weights


@pytest.fixture(scope="module")
def case(shared):
    return np.load(shared / "reference/srconvnet_x4/case.npz")


def authors_checkpoint(shared, path, scale=4):
    weights = reference_weights(shared, "srconvnet_x4")
    if scale != 4:
        weights = {name: tensor for name, tensor in weights.items() if not name.startswith("upsampling.3")}
    if scale == 3:  # the reference's values depend on a tensor's name and shape alone
        import json
        import zlib

        entries = json.loads((shared / "reference/srconvnet_x4/manifest.json").read_text())["tensors"]
        for name in ("upsampling.0.weight", "upsampling.0.bias"):
            noise = np.random.RandomState(zlib.crc32(name.encode())).standard_normal((576, *weights[name].shape[1:]))
            weights[name] = torch.tensor(entries[name]["mean"] + entries[name]["std"] * noise).float()
    optimiser = torch.optim.Adam([torch.zeros(1, requires_grad=True)])
    content = {
        "epoch": 3,
        "model_state_dict": {f"module.{name}": tensor for name, tensor in weights.items()},
        "optimizer_state_dict": optimiser.state_dict(),
        "scheduler_state_dict": torch.optim.lr_scheduler.MultiStepLR(optimiser, [500]).state_dict(),
        "stat_dict": {"Set5": {"psnrs": [np.float64(30.1)], "best_psnr": {"value": 30.1, "epoch": 3}}},
    }
    torch.save(content, path)
    return path


def in_255(network, pixels):
    with torch.no_grad():
        return 255 * network(torch.tensor(pixels) / 255)


def test_srconvnet_matches_the_reference_batch_and_its_losses(shared, case, tmp_path):
    network = open_model(authors_checkpoint(shared, tmp_path / "model_x4_3.pt")).instantiate(TASK).eval()

    result = in_255(network, case["lr"])

    np.testing.assert_allclose(result, case["sr"], atol=1e-3, rtol=0)
    losses = pixel_losses({"l1": 1, "smooth_l1": 1}, result, torch.tensor(case["hr"]))
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(
        {name: float(case[name]) for name in losses}, abs=1e-4
    )


@pytest.mark.parametrize(
    ("scale", "key", "parameters"), [(2, "sr_odd_x2", 990_851), (3, "sr_odd_x3", 1_011_651), (4, "sr_odd", 1_007_491)]
)
def test_srconvnet_matches_the_reference_at_each_scale(shared, case, tmp_path, monkeypatch, scale, key, parameters):
    monkeypatch.setattr(strips, "_STRIP_PIXELS", 70)  # so that this small picture has several
    monkeypatch.setattr(srconvnet, "_UPSAMPLER_SIDE", 6)
    path = authors_checkpoint(shared, tmp_path / "model.pt", scale)
    network = open_model(path).instantiate(TASK).eval()
    small = case["lr"][:1, :, :14, :17]

    np.testing.assert_allclose(in_255(network, small), case[key], atol=1e-3, rtol=0)
    assert sum(weight.numel() for weight in network.parameters()) == parameters
    picture = pixmend.load(path)(small[0].transpose(1, 2, 0))
    np.testing.assert_allclose(picture.transpose(2, 0, 1), case[key][0].clip(0, 255), atol=0.501, rtol=0)


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_fast_network_starts_as_bicubic(scale):
    network = build(our_architecture("spanf-residual", scale, 3, 8, 1), {})
    small = photo(12, 17)

    result = in_255(network, small.transpose(2, 0, 1)[None])[0].permute(1, 2, 0)

    expected = matlab_bicubic(small.astype(float), (12 * scale, 17 * scale))
    inner = np.s_[2 * scale : -2 * scale, 2 * scale : -2 * scale]
    np.testing.assert_allclose(result[inner], expected[inner], atol=1e-3)


def test_merged_span_kernels_give_spandrels_gradients():
    torch.manual_seed(0)
    theirs = SPAN(num_in_ch=3, num_out_ch=3, feature_channels=8, upscale=2).double().train()
    ours = TASK.build({"name": "spandrel"}, theirs.state_dict()).double().train()
    image = torch.rand(2, 3, 9, 11, dtype=torch.double)

    for network in (theirs, ours):
        network(image).square().mean().backward()

    gradients = {name: weight.grad for name, weight in theirs.named_parameters() if weight.grad is not None}
    trainable = {name: weight.grad for name, weight in ours.model.named_parameters() if weight.requires_grad}
    torch.testing.assert_close(trainable, gradients)


COMMUNITY = {
    "compact": lambda: Compact(num_feat=8, num_conv=2, upscale=2),
    "grey": lambda: Compact(num_in_ch=1, num_out_ch=1, num_feat=8, num_conv=2, upscale=3),
    "span": lambda: SPAN(num_in_ch=3, num_out_ch=3, feature_channels=8, upscale=4, norm=False),
    "esrgan": lambda: ESRGAN(num_filters=8, num_blocks=1, scale=2),
    "swinir": lambda: SwinIR(
        img_size=16, embed_dim=12, depths=[2], num_heads=[2], window_size=8, upscale=2, upsampler="pixelshuffledirect"
    ),
}


@pytest.mark.parametrize("family", COMMUNITY)
def test_community_checkpoints_run_fine_tune_and_reload(family, photos, tmp_path):
    torch.manual_seed(0)
    torch.save({"params_ema": COMMUNITY[family]().state_dict()}, path := tmp_path / "model.pth")
    theirs = spandrel.ModelLoader().load_from_file(path).eval()
    small = photo(21, 19).astype(np.float32) / 255

    if family != "grey":
        expected = theirs(torch.tensor(small).permute(2, 0, 1)[None])[0].permute(1, 2, 0)
        np.testing.assert_allclose(pixmend.load(path)(small), expected, atol=1e-4)
    run = pixmend.train("upscale/tiny", photos, tmp_path / "run", init=path, val=photos, steps=6, batch_size=2)

    assert pixmend.load(run.model)(small).shape == (21 * theirs.scale, 19 * theirs.scale, 3)
    tuned = {name.removeprefix("model."): tensor for name, tensor in load_file(run.model).items()}
    assert spandrel.ModelLoader().load_from_state_dict(tuned).architecture.id == theirs.architecture.id
    assert run.scores["photos"]["psnr"] != pixmend.evaluate("upscale", photos, path).mean["psnr"]


class Own(nn.Module):
    """Works at half size inside, so it needs even sides."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.PixelUnshuffle(2), nn.Conv2d(12, 48, 3, padding=1), nn.PixelShuffle(4))

    def forward(self, image):
        return F.interpolate(image, scale_factor=2) + 0.1 * self.body(image)


def test_your_own_module_and_data_set_train_score_and_reload(tmp_path):
    sharp = [torch.tensor(photo(32, 32, seed)).permute(2, 0, 1) / 255 for seed in range(8)]
    pairs = [(F.avg_pool2d(picture, 2), picture) for picture in sharp]
    torch.manual_seed(0)
    module = Own()
    before = pixmend.evaluate("upscale", pairs, copy.deepcopy(module))

    run = pixmend.train("upscale/tiny", pairs, tmp_path, network=module, steps=40)

    assert pixmend.evaluate("upscale", pairs, module).mean["psnr"] > before.mean["psnr"] + 1
    reloaded = pixmend.load(run.model, network=Own())(photo(7, 9))
    np.testing.assert_array_equal(reloaded, pixmend.load(module, task="upscale")(photo(7, 9)))
    with pytest.raises(pixmend.PixmendError, match="network=YourModule"):
        pixmend.load(run.model)


class Centred(nn.Module):
    def forward(self, image):
        return image - image.mean() + 0.5


def test_a_module_is_measured():
    chain = nn.Sequential(nn.Conv2d(1, 4, 5, padding=2), nn.Conv2d(4, 9, 3, padding=1), nn.PixelShuffle(3))

    assert TASK.describe(chain) == {"name": "custom", "scale": 3, "colors": 1, "halo": 3, "multiple": 1}
    assert TASK.describe(Own())["multiple"] == 2
    assert TASK.describe(Centred())["halo"] is None
    with pytest.raises(pixmend.PixmendError, match=r"returned \(1, 5, 64, 64\)"):
        TASK.describe(nn.Conv2d(3, 5, 1))


@pytest.mark.parametrize("kind", ["spanf", "spanf-residual", "span", "own"])
def test_tiles_equal_the_whole_frame(kind, tmp_path):
    from pixmend.modelfile.native import write_model

    torch.manual_seed(0)
    if kind == "own":
        mend = pixmend.load(network := Own(), task="upscale")
    elif kind == "span":
        torch.save((network := COMMUNITY["span"]().eval()).state_dict(), tmp_path / "model.pth")
        mend = pixmend.load(tmp_path / "model.pth")
    else:
        network = build(architecture := our_architecture(kind, 2, 3, 8, 2), {})
        for weight in network.parameters():  # large enough for the farthest pixel to matter
            nn.init.normal_(weight, std=0.15)
        write_model(tmp_path / "model.safetensors", "upscale", architecture, network.state_dict(), {})
        mend = pixmend.load(tmp_path / "model.safetensors")
    picture = np.random.default_rng(0).random((400, 602, 3), np.float32)

    with torch.no_grad():
        whole = network(torch.tensor(picture).permute(2, 0, 1)[None])[0].permute(1, 2, 0).clamp(0, 1)

    assert ((whole > 0) & (whole < 1)).float().mean() > 0.2
    np.testing.assert_allclose(mend(picture), whole, atol=2e-5)


@pytest.mark.parametrize("name", ["spanf", "spanf-residual", "srconvnet"])
def test_an_x2_model_starts_an_x4_run(name, photos, tmp_path):
    keys = {"model.name": name, "steps": 1, "batch_size": 1}
    first = pixmend.train("upscale/tiny", photos, tmp_path / "x2", overrides=keys | {"model.scale": 2})

    second = pixmend.train("upscale/tiny", photos, tmp_path / "x4", init=first.model, seed=1, overrides=keys)

    assert pixmend.load(second.model)(photo(5, 6)).shape == (20, 24, 3)
    before, after = load_file(first.model), load_file(second.model)
    for key in (key for key in before if key.startswith("blocks.")):
        torch.testing.assert_close(after[key], before[key], atol=2.1e-3, rtol=0)  # one Adam step


def test_a_luma_model_sharpens_luma_and_keeps_colour(photos, tmp_path):
    run = pixmend.train("upscale/tiny", photos, tmp_path / "run", overrides={"model.colors": 1, "model.scale": 2})

    scores = pixmend.evaluate("upscale", photos, run.model)

    assert load_file(run.model)["head.weight"].shape[1] == 1
    assert scores.mean["psnr"] > scores.baselines["bicubic"]["psnr"] + 0.3
    flat = np.full((20, 20, 3), (200, 40, 90), np.uint8)
    np.testing.assert_allclose(pixmend.load(run.model)(flat)[20, 20], (200, 40, 90), atol=3)
