import numpy as np
import OpenEXR
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixmend.errors import PixmendError
from pixmend.media.exr import read_exr, write_exr
from pixmend.media.frame import Frame
from pixmend.media.radiance import RADIANCE, scene_light
from pixmend.ops.light import REC709, to_rec709

ACES = (0.7347, 0.2653, 0, 1, 0.0001, -0.077, 0.32168, 0.33767)


@pytest.mark.parametrize(
    ("name", "size", "means", "tolerance"),
    [
        ("ColorCodedLevels", (512, 512), [0.49457] * 3 + [1], 1e-5),
        ("Garden", (493, 874), [0.33411], 1e-5),
        ("Rec709_YC", (406, 610), [0.365, 0.278, 0.115], 2e-3),
        ("t05", (260, 340), [0.00287, 0.00287, 0.74862], 1e-5),
        ("t08", (401, 501), [0.00448, 0.00549, 0.44204], 1e-5),
        ("Carrots", (400, 600), [0.15182, 0.13131, 0.06451, 0], 1e-5),
        ("BrightRingsNanInf", (800, 800), [27.58558] * 3, 1e-5),
    ],
)
def test_sample_files_read_as_their_sources_say(shared, name, size, means, tolerance):
    frame = RADIANCE.read(shared / f"data/formats/exr/{name}.exr")

    assert frame.size == size
    np.testing.assert_allclose(np.ma.masked_invalid(frame.pixels.astype(float)).mean((0, 1)), means, atol=tolerance)
    assert (~np.isfinite(frame.pixels)).sum() == (18 if "NanInf" in name else 0)
    light = scene_light(frame)
    assert light.shape == (*size, 3)
    assert np.isfinite(light).all() and light.min() >= 0 and light.mean() > 0.05


def test_the_first_part_lies_in_the_display_window(shared):
    path = shared / "data/formats/exr/multipart.exr"
    shown, data = read_exr(path), OpenEXR.File(str(path)).channels()["RGBA"].pixels

    assert shown.shape[:2] == (1556, 2048)
    np.testing.assert_allclose(data.mean((0, 1), dtype=float), [0.22373, 0.16382, 0.25739, 0.72889], atol=1e-5)
    np.testing.assert_array_equal(shown[224 : 224 + 862, 1176:], data[:, : 2048 - 1176])


def test_a_real_radiance_file_keeps_its_sun(shared):
    light = scene_light(RADIANCE.read(shared / "data/hdr/test/sunrise.hdr"))

    assert light.max() == 222_208
    assert light.mean(dtype=float) == pytest.approx(0.7815, abs=1e-4)


def test_a_flat_radiance_file_is_rgb_and_obeys_its_exposure(tmp_path):
    path = tmp_path / "a.hdr"
    path.write_bytes(b"#?RADIANCE\nEXPOSURE=2\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 2\n" + bytes([128, 64, 32, 131] * 2))

    np.testing.assert_array_equal(RADIANCE.read(path).pixels, [[[2, 1, 0.5]] * 2])


@pytest.mark.parametrize(("peak", "stored"), [(100, np.float16), (222_208, np.float32), (1e-7, np.float32)])
def test_exr_uses_half_floats_only_where_they_suffice(tmp_path, peak, stored):
    light = np.float32(peak) * np.random.default_rng(0).uniform(0.01, 1, (5, 9, 3)).astype(np.float32)

    RADIANCE.write(Frame(light), tmp_path / "é.EXR")

    pixels = OpenEXR.File(str(tmp_path / "é.EXR")).channels()["RGB"].pixels
    assert pixels.dtype == stored
    np.testing.assert_allclose(pixels, light, rtol=5e-4)


@given(st.integers(1, 6), st.integers(1, 40), st.integers(-20, 20))
def test_radiance_files_round_to_the_nearest_step(tmp_path_factory, height, width, stops):
    path = tmp_path_factory.getbasetemp() / "round.hdr"
    light = np.random.default_rng(width).random((height, width, 3), np.float32) * 2**stops
    light[0, 0] = 0

    RADIANCE.write(Frame(light), path)

    assert (np.abs(RADIANCE.read(path).pixels - light) <= light.max(axis=2, keepdims=True) / 250).all()


def test_other_primaries_become_rec709():
    # The first row of the Academy's matrix from AP0 to Rec.709, with Bradford adaptation.
    np.testing.assert_allclose(to_rec709(ACES)[0], [2.52169, -1.13413, -0.38756], atol=1e-3)
    np.testing.assert_allclose(to_rec709(REC709), np.eye(3), atol=1e-12)
    frame = Frame(np.array([[[2, 2, 2], [1, 0, 0]]], np.float32), tags={"chromaticities": ACES})
    np.testing.assert_allclose(scene_light(frame), [[[2, 2, 2], [2.52169, 0, 0]]], atol=1e-3)


def test_a_render_layer_is_found_among_other_passes(tmp_path):
    channels = {f"View.Combined.{name}": np.full((2, 3), i, np.float32) for i, name in enumerate("RGB")}
    OpenEXR.File({}, channels | {"A.Depth.Z": np.ones((2, 3), np.float32)}).write(str(tmp_path / "a.exr"))

    np.testing.assert_array_equal(read_exr(tmp_path / "a.exr")[0, 0], [0, 1, 2])


def test_a_lone_channel_keeps_its_values(tmp_path):
    depth = np.array([[1.0001, np.inf, np.nan]], np.float32)

    write_exr(tmp_path / "a.exr", depth)

    np.testing.assert_array_equal(OpenEXR.File(str(tmp_path / "a.exr")).channels()["Y"].pixels, depth)
    np.testing.assert_array_equal(read_exr(tmp_path / "a.exr")[..., 0], depth)


@pytest.mark.parametrize("suffix", RADIANCE.suffixes)
@pytest.mark.parametrize(("kept", "cause"), [(0, "empty"), (0.5, "truncated"), (0.99, "truncated")])
def test_short_files_are_named(tmp_path, suffix, kept, cause):
    path = tmp_path / f"short{suffix}"
    RADIANCE.write(Frame(np.random.default_rng(0).random((40, 40, 3), np.float32)), path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])

    with pytest.raises(PixmendError, match=f"short{suffix}.*{cause}"):
        RADIANCE.read(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"hello", "neither"),
        (b"#?RADIANCE\n\n-Y 90000 +X 90000\n", "limit"),
        (b"#?RADIANCE\n\n+X 1 +Y 1\n1234", "turned"),
    ],
)
def test_other_files_are_refused_by_their_header(tmp_path, content, cause):
    (tmp_path / "a.hdr").write_bytes(content)

    with pytest.raises(PixmendError, match=cause):
        RADIANCE.read(tmp_path / "a.hdr")
