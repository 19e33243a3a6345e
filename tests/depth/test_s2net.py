"""S2Net against the published network's outputs, and in all its variants."""

import sys
import types
import zlib

import numpy as np
import pytest
import timm
import torch
import torchvision

import pixmend
from pixmend.errors import PixmendError
from pixmend.ops import healpix
from pixmend.tasks.depth import TASK
from pixmend.tasks.depth.losses import rmsle
from pixmend.tasks.depth.networks import encoders, swin
from pixmend.tasks.depth.networks.s2net import Position, S2Net
from support import reference_weights


@pytest.fixture(scope="module")
def case(shared):
    return np.load(shared / "reference/s2net_swin/case.npz")


@pytest.fixture(scope="module")
def resnet_weights(shared):
    return reference_weights(shared, "s2net_resnet")


@pytest.fixture
def small_swin(monkeypatch):
    monkeypatch.setitem(swin.SIZES, "swin_small_enough", (32, (2, 2, 2, 2)))
    return "swin_small_enough"


def crc(table):
    return zlib.crc32(np.ascontiguousarray(table, "<i4"))


def batch(rgb):
    return torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255


def test_healpix_tables_are_the_published_ones(case):
    np.testing.assert_array_equal(healpix.neighbours(4), case["neighbours_4"])
    assert [crc(healpix.neighbours(4 << level)) for level in range(6)] == case["crc_neighbours"].tolist()
    assert crc(healpix.nearest_taps(128, (512, 1024), quirks=True)) == case["crc_target_map_512"]
    assert crc(healpix.containing_pixels(128, (512, 1024))) == case["crc_output_map_512"]


@pytest.mark.parametrize("height", [64, 256, 512])
def test_the_published_trainers_zeroed_samples(case, height):
    for level, nside in enumerate((32, 16, 8, 4)):
        _, weights = healpix.bilinear_taps(nside, (height >> 2 + level, height >> 1 + level), quirks=True)

        np.testing.assert_array_equal(np.flatnonzero(weights.sum(axis=0) == 0), case[f"zeroed_{height}_{nside}"])


def test_without_quirks_sampling_is_centred_and_wraps():
    rows, cols = np.indices((64, 128)) + 0.5
    x = (np.sin(np.pi * rows / 64) * np.cos(2 * np.pi * cols / 128 - 1)).ravel()
    expected = healpix.unit_vectors(16) @ [np.cos(1), np.sin(1), 0]

    indices, weights = healpix.bilinear_taps(16, (64, 128), quirks=False)

    np.testing.assert_allclose((x[indices] * weights).sum(axis=0), expected, atol=1e-3)  # half a pixel is 0.025
    assert abs(np.mean((x[healpix.nearest_taps(16, (64, 128), quirks=False)] - expected) ** 2)) < 3e-4
    assert np.linalg.matrix_rank(Position(8, 4, quirks=False).vectors) == 3


@pytest.mark.parametrize("name", ["s2net_swin", "s2net_resnet"])
def test_equals_the_published_network(shared, name, resnet_weights):
    expected = np.load(shared / "reference" / name / "case.npz")
    architecture, weights = TASK.recognise(resnet_weights if "resnet" in name else reference_weights(shared, name))
    with torch.device("meta"):  # drawing 110 million numbers that are then replaced would take seconds
        network = TASK.build(architecture, weights)
    network.load_state_dict(weights, assign=True)
    network.eval()

    with torch.no_grad():
        small, large = (network.on_sphere(batch(expected[key]))[0] for key in ("rgb", "rgb_256"))

    np.testing.assert_allclose(small, expected["output"], atol=1e-4, rtol=0)
    np.testing.assert_allclose(large[::13], expected["output_256"], atol=1e-4, rtol=0)


def test_a_checkpoint_of_the_published_trainer_runs_and_starts_a_run(shared, resnet_weights, tmp_path, monkeypatch):
    from pixmend.api.models import open_model
    from pixmend.api.training import open_recipe
    from pixmend.contracts import Start

    expected, path = np.load(shared / "reference/s2net_resnet/case.npz"), tmp_path / "ckpt_epoch_3.pth"
    with monkeypatch.context() as patch:
        node = type("CfgNode", (dict,), {"__module__": "yacs.config"})
        patch.setitem(sys.modules, "yacs", types.ModuleType("yacs"))
        patch.setitem(sys.modules, "yacs.config", types.SimpleNamespace(CfgNode=node))
        rest = {"optimizer": {"state": {}}, "rel_error": np.array(0.1), "epoch": 3, "config": node(DATA=node(SIZE=1))}
        torch.save({"model": resnet_weights, **rest}, path)

    depth = pixmend.load(path)(expected["rgb"])
    model = open_model(path)
    training = TASK.training(open_recipe("depth/s2net", {})[1], Start(model.instantiate(TASK), model.architecture))

    np.testing.assert_allclose(depth, expected["output"][healpix.containing_pixels(128, (64, 128))], atol=1e-4)
    assert training.architecture["quirks"]
    assert training.architecture["encoder"] == "resnet50"


