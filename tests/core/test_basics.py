"""Files, colour, resizing, metrics and sampling."""

import logging
import signal
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from skimage import color, metrics
from torch.nn import functional as F

from pixmend import PixmendError
from pixmend.contracts import Draw
from pixmend.data.own import OwnDataset
from pixmend.files import atomic, list_files, natural_key, pair_files
from pixmend.losses.pixel import pixel_losses
from pixmend.media.frame import Frame
from pixmend.media.photo import PHOTO
from pixmend.media.tags import rescaled, wraps_around
from pixmend.metrics.fidelity import psnr, ssim
from pixmend.ops.colour import linear_to_srgb, quantise, srgb_to_linear, studio_luma, to_float
from pixmend.ops.fill import nearest_fill
from pixmend.ops.resize import matlab_bicubic
from support import cli, photo

sides = st.integers(1, 24)


@given(st.lists(st.integers(0, 10**6), unique=True))
def test_names_sort_by_their_numbers(numbers):
    paths = sorted((Path(f"frame{number}.png") for number in numbers), key=natural_key)

    assert paths == [Path(f"frame{number}.png") for number in sorted(numbers)]


def test_listing_skips_litter_and_survives_a_link_loop(tmp_path):
    for name in ("b.PNG", "a/c.png", "._b.png", "Thumbs.db", "__MACOSX/b.png", ".git/d.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/up").symlink_to(tmp_path)

    assert list_files(tmp_path, [".png"], recursive=True) == [tmp_path / "b.PNG", tmp_path / "a/c.png"]


def test_pairing_ignores_how_accents_are_stored_and_names_the_rest():
    composed, decomposed = (Path(unicodedata.normalize(form, "é.png")) for form in ("NFC", "NFD"))

    pairs, problems = pair_files([composed, Path("x.png"), Path("x.jpg")], [decomposed], lambda path: path.stem)

    assert pairs == [(composed, decomposed)]
    assert problems == ["x.png and x.jpg have the same name; keep one.", "x.png has no partner of that name."]


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    (path := tmp_path / "out.txt").write_text("old")

    with pytest.raises(KeyboardInterrupt), atomic(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(PixmendError, match="--overwrite"), atomic(path, overwrite=False):
        pass

    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("out.txt", "old")]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_every_level_survives_a_trip_through_floats(dtype):
    levels = np.arange(np.iinfo(dtype).max + 1, dtype=dtype)

    np.testing.assert_array_equal(quantise(to_float(levels), dtype), levels)
    np.testing.assert_array_equal(quantise(np.array([-3, 0.4999 / 255, 0.5001 / 255, 7])), [0, 0, 1, 255])


def test_colour_conversions_match_scikit_image():
    rgb, greys = photo(20, 30) / 255, np.linspace(0, 1, 99)

    np.testing.assert_allclose(255 * studio_luma(rgb), color.rgb2ycbcr(rgb)[..., :1])
    np.testing.assert_allclose(srgb_to_linear(greys), color.rgb2xyz(np.c_[greys, greys, greys])[:, 1], atol=1e-6)
    np.testing.assert_allclose(linear_to_srgb(srgb_to_linear(greys)), greys, atol=1e-6)


@given(sides, sides, sides, sides)
def test_matlab_bicubic_is_antialiased_bicubic_of_the_mirrored_picture(height, width, new_height, new_width):
    picture = np.random.default_rng(0).random((height, width, 2))
    mirrored = np.pad(picture, ((2 * height,) * 2, (2 * width,) * 2, (0, 0)), mode="symmetric")

    expected = F.interpolate(
        torch.tensor(mirrored).permute(2, 0, 1)[None], (5 * new_height, 5 * new_width), mode="bicubic", antialias=True
    )[0, :, 2 * new_height : 3 * new_height, 2 * new_width : 3 * new_width]

    np.testing.assert_allclose(matlab_bicubic(picture, (new_height, new_width)), expected.permute(1, 2, 0), atol=1e-9)


@given(st.integers(0, 1000))
def test_nearest_fill_copies_from_about_the_nearest_known_pixel(seed):
    unknown = np.random.default_rng(seed).random((13, 17)) > 0.1
    positions = np.moveaxis(np.indices(unknown.shape), 0, -1)

    travelled = np.linalg.norm(nearest_fill(positions, unknown) - positions, axis=-1)

    assert (travelled <= 1.15 * ndimage.distance_transform_edt(unknown)).all()
    assert (travelled[unknown] > 0).all()


def test_psnr_and_ssim_match_scikit_image():
    truth = photo(440, 317)  # two strips
    result = np.roll(truth, 1, axis=1)
    gaussian = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}

    assert psnr(result, truth) == pytest.approx(metrics.peak_signal_noise_ratio(truth, result))
    assert ssim(result, truth) == pytest.approx(metrics.structural_similarity(truth, result, **gaussian))


def test_named_losses_are_weighted():
    losses = pixel_losses({"l1": 2, "mse": 3, "smooth_l1": 1, "charbonnier": 1}, torch.tensor([0.0, 3]), torch.zeros(2))

    assert losses == pytest.approx({"l1": 3, "mse": 13.5, "smooth_l1": 1.25, "charbonnier": 1.5005})


