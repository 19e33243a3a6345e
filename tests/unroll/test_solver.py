"""The flow solver, on clips whose right answer is a plain crop of a photo."""

import logging
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy.ndimage import map_coordinates
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

import pixmend
from pixmend.errors import PixmendError
from pixmend.inference.runner import run
from pixmend.media.clip import ArrayClip
from pixmend.media.video import write_video
from pixmend.tasks.unroll import TASK
from support import cli, photo

SIZE = 96, 128
unroll = pixmend.load("unroll")


def shoot(path, times, readout):
    """Frames of a camera whose offset at time t is path(t), as x + iy, made without our simulator."""
    y, x = np.indices(SIZE)
    frames = []
    for time in times:
        offset = path(time + readout * (y / (SIZE[0] - 1) - 0.5)) + 0j
        where = [y + 100 + offset.imag, x + 160 + offset.real]
        frames.append(
            np.dstack([map_coordinates(plane, where, order=1) for plane in data.chelsea().transpose(2, 0, 1)])
        )
    return frames


def pan(time):
    return (12 + 4j) * time


@pytest.fixture(scope="module")
def panned():
    return shoot(pan, range(4), 0.8), shoot(pan, range(4), 0)


@pytest.mark.parametrize("count", [2, 4])
def test_every_frame_of_a_pan_is_straightened(panned, count):
    frames, truths = panned

    results = unroll(frames[:count], readout=0.8)

    for frame, result, truth in zip(frames[:count], results, truths[:count], strict=True):
        assert psnr(truth, frame) < 24
        assert psnr(truth[4:-4, 8:-8], result[4:-4, 8:-8]) > 37
        assert psnr(truth, result) > 31


def test_wobble_is_followed_between_frames():
    def path(time):
        return 5 * np.sin(1.2 * time + 0.5) + 3j * np.cos(time)

    frames, [truth] = shoot(path, range(-2, 3), 1), shoot(path, [0], 0)

    assert psnr(truth, unroll(frames, readout=1)[2]) > 38


def test_borders_come_from_neighbours_at_this_frames_exposure():
    def sideways(time):
        return 20 * time

    frames, [truth] = shoot(sideways, range(-1, 2), 1), shoot(sideways, [0], 0)
    frames[0], frames[2] = (np.rint(frames[i] * gain).astype(np.uint8) for i, gain in ((0, 0.8), (2, 0.85)))

    result = unroll(frames, readout=1)[1]

    for unseen in (np.s_[:12, -7:], np.s_[-12:, :7]):
        assert abs(result[unseen].mean() - truth[unseen].mean()) < 2
        assert psnr(truth[unseen], result[unseen]) > 32


@settings(max_examples=20)
@given(
    st.integers(1, 70), st.integers(1, 70), st.integers(1, 4), st.sampled_from(["uint8", "uint16"]), st.integers(1, 4)
)
def test_a_still_clip_is_unchanged(height, width, channels, dtype, count):
    frame = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(height, width, channels), dtype=dtype)

    np.testing.assert_array_equal(unroll([frame] * count, readout=1), [frame] * count)


def test_a_still_clip_keeps_its_own_grain():
    grain = np.random.default_rng(0).normal(0, 3, (3, *SIZE, 3))
    frames = (photo(*SIZE) + grain).clip(0, 255).astype(np.uint8)

    assert psnr(frames, unroll(frames, readout=1)) > 45


