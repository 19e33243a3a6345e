import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageCms

import pixmend
from pixmend.errors import PixmendError
from pixmend.media.exr import read_exr
from pixmend.media.radiance import RADIANCE
from pixmend.ops.colour import photograph, srgb_to_linear
from pixmend.ops.sphere import directions
from pixmend.tasks.hdr import TASK
from pixmend.tasks.hdr.predictors.preview import contact_sheet
from pixmend.tasks.hdr.scenes.cameras import at_test_exposure
from pixmend.tasks.hdr.scenes.procedural import panorama
from support import cli

SUNNY, ROOM = (photograph(at_test_exposure(panorama(seed, 128))) for seed in (0, 1))


@pytest.fixture(scope="module")
def mend():
    return pixmend.load("hdr")


def disc(size, row, col, degrees):
    rays = directions(size)
    return rays @ rays[row, col] > np.cos(np.radians(degrees))


def share_of_light(light, mask):
    weighted = light @ [0.2126, 0.7152, 0.0722] * np.sin(np.pi * (np.arange(len(light)) + 0.5) / len(light))[:, None]
    return weighted[mask].sum() / weighted.sum()


def test_the_model_is_under_a_megabyte():
    assert TASK.bundled("weights", ".safetensors")["hdr/gain"].stat().st_size < 1_000_000


@pytest.fixture(scope="module")
def scores(shared):
    return pixmend.evaluate("hdr", shared / "data/hdr/test")


def test_it_beats_the_trivial_methods_on_the_test_scenes(scores):
    assert scores.mean["pu21_psnr"] >= 31
    for row in scores.baselines.values():
        assert scores.mean["diffuse"] < row["diffuse"]
        assert scores.mean["glossy"] < row["glossy"]


def test_its_diffuse_error_meets_the_target(scores):
    assert scores.mean["diffuse"] <= 0.46


@pytest.mark.parametrize("pixels", [SUNNY, ROOM, ROOM[:90, :71]], ids=["sunny", "room", "flat"])
def test_unclipped_pixels_are_the_linearised_photo_and_none_is_darker(mend, pixels):
    light, linear = mend(pixels), srgb_to_linear(pixels / 255)

    unclipped = pixels.max(axis=2) < 230
    np.testing.assert_allclose(light[unclipped], linear[unclipped], rtol=1e-6)
    assert (light >= linear * (1 - 1e-6)).all()


WEAK_LAMPS = pytest.mark.xfail(reason="lamps whose glow reaches white come out at 1.3 to 1.4 times it", strict=True)


@pytest.mark.parametrize(
    "pixels",
    [SUNNY, pytest.param(ROOM, marks=WEAK_LAMPS), pytest.param(ROOM[:90, :71], marks=WEAK_LAMPS)],
    ids=["sunny", "room", "flat"],
)
def test_clipped_pixels_are_clearly_brighter_than_white(mend, pixels):
    assert mend(pixels)[pixels.min(axis=2) == 255].mean() > 1.5


@pytest.mark.parametrize(("turn", "scale"), [(1, 1), (37, 1), (150, 2.5)])
@pytest.mark.parametrize("pixels", [SUNNY, ROOM], ids=["sunny", "room"])
def test_rolling_the_photo_rolls_the_result(mend, pixels, turn, scale):
    straight, rolled = (mend(np.roll(pixels, shift, axis=1), scale=scale) for shift in (0, turn))

    # At other scales, bicubic rounding may move a pixel by one level.
    close = np.isclose(rolled, np.roll(straight, round(turn * scale), axis=1), rtol=0.01)
    assert close.mean() >= (1 if scale == 1 else 0.999)


def test_a_flat_picture_is_not_enlarged_across_its_edges(mend):
    pixels = np.zeros((20, 40, 3), np.uint8)
    pixels[:, :3] = 200

    assert mend(pixels, scale=4)[:, -1].min() > 0
    assert mend(pixels, scale=4, wrap=False)[:, -1].max() == 0
    assert mend(pixels[:, :30], scale=4)[:, -1].max() == 0


def test_a_clear_sky_gets_a_compact_sun_near_the_true_one(mend):
    truth = at_test_exposure(panorama(0, 512))

    light = mend(photograph(truth))

    ours, theirs = (np.unravel_index(each.sum(axis=2).argmax(), (512, 1024)) for each in (light, truth))
    assert disc((512, 1024), *theirs, degrees=5)[ours]
    assert share_of_light(light, disc((512, 1024), *ours, degrees=1)) > 0.3


