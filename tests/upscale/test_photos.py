"""Photos come back intact. Results are read by Pillow and OpenCV, not by our own reader."""

import io
import json
import re

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

import pixmend
from pixmend.media.frame import Frame
from pixmend.media.photo import PHOTO
from support import cli, photo

pillow_heif.register_heif_opener()
ARTIST, DATE_TIME, ORIENTATION = 315, 306, 274


@pytest.fixture(scope="module")
def everyday(shared, tmp_path_factory):
    """The folder of everyday files, upscaled at once."""
    source, output = shared / "data/formats/images", tmp_path_factory.mktemp("everyday") / "big"
    files = json.loads((shared / "data/formats/expected.json").read_text())["files"]
    cases = {name.removeprefix("images/"): case for name, case in files.items() if name.startswith("images/")}
    return source, output, cases, cli("upscale", source, "-o", output, "--scale", 2)


def stored(path):
    """(H, W, C) in 0..1 as stored, and the bits of a sample."""
    if path.suffix in (".png", ".tif") and (deep := cv2.imdecode(np.fromfile(path, np.uint8), -1)).itemsize == 2:
        return np.atleast_3d(deep)[..., ::-1] / 65535, 16
    return np.atleast_3d(Image.open(path)) / 255, 8


def displayed(path):
    pixels, _ = stored(path)
    if profile := Image.open(path).info.get("icc_profile"):
        pixels = (
            np.asarray(ImageCms.profileToProfile(Image.open(path), io.BytesIO(profile), ImageCms.createProfile("sRGB")))
            / 255
        )
    if pixels.shape[2] in (2, 4):
        pixels = 1 + (pixels[..., :-1] - 1) * pixels[..., -1:]
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3))


@pytest.mark.xdist_group("everyday")
class TestEverydayFiles:
    def test_broken_files_are_listed_and_leave_nothing(self, everyday):
        _, output, cases, outcome = everyday

        assert outcome.code == 1
        assert {path.name for path in output.iterdir()} == {name for name in cases if "error" not in cases[name]}
        for name in (name for name in cases if "error" in cases[name]):
            assert f"{name} is {cases[name]['error']}" in outcome.err

    def test_size_depth_channels_and_colours(self, everyday):
        _, output, cases, _ = everyday

        for name, case in cases.items():
            if "error" in case:
                continue
            pixels, bits = stored(output / name)
            assert pixels.shape == (2 * case["height"], 2 * case["width"], case["channels"]), name
            assert bits == max(case["bit_depth"], 8), name
            assert Image.open(output / name).getexif().get(ORIENTATION, 1) == 1, name
            shown, colours = displayed(output / name), case.get("also_accept", case)
            close = {"atol": colours["tolerance"], "rtol": 0, "err_msg": name}
            np.testing.assert_allclose(shown.mean((0, 1)), colours["mean_rgb"], **close)
            if colours["quadrant_rgb"]:
                halves = np.split(shown, [2 * (case["height"] // 2)])
                quadrants = [q.mean((0, 1)) for half in halves for q in np.split(half, [case["width"] // 2 * 2], 1)]
                np.testing.assert_allclose(quadrants, colours["quadrant_rgb"], **close)
            if "mean_alpha" in case:
                assert pixels[..., -1].mean() == pytest.approx(case["mean_alpha"], abs=case["tolerance"]), name

    def test_exif_and_profiles_are_carried(self, everyday):
        source, output, cases, _ = everyday

        for name, case in cases.items():
            if "exif_orientation" in case:
                before, after = (Image.open(folder / name).getexif() for folder in (source, output))
                assert (after[ARTIST], after[DATE_TIME]) == (before[ARTIST], before[DATE_TIME]), name
            if "icc" in case:
                assert Image.open(output / name).info["icc_profile"] == Image.open(source / name).info["icc_profile"]

    def test_hidden_green_leaves_no_fringe(self, everyday):
        pixels, _ = stored(everyday[1] / "rgba.png")

        visible = pixels[pixels[..., 3] > 0]
        assert (visible[:, 1] - visible[:, [0, 2]].max(axis=1)).max() < 0.1

    def test_a_panorama_stays_one(self, everyday, tmp_path):
        source, output, cases, _ = everyday

        fields = dict(re.findall(r'GPano:(\w+)="([^"]*)"', Image.open(output / "pano_gpano.jpg").info["xmp"].decode()))
        expected = cases["pano_gpano.jpg"]["gpano"]
        assert fields == {key: str(value * 2 if key.endswith("Pixels") else value) for key, value in expected.items()}
        xmp = Image.open(source / "pano_gpano.jpg").info["xmp"]
        results = []
        for turn in (0, 100):
            Image.fromarray(np.roll(photo(128, 256), turn, axis=1)).save(tmp_path / "pano.webp", lossless=True, xmp=xmp)
            results.append(np.roll(pixmend.load("upscale/x2")(tmp_path / "pano.webp"), -2 * turn, axis=1))
        np.testing.assert_allclose(*results, atol=1)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation_comes_out_upright(tmp_path, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    Image.fromarray(photo(12, 20)).save(tmp_path / "in.png", exif=exif)
    mend = pixmend.load("upscale/x2")

    mend(tmp_path / "in.png", tmp_path / "out.png")

    upright = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "in.png")))
    np.testing.assert_array_equal(ImageOps.exif_transpose(Image.open(tmp_path / "out.png")), mend(upright))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".JPEG", ".tif", ".webp", ".avif", ".heic", ".bmp", ".gif"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_every_layout_can_be_written_in_every_format(tmp_path, suffix, channels, dtype):
    colour = [[0.6], [0.6, 1], [0.8, 0.4, 0.2], [0.8, 0.4, 0.2, 1]][channels - 1]
    pixels = (np.ones((18, 22, 1)) * colour * np.iinfo(dtype).max).astype(dtype)

    PHOTO.write(Frame(pixels), path := tmp_path / f"out{suffix}")

    if suffix == ".tif":  # Pillow opens no 16-bit grey with alpha
        result = np.atleast_3d(tifffile.imread(path)) / np.iinfo(dtype).max
    elif Image.open(path).mode == "I;16":
        result = np.atleast_3d(Image.open(path)) / 65535
    else:
        result = np.asarray(Image.open(path).convert("RGB")) / 255
    assert result.shape[:2] == (18, 22)
    count = 1 if channels < 3 else 3
    np.testing.assert_allclose(result[9, 11, :count], colour[:count], atol=4 / 255)


@pytest.mark.parametrize("level", [0, 1, 30, 128, 254, 255])
@pytest.mark.parametrize("scale", [2, 3, 4])
def test_flat_grey_stays_flat_to_the_border(level, scale):
    result = pixmend.load("upscale")(np.full((40, 40, 3), level, np.uint8), scale=scale)

    np.testing.assert_array_equal(result, level)


def test_a_smaller_scale_than_the_models_is_reached_and_a_larger_refused():
    mend = pixmend.load("upscale/x4")

    assert mend(photo(10, 20), scale=2.5).shape == (25, 50, 3)
    with pytest.raises(pixmend.PixmendError, match="enlarges 4 times"):
        mend(photo(10, 20), scale=8)


def test_a_result_too_large_for_its_format_is_refused_before_the_work(tmp_path):
    Image.new("RGB", (17_000, 1)).save(tmp_path / "wide.png")

    outcome = cli("upscale", tmp_path / "wide.png", "-o", tmp_path / "wide.jpg")

    assert "68000x4" in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["wide.png"]