@given(st.integers(0, 99), st.integers(1, 40), st.integers(0, 5))
def test_each_epoch_visits_every_item_once(seed, count, epoch):
    assert sorted(Draw(seed, epoch * count + offset).pick(count) for offset in range(count)) == list(range(count))


def test_your_own_random_data_set_becomes_a_function_of_the_draw():
    class Noisy:
        def __len__(self):
            return 1

        def __getitem__(self, index):
            return torch.rand(3), np.random.rand(3)

    dataset, state = OwnDataset(Noisy()), torch.get_rng_state()

    first, other, again = (dataset.sample(Draw(0, position)) for position in (1, 2, 1))

    np.testing.assert_equal(first, again)
    assert not np.array_equal(first["input"], other["input"])
    assert torch.equal(state, torch.get_rng_state())


def test_panorama_tags_scale_when_written_as_elements():
    xmp = b"<GPano:ProjectionType>equirectangular</GPano:ProjectionType><GPano:FullPanoWidthPixels>%d"
    xmp += b"</GPano:FullPanoWidthPixels><GPano:CroppedAreaImageWidthPixels>%d</GPano:CroppedAreaImageWidthPixels>"

    assert rescaled({"xmp-data": xmp % (100, 40)}, (20, 40), (60, 120)) == {"xmp-data": xmp % (300, 120)}
    assert wraps_around({"xmp-data": xmp % (100, 100)})
    assert not wraps_around({"xmp-data": xmp % (100, 40)})


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".tif", ".bmp", ".gif", ".avif", ".heic"])
def test_a_file_cut_short_is_never_read_as_a_picture(tmp_path, suffix):
    from pixmend.media.frame import Frame

    PHOTO.write(Frame(photo(120, 160)), path := tmp_path / f"cut{suffix}")
    whole = path.read_bytes()

    for share in (0.02, 0.5, 0.95):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(PixmendError, match=rf"cut\{suffix} is truncated"):
            PHOTO.read(path)


def test_files_that_are_not_one_photo_are_refused(tmp_path):
    (tmp_path / "text.png").write_text("<html>Not found</html>")
    pages = [Image.fromarray(photo(8, 8, seed)) for seed in range(2)]
    pages[0].save(tmp_path / "pages.tif", save_all=True, append_images=pages[1:])
    pages[0].convert("F").save(tmp_path / "float.tif")
    pages[0].save(tmp_path / "huge.jpg")
    header = (tmp_path / "huge.jpg").read_bytes().replace(b"\x08\x00\x08\x00\x08", b"\x08\xea\x60\xea\x60")
    (tmp_path / "huge.jpg").write_bytes(header)
    causes = {"text.png": "not a picture", "pages.tif": "2 pages", "float.tif": "float", "huge.jpg": "60000x60000"}

    for name, cause in causes.items():
        with pytest.raises(PixmendError, match=rf"{name} .*{cause}"):
            PHOTO.read(tmp_path / name)


def test_help_imports_nothing_heavy():
    trace = subprocess.run([sys.executable, "-X", "importtime", "-m", "pixmend", "-h"], capture_output=True, text=True)

    assert "upscale" in trace.stdout
    assert not {"numpy", "torch", "pydantic"} & {line.split("|")[-1].strip() for line in trace.stderr.splitlines()}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("upscale missing.png -o out.png", "missing.png does not exist"),
        ("upscale 0.png -o 1.png", "--overwrite"),
        ("upscale 0.png -o out.xyz", "out.xyz"),
        ("upscale 0.png -o out.png --scale 0", "--scale"),
        ("upscale 0.png -o out.png --device gpu", "Choose from: auto, cpu"),
        ("upscale 0.png -o out.png --model 1.png", "1.png is not a checkpoint"),
        ("eval upscale --data missing", "missing does not exist"),
        ("eval upscale --data . --protocol lume", "Did you mean luma?"),
        ("train upscale/quik --data . --out run", "Did you mean upscale/quick?"),
        ("train upscale/tiny --data . --out run data.damage.jepg=1", "Did you mean jpeg?"),
        ("train upscale/tiny --data . --out run losses.l2=1", "'mse'"),
    ],
)
def test_usual_mistakes_get_a_short_message_and_change_nothing(photos, monkeypatch, words, message):
    monkeypatch.chdir(photos)
    before = {path: path.read_bytes() for path in photos.iterdir()}

    outcome = cli(*words.split())

    assert outcome.code == 1
    assert message in outcome.err
    assert len(outcome.err.splitlines()) <= 2
    assert {path: path.read_bytes() for path in photos.iterdir()} == before


def test_a_signal_that_comes_while_libvips_logs_is_not_lost(tmp_path, monkeypatch):
    class Stopped(BaseException):
        pass

    def stop(*_):
        raise Stopped

    def signal_once(*_):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, stop)
    monkeypatch.setattr(logging.getLogger("pyvips"), "log", signal_once)
    try:
        with pytest.raises(Stopped):
            PHOTO.write(Frame(np.zeros((8, 8, 3), np.uint8)), tmp_path / "a.png")
    finally:
        signal.signal(signal.SIGUSR1, before)