def test_enlarging_keeps_the_amount_of_light(mend):
    assert mend(SUNNY, scale=3.3).shape == (422, 844, 3)
    assert mend(SUNNY, scale=3.3).mean() == pytest.approx(mend(SUNNY).mean(), rel=0.1)


def test_exposure_and_highlights_are_in_stops(mend):
    plain = mend(ROOM)

    np.testing.assert_allclose(mend(ROOM, exposure=-2), plain / 4, rtol=1e-6)
    np.testing.assert_allclose(mend(ROOM, highlights=1), np.where(plain > 1, 2 * plain - 1, plain), rtol=1e-6)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.95])
@pytest.mark.parametrize(("col", "scale"), [(90, 1), (0, 1), (90, 2)])
def test_the_sun_gets_its_share_of_the_light(mend, share, col, scale):
    pixels = np.full((128, 256, 3), 120, np.uint8)
    pixels[disc((128, 256), 30, col, degrees=2.5)] = 255

    light = mend(pixels, sun=share, scale=scale)

    sun = disc(light.shape[:2], 30 * scale, col * scale, degrees=4)
    assert share_of_light(light, sun) == pytest.approx(share, abs=0.005)
    assert light[-1, 0, 0] == pytest.approx(srgb_to_linear(np.array(120 / 255)))


def test_a_sun_needs_something_clipped(mend, caplog):
    assert mend(ROOM // 2, sun=0.8).max() < 0.25
    assert "nothing is clipped" in caplog.text


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 300), (300, 1), (5, 10, 2), (7, 9, 4)])
@pytest.mark.parametrize("value", [np.uint8(0), np.uint8(255), np.uint16(65535), np.float32(1.2)])
def test_any_picture_gives_finite_light(mend, shape, value, tmp_path):
    mend(np.full(shape, value), tmp_path / "a.hdr", sun=0.5, scale=1.5, preview=True, ldr=True)

    light = RADIANCE.read(tmp_path / "a.hdr").pixels
    assert light.shape[2] == 3
    assert np.isfinite(light).all() and light.min() >= min(float(value), 0.99)


def test_sixteen_bits_keep_their_precision_and_transparency_gives_no_light(mend):
    pixels = np.full((4, 6, 4), 30_001, np.uint16)
    pixels[..., 3] = [65535] * 3 + [0] * 3

    light = mend(pixels)

    np.testing.assert_allclose(light[:, :3], ((30_001 / 65535 + 0.055) / 1.055) ** 2.4, rtol=1e-6)
    assert not light[:, 3:].any()


def test_a_colour_profile_is_applied(mend, shared):
    path = next((shared / "data/formats/images").glob("*p3*"))
    picture = Image.open(path)
    profile = ImageCms.core.profile_frombytes(picture.info["icc_profile"])
    expected = np.asarray(
        ImageCms.profileToProfile(picture, ImageCms.ImageCmsProfile(profile), ImageCms.createProfile("sRGB"))
    )

    assert np.abs(photograph(mend(path)).astype(int) - expected).mean() < 0.6


def test_a_folder_gives_what_each_photo_gives_alone(mend, tmp_path):
    (tmp_path / "in").mkdir()
    for name, pixels in {"a": SUNNY, "b": ROOM}.items():
        Image.fromarray(pixels).save(tmp_path / f"in/{name}.png")

    outcome = cli("hdr", tmp_path / "in", "-o", tmp_path / "out", "--preview")

    assert outcome.code == 0, outcome.err
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"a.exr", "b.exr", "a.preview.png", "b.preview.png"}
    np.testing.assert_allclose(read_exr(tmp_path / "out/b.exr"), mend(ROOM), rtol=1e-3)


def test_a_cached_graph_needs_no_pytorch(mend):
    mend(ROOM)
    script = "import sys, numpy, pixmend; pixmend.load('hdr')(numpy.ones((8, 16, 3))); sys.exit('torch' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": 0.5}, "--scale"),
        ({"sun": 70}, "share"),
        ({"exposure": np.nan}, "--exposure"),
        ({"boost": 2}, "SR-iTMO"),
    ],
)
def test_bad_options_are_refused(mend, options, message):
    with pytest.raises(PixmendError, match=message):
        mend(ROOM, **options)


def test_the_preview_s_balls_are_lit_from_the_light_s_side():
    light = np.zeros((64, 128, 3), np.float32)
    light[24:40, 90:102] = 30  # a quarter turn to the right of the picture's centre

    balls = contact_sheet(light)[-256:].reshape(256, 6, 2, 128, 3).mean(axis=(0, 3, 4))

    assert (balls[:3, 1] > 1.2 * balls[:3, 0]).all()
    assert (balls[3:, 0] > 1.2 * balls[3:, 1]).all()