@pytest.mark.parametrize("decoder", ["fusion", "base"])
@pytest.mark.parametrize("encoder", ["swin_small_enough", "test_resnet", "test_efficientnet"])
def test_each_combination_learns_with_all_its_weights(small_swin, encoder, decoder):
    torch.manual_seed(0)
    network = S2Net(encoder, width=64, decoder=decoder, nside=8)
    pictures, truth = (
        torch.rand(2, 3, 64, 128),
        network.targets(torch.linspace(1, 6, 64)[:, None].expand(2, 1, 64, 128)),
    )
    optimiser, losses = torch.optim.Adam(network.parameters(), 1e-3), []

    for _ in range(3):
        optimiser.zero_grad()
        losses.append(rmsle(network.on_sphere(pictures), truth))
        losses[-1].backward()
        optimiser.step()

    assert truth.shape == (2, 12 * 32**2)
    assert losses[-1] < losses[0]
    assert [name for name, weight in network.named_parameters() if weight.grad is None or not weight.grad.any()] == []


def test_the_base_decoder_is_read_from_a_published_checkpoint(resnet_weights):
    weights = {key: t for key, t in resnet_weights.items() if "fusionBlock" not in key and "ffBlock4" not in key}
    for key in [key for key in weights if "ffBlock3.resConfUnit1" in key]:
        weights[key.replace("ffBlock3.resConfUnit1", "ffBlock4.resConfUnit")] = weights[key]

    architecture, ours = TASK.recognise(weights)

    assert architecture["decoder"] == "base"
    with torch.device("meta"):
        assert TASK.build(architecture, ours).state_dict().keys() == ours.keys()


def test_depth_below_zero_still_gets_a_gradient():
    network = S2Net("test_resnet", width=32, nside=8)
    bias = network.decoder.head[-1].bias
    torch.nn.init.constant_(bias, -5)

    result = network.on_sphere(torch.rand(2, 3, 64, 128))
    rmsle(result, torch.full_like(result, 2)).backward()

    assert bias.grad < 0


def torchvision_swin():
    return torchvision.models.SwinTransformer([4, 4], 32, [2, 2, 2, 2], [1, 2, 4, 8], [7, 7])


def timm_swin():
    return timm.models.SwinTransformer(embed_dim=32, depths=(2, 2, 2, 2), num_heads=(1, 2, 4, 8), img_size=448)


@pytest.mark.parametrize("make", [torchvision_swin, timm_swin])
def test_a_local_swin_file_gives_its_librarys_features(small_swin, make, tmp_path):
    theirs, picture = make().eval(), torch.rand(1, 3, 448, 448)  # a size at which all three agree on the shift
    for weight in theirs.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    torch.save(theirs.state_dict(), tmp_path / "swin.pth")

    ours = encoders.pyramid_encoder(small_swin, str(tmp_path / "swin.pth"), 0).eval()

    with torch.no_grad():
        expected = theirs.forward_features(picture) if make is timm_swin else theirs.norm(theirs.features(picture))
        torch.testing.assert_close(ours(picture)[-1].permute(0, 2, 3, 1), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["resnet18", "efficientnet_b0"])
def test_a_local_torchvision_file_gives_its_features(name, tmp_path):
    theirs, picture = torchvision.models.get_model(name), torch.rand(2, 3, 64, 64)
    torch.save(theirs.state_dict(), tmp_path / "encoder.pth")
    layers = list(theirs.children())[:-2] if name == "resnet18" else [*theirs.features[:-1], theirs.features[-1][0]]
    for module in theirs.modules():
        if isinstance(module, torchvision.ops.StochasticDepth):
            module.p = 0

    ours = encoders.pyramid_encoder(name, str(tmp_path / "encoder.pth"), 0)

    with torch.no_grad():  # in training mode, where batch statistics keep untrained features from vanishing
        maps = ours(picture)
        torch.testing.assert_close(maps[-1], torch.nn.Sequential(*layers)(picture), atol=1e-3, rtol=0)
    assert [x.shape[1:] for x in maps] == [(c, s, s) for c, s in zip(ours.channels, (16, 8, 4, 2), strict=True)]
    with pytest.raises(PixmendError, match=r"encoder\.pth does not fit"):
        encoders.pyramid_encoder("test_resnet", str(tmp_path / "encoder.pth"), 0)


def test_efficientnet_b5_has_the_published_channels():
    with torch.device("meta"):
        assert encoders.pyramid_encoder("tf_efficientnet_b5", False, 0).channels == [40, 64, 176, 2048]


@pytest.mark.parametrize("name", ["hf-hub:someone/something", "vgg16", "swin_huge"])
def test_other_encoders_are_refused(name):
    with pytest.raises(PixmendError, match=r"model\.encoder"):
        encoders.pyramid_encoder(name, False, 0)