@pytest.mark.parametrize(("scan", "rotation"), [("left", 90), ("up", 180), ("right", 270)])
def test_the_scan_follows_the_rotation_unless_it_is_named(panned, scan, rotation):
    frames = np.array(panned[0][:2])
    turned, expected = (np.rot90(clip, -rotation // 90, (1, 2)) for clip in (frames, unroll(frames, readout=0.8)))
    clip = ArrayClip(list(turned))
    clip.rotation = rotation

    by_tag = [frame.pixels for frame in run(TASK.predictor(None, TASK.options(readout=0.8), clip), clip)]

    np.testing.assert_array_equal(by_tag, expected)
    np.testing.assert_array_equal(unroll(turned, readout=0.8, scan=scan), expected)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_the_scan_follows_the_exif_orientation_of_a_folder(panned, orientation, tmp_path):
    frames, exif = np.array(panned[0][:2]), Image.Exif()
    exif[274] = orientation

    def shown(pixels, path):
        Image.fromarray(pixels).save(path, exif=exif)
        return np.asarray(ImageOps.exif_transpose(Image.open(path)))

    expected = [shown(frame, tmp_path / f"{index}.png") for index, frame in enumerate(unroll(frames, readout=0.8))]
    untouched = [shown(frame, tmp_path / f"{index}.png") for index, frame in enumerate(frames)]

    result = unroll(tmp_path, readout=0.8)

    assert psnr(result, np.array(expected)) > psnr(np.array(untouched), np.array(expected)) + 10


def test_nothing_is_read_across_a_cut(panned):
    first, other = panned[0][:2], [photo(*SIZE)] * 2

    results = unroll([*first, *other], readout=0.8)

    np.testing.assert_array_equal(results, [*unroll(first, readout=0.8), *other])


@pytest.mark.parametrize("intruder", ["white", "black", "repeat"])
def test_a_blank_or_repeated_frame_does_not_bend_its_neighbours(panned, intruder):
    frames, truths = panned
    third = frames[1] if intruder == "repeat" else np.full_like(frames[1], 255 * (intruder == "white"))

    results = unroll([*frames[:2], third, *frames[2:]], readout=0.8)

    assert psnr(truths[1], results[1]) > 31
    assert psnr(truths[2], results[3]) > 31


def test_a_dropped_frame_is_not_taken_for_a_jolt():
    times = [0, 1, 2, 4, 5]

    class Timed(ArrayClip):
        def __iter__(self):
            for frame, time in zip(super().__iter__(), times, strict=True):
                frame.time = Fraction(time, 30)
                yield frame

    clip = Timed(shoot(pan, times, 0.8))
    results = list(run(TASK.predictor(None, TASK.options(readout=0.8), clip), clip))

    assert psnr(shoot(pan, [2], 0)[0][4:-4, 8:-8], results[2].pixels[4:-4, 8:-8]) > 37


def test_results_do_not_depend_on_the_number_of_cores(panned, monkeypatch):
    results = []
    for count in (1, 3):
        monkeypatch.setattr("pixmend.tasks.unroll.predictors.solver.cores", lambda count=count: count)
        results.append(unroll(panned[0], readout=0.8))

    np.testing.assert_array_equal(*results)


def test_deep_frames_with_alpha_keep_both(panned):
    frames = [np.dstack([frame, frame[..., :1]]).astype(np.uint16) * 257 for frame in panned[0][:3]]

    result = unroll(frames, readout=0.8)[1]

    assert result.dtype == np.uint16 and (result % 257).any()
    assert psnr(panned[1][1][..., [0, 1, 2, 0]] / 255, result / 65535) > 35


def test_the_command_says_which_ratio_it_assumed(panned, tmp_path):
    write_video(panned[0], tmp_path / "in.mp4")

    outcome = cli("unroll", tmp_path / "in.mp4", "-o", tmp_path / "frames")

    assert outcome.code == 0
    assert "0.5 is used" in outcome.err
    assert len(list((tmp_path / "frames").iterdir())) == 4


def test_one_picture_is_left_alone_with_a_warning(caplog):
    with caplog.at_level(logging.WARNING):
        np.testing.assert_array_equal(unroll(photo(20, 30)), photo(20, 30))

    assert "one picture" in caplog.text


@pytest.mark.parametrize("options", [{"readout": 15}, {"readout": -0.1}, {"readout": float("nan")}, {"scan": "dwon"}])
def test_impossible_options_are_refused(options):
    with pytest.raises(PixmendError, match=next(iter(options))):
        unroll([photo(8, 8)] * 2, **options)


def test_real_clips_reach_the_target(shared):
    scenes = [path for path in (shared / "data/shutter").iterdir() if any(path.glob("*_global_middle.png"))]
    runs = [pixmend.evaluate("unroll", path, readout=0.415 if "bsrsc" in path.name else 1) for path in scenes]

    scores = [item["psnr"] for scored in runs for item in scored.items.values()]
    assert len(scores) == 8
    assert np.mean(scores) >= 32.5
