import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import pixmend
from pixmend.api.training import open_recipe
from pixmend.contracts import Draw
from pixmend.errors import PixmendError
from pixmend.media.frame import Frame
from pixmend.media.radiance import RADIANCE
from pixmend.metrics import radiance
from pixmend.ops.colour import photograph, srgb_to_linear
from pixmend.ops.sphere import row_areas
from pixmend.tasks.hdr.config import Camera
from pixmend.tasks.hdr.inputs.samples import highlight_sample
from pixmend.tasks.hdr.losses import gain_losses
from pixmend.tasks.hdr.scenes.cameras import at_test_exposure
from pixmend.tasks.hdr.scenes.procedural import panorama, write_panoramas

PLAIN = Camera(curve_chance=0, jpeg_chance=0).model_dump()
SRITMO = {"model": {"name": "sritmo", "width": 8, "hidden": 16, "blocks": 1}, "data.patch": 8}
SHORT = {"steps": 2, "batch_size": 2, "workers": 0, "holdout": 0}


def dataset(recipe, folder, overrides, validation=False):
    task, config = open_recipe(recipe, overrides)
    return task.training(config, None).dataset(folder, validation=validation)


def write_pairs(folder, seeds):
    for seed in seeds:
        light = at_test_exposure(panorama(seed, 32))
        for name in ("ldr", "calib_hdr"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        RADIANCE.write(Frame(light), folder / f"calib_hdr/{seed}.exr")
        Image.fromarray(photograph(light)).save(folder / f"ldr/{seed}.JPG")


@pytest.fixture(scope="module")
def panoramas(tmp_path_factory):
    return write_panoramas(tmp_path_factory.mktemp("panoramas"), range(4), height=64)


@given(position=st.integers(0, 10**6))
def test_a_crop_s_photo_is_its_clipped_light(panoramas, position):
    sample = dataset("hdr/sritmo", panoramas, SRITMO | {"data.camera": PLAIN}).sample(Draw(0, position))

    np.testing.assert_allclose(srgb_to_linear(sample["photo"]), sample["target"].clip(0, 1), atol=0.006)
    np.testing.assert_allclose(sample["corners"][..., 3].sum(axis=0), 1, atol=1e-6)
    assert 0.49 < sample["cell"][0] <= 2


@given(position=st.integers(0, 10**6))
def test_bright_pixels_are_true_until_they_clip(panoramas, position):
    keys = {"data.camera": PLAIN, "data.scale_chance": 0, "data.flat_chance": 0.3}
    keys |= {"data.sky_chance": 0.3, "data.lamp_chance": 0.3}

    sample = dataset("hdr/tiny", panoramas, keys).sample(Draw(0, position))

    np.testing.assert_allclose(sample["shown"], sample["target"].clip(0, 1), atol=0.006)
    assert all(np.isfinite(array).all() and array.dtype == np.float32 for array in sample.values())


def test_crops_cross_the_seam_at_many_exposures(tmp_path):
    light = np.full((16, 32, 3), 0.1, np.float32) * np.geomspace(1, 50, 16, dtype=np.float32)[:, None, None]
    light[:, 0, 0] = light[:, -1, 1] = 0
    RADIANCE.write(Frame(light), tmp_path / "a.exr")
    crops = dataset("hdr/sritmo", tmp_path, SRITMO | {"data.scale": [1, 1]})

    targets = [crops.sample(Draw(0, position))["target"] for position in range(60)]

    assert any((target[:, :2] == 0).any(axis=0).all() for target in targets)
    assert (
        len({float(target[target > 0].min()) for target in targets}) > 9
    )  # there are only nine top rows to start from


def test_the_rendering_loss_is_the_ball_error():
    light = at_test_exposure(panorama(0, 512))
    photo = photograph(light)
    sample = highlight_sample(photo, light, 4096, np.random.default_rng(0))
    batch = {key: torch.tensor(array)[None] for key, array in sample.items()}
    nothing = torch.zeros_like(batch["excess"])

    unaided = gain_losses(batch["shown"], nothing, nothing, batch)
    sun = batch["excess"] * torch.tensor(row_areas(64)[..., 0])
    perfect = gain_losses(batch["target"], sun, sun, batch)

    assert unaided["diffuse"] == pytest.approx(radiance.ball_error(light.clip(0, 1), light, 1), abs=0.01)
    assert perfect["pu21"] == 0
    assert perfect["diffuse"] < 1e-6  # float32 rounding of the areas


@pytest.mark.parametrize(
    "keys",
    [
        {"losses": {"ldr": 1, "l1": 1}, "optim.name": "sgd", "data.camera.tone": "published"},
        {"losses": {"ldr": 1, "logl1": 1}, "optim.schedule": {"kind": "multi_step", "milestones": [1]}},
    ],
)
def test_the_published_alternatives_train(panoramas, tmp_path, keys):
    run = pixmend.train("hdr/sritmo", panoramas, tmp_path, val=panoramas, overrides=SRITMO | SHORT | keys)

    assert np.isfinite(list(next(iter(run.scores.values())).values())).all()


@pytest.mark.parametrize(("recipe", "keys"), [("hdr/sritmo", SRITMO), ("hdr/tiny", {})])
def test_the_published_layout_trains_and_validates(tmp_path, recipe, keys):
    write_pairs(tmp_path / "data/train", range(3))
    write_pairs(tmp_path / "data/val", [7])
    data, keys = tmp_path / "data", keys | SHORT | {"protocol": "given"}

    run = pixmend.train(recipe, data, tmp_path / "run", val=data, overrides=keys)

    scores = pixmend.evaluate("hdr", data, run.model, protocol="given")
    assert list(scores.items) == ["7"]
    assert scores.mean["pu21_psnr"] == pytest.approx(run.scores["data"]["pu21_psnr"], rel=1e-3)


def test_every_bad_file_is_named_at_once(tmp_path):
    write_pairs(tmp_path, range(4))
    (tmp_path / "ldr/0.JPG").unlink()
    Image.new("RGB", (10, 5)).save(tmp_path / "ldr/1.JPG")
    RADIANCE.write(Frame(np.zeros((32, 64, 3), np.float32)), tmp_path / "calib_hdr/2.exr")

    with pytest.raises(PixmendError, match=r"(?s)0\.exr has no partner.*1\.JPG is 10x5.*2\.exr is all black"):
        dataset("hdr/sritmo", tmp_path, SRITMO)


def test_losses_of_the_other_network_are_refused(panoramas):
    with pytest.raises(PixmendError, match="gain network has no simse"):
        dataset("hdr/tiny", panoramas, {"losses.simse": 1})


@pytest.mark.parametrize(("recipe", "keys"), [("hdr/sritmo", SRITMO), ("hdr/tiny", {})])
def test_your_own_pairs_train_either_network(tmp_path, recipe, keys):
    lights = [at_test_exposure(panorama(seed, 16)) for seed in range(2)]
    pairs = [(photograph(light).transpose(2, 0, 1), light.transpose(2, 0, 1)) for light in lights]

    run = pixmend.train(recipe, pairs, tmp_path, val=pairs, overrides=keys | SHORT)

    assert next(iter(run.scores.values()))["loss"] > 0


def test_your_own_module_trains_and_runs(panoramas, tmp_path):
    module = torch.nn.Conv2d(3, 3, 3, padding=1)
    keys = SHORT | {"losses": {"l1": 1}, "data.patch": 8}

    run = pixmend.train("hdr/tiny", panoramas, tmp_path, network=module, overrides=keys)

    black = pixmend.load(run.model, network=module)(np.zeros((4, 8, 3), np.uint8), scale=2)
    np.testing.assert_allclose(black, np.broadcast_to(module.bias.detach().exp(), (8, 16, 3)), rtol=1e-5)
