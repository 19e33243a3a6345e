import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

import pixmend
from contract.cases.inpaint import pan, write_frames
from pixmend.errors import PixmendError
from pixmend.media.clip import ArrayClip, open_clip
from pixmend.media.cuts import mark_cuts
from pixmend.media.video import Encoding, write_video
from pixmend.tasks.inpaint.holes.plates import distant_parts
from pixmend.tasks.inpaint.options import InpaintOptions
from pixmend.tasks.inpaint.predictors.fill import FlowFill
from support import cli

SIZE = 96, 128
SCENE = data.chelsea()[40:, 60:]
inpaint = pixmend.load("inpaint")


def filmed(count, speed=3):
    return np.stack([SCENE[40:136, speed * index : speed * index + 128] for index in range(count)])


def squares(lefts, side=24):
    masks = np.zeros((len(lefts), *SIZE), bool)
    for mask, left in zip(masks, lefts, strict=True):
        mask[36 : 36 + side, left : left + side] = True
    return masks


def painted(frames, masks, colour=(0, 255, 0)):
    return np.where(masks[..., None], np.uint8(colour), frames)


def worst_psnr(results, truths, masks):
    with np.errstate(divide="ignore"):
        return min(peak_signal_noise_ratio(t[m], r[m]) for r, t, m in zip(results, truths, masks, strict=True))


@pytest.fixture
def short_windows(monkeypatch):
    monkeypatch.setattr(FlowFill, "LOOKAHEAD", 10)
    monkeypatch.setattr(FlowFill, "CHUNK", 3)


def test_a_pan_uncovers_what_a_logo_hides_in_every_frame_of_every_chunk(short_windows):
    truths, masks = filmed(20), squares([50] * 20)

    results = inpaint(painted(truths, masks), mask=masks[0], dilate=0)

    assert worst_psnr(results, truths, masks) > 33
    np.testing.assert_array_equal(results[~masks], truths[~masks])


def test_logos_far_apart_are_filled_each_on_its_own_crop(short_windows):
    truths, masks = filmed(10), np.zeros((10, *SIZE), bool)
    masks[:, 6:18, 20:32] = masks[:, 76:88, 96:108] = True

    results = inpaint(painted(truths, masks), mask=masks[0], dilate=0)

    assert distant_parts(masks[0], 20) == [(2, 16, 22, 36), (72, 92, 92, 112)]
    assert distant_parts(masks[0], 120) == [(2, 16, 92, 112)]
    assert worst_psnr(results, truths, masks) > 33


def test_what_was_seen_long_ago_stays_sharp_despite_noise(short_windows):
    truths, masks = filmed(50, speed=0), squares([10] + [60] * 49)
    noisy = (truths + np.random.default_rng(0).normal(0, 2, truths.shape)).clip(0, 255).round().astype(np.uint8)

    assert worst_psnr(inpaint(painted(noisy, masks), mask=masks, dilate=0), truths, masks) > 31


def test_a_pan_of_a_third_of_a_pixel_a_frame_is_followed():
    wide = np.asarray(Image.fromarray(SCENE[40:136, :160]).resize((480, 96), Image.BICUBIC))
    truths, masks = np.stack([wide[:, index : index + 384 : 3] for index in range(30)]), squares([60] * 30, side=8)

    alone = [inpaint(frame, mask=masks[0], dilate=0) for frame in truths]
    assert worst_psnr(inpaint(truths, mask=masks, dilate=0), truths, masks) > worst_psnr(alone, truths, masks) + 10


def test_a_change_of_exposure_leaves_no_seam():
    truths = (filmed(2, speed=0) * 0.7).astype(np.uint8) + np.array([0, 25], np.uint8)[:, None, None, None]
    masks = squares([20, 70])

    assert worst_psnr(inpaint(truths, mask=masks, dilate=0), truths, masks) > 35


def test_the_hole_is_never_read():
    frames, masks = filmed(6), squares(range(10, 70, 10), side=56)
    noise = np.random.default_rng(0).integers(256, size=frames.shape, dtype=np.uint8)

    first, second = (
        inpaint(np.where(masks[..., None], fill, frames), mask=masks, dilate=0) for fill in (noise, frames)
    )

    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(("cut", "flicker"), [(False, True), (True, False)], ids=["faked", "hidden"])
def test_what_lies_in_the_hole_does_not_sway_cuts(cut, flicker):
    frames = np.concatenate([filmed(4), pan(4, SIZE)]) if cut else filmed(8)
    mask = np.zeros(SIZE, bool)
    mask[:, 28:] = True
    contents = [pan(1, SIZE, seed=1 + flicker * (index // 4))[0] for index in range(8)]
    clip = ArrayClip(list(np.where(mask[..., None], contents, frames)))

    scenes = FlowFill(None, InpaintOptions(mask=mask, dilate=0), clip).scenes(clip)

    assert any(frame.cut for frame in mark_cuts(clip)) != cut
    assert [frame.index for frame in scenes if frame.cut] == [4] * cut


def test_nothing_crosses_a_cut():
    scenes = filmed(4), pan(4, SIZE)
    masks = squares([20] * 4 + [70] * 4)

    together = inpaint(np.concatenate(scenes), mask=masks)

    np.testing.assert_array_equal(together, np.concatenate([inpaint(scenes[i], mask=masks[4 * i]) for i in (0, 1)]))


def test_what_no_frame_shows_is_steadier_than_its_surroundings():
    frames = filmed(12, speed=0) // 2
    frames[::2] += 20
    mask = squares([40], side=40)[0]

    results = inpaint(frames, mask=mask, dilate=0).astype(float)

    assert np.abs(np.diff(results[4:, 56, 60], axis=0)).max() < 5


def test_the_border_is_extended_with_what_other_frames_show():
    results = inpaint(filmed(12), extend=1.25)

    assert results.shape == (12, 120, 160, 3)
    np.testing.assert_array_equal(results[:, 12:-12, 16:-16], filmed(12))
    assert peak_signal_noise_ratio(SCENE[44:132, 128:144], results[0, 16:-16, -16:]) > 28


@pytest.mark.parametrize("start", ["mask", "box"])
def test_a_tracked_object_is_gone_from_every_frame(start):
    truths, masks = filmed(12, speed=1), squares(range(10, 82, 6))
    marked = {"mask": masks[0]} if start == "mask" else {"box": (6, 32, 32, 32)}

    results = inpaint(painted(truths, masks), track=True, **marked)

    assert worst_psnr(results, truths, masks) > 33
    assert (results != truths).any(axis=3).mean() < 0.25


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_depth_and_channels_are_kept(dtype, channels):
    level = {np.uint8: 77, np.uint16: 12345, np.float32: 0.3}[dtype]
    frames = np.full((2, 9, 14, channels), level, dtype)
    frames[:, 3:5, 4:8] = 0

    results = inpaint(frames, box="4,3,4,2", dilate=0)

    assert results.dtype == dtype
    np.testing.assert_allclose(results, level, rtol=1e-5)


@pytest.mark.parametrize("size", [(1, 5), (5, 1), (3, 300)])
def test_tiny_frames(size):
    frames = np.full((3, *size, 3), 90, np.uint8)

    np.testing.assert_array_equal(inpaint(frames, box=(0, 0, 1, 1), dilate=0), frames)


def test_frames_with_no_hole_or_nothing_else(short_windows):
    frames, masks = filmed(7, speed=0), np.zeros((7, *SIZE), bool)
    masks[2], masks[3, 30:50, 30:50] = True, True

    assert worst_psnr(inpaint(frames, mask=masks)[2:4], frames[2:4], masks[2:4]) > 30


def test_a_photo_with_a_smaller_mask(tmp_path):
    truth = np.tile(np.linspace(20, 230, 128).astype(np.uint8)[:, None], (96, 1, 3))
    Image.fromarray(painted(truth, squares([50])[0])).save(tmp_path / "photo.png")
    Image.fromarray(squares([50])[0, ::2, ::2]).save(tmp_path / "mask.png")

    outcome = cli(
        "inpaint", tmp_path / "photo.png", "-o", tmp_path / "out.png", "--mask", tmp_path / "mask.png", "--save-mask"
    )

    assert outcome.code == 0, outcome.err
    np.testing.assert_allclose(Image.open(tmp_path / "out.png"), truth, atol=5)
    assert np.flatnonzero(np.asarray(Image.open(tmp_path / "out.mask.png"))[48]).tolist() == list(range(46, 78))


def test_a_lossless_video_changes_only_inside_the_mask_and_needs_no_pytorch(tmp_path):
    frames, masks = filmed(5), squares(range(20, 70, 10))
    write_video(painted(frames, masks), tmp_path / "in.mkv", encoding=Encoding(lossless=True))
    write_video(masks * np.uint8(255), tmp_path / "mask.mp4")
    call = "pixmend.load('inpaint')('in.mkv', 'out.mkv', mask='mask.mp4', dilate=0, lossless=True)"

    subprocess.run(
        [sys.executable, "-c", f"import pixmend, sys; {call}; assert 'torch' not in sys.modules"],
        cwd=tmp_path,
        check=True,
    )

    results = np.stack([frame.pixels for frame in open_clip(tmp_path / "out.mkv")])
    np.testing.assert_array_equal(results[~masks], frames[~masks])
    assert worst_psnr(results, frames, masks) > 28


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say what to remove"),
        ({"mask": squares([0] * 3)}, "has 3 masks, but the array has 4 frames"),
        ({"mask": np.ones((96, 96))}, "is 96x96, but the array is 128x96"),
        ({"mask": np.ones(SIZE)}, "covers all"),
        ({"mask": np.zeros(SIZE), "track": True}, "nothing to track"),
        ({"mask": np.zeros(5)}, "should be an array"),
        ({"mask": "missing.png"}, "missing.png does not exist"),
        ({"box": "200,0,5,5"}, "lies outside"),
        ({"box": "1,2,3"}, "LEFT,TOP,WIDTH,HEIGHT"),
        ({"box": "1,2,3,4", "dilate": -1}, "--dilate"),
        ({"box": "1,2,3,4", "flow": "farneback"}, "--flow should be"),
        ({"extend": 0.5}, "--extend"),
        ({"mask": "1,2,3,4"}, "use --box 1,2,3,4"),
        ({"box": "1,2,3,4", "propagate": False}, "needs an FGT model"),
    ],
)
def test_bad_requests_are_explained(options, message):
    with pytest.raises(PixmendError, match=message):
        inpaint(filmed(4), **options)


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"mask": ~squares([20])[0]}, "Is it inverted"),
        ({"box": "80,20,110,40"}, "not a corner"),
        ({"mask": squares([20])[0], "box": "110,20,30,40"}, ""),
    ],
)
def test_likely_slips_are_pointed_out(options, warning, caplog):
    inpaint(filmed(1), **options)

    assert warning in caplog.text and bool(caplog.text) == bool(warning)


def test_a_wrong_mask_count_for_a_video_writes_nothing(tmp_path):
    write_video(filmed(4), tmp_path / "in.mp4")
    masks = write_frames(tmp_path / "masks", squares([0] * 5))

    outcome = cli("inpaint", tmp_path / "in.mp4", "-o", tmp_path / "out.mp4", "--mask", masks)

    assert outcome.code != 0 and "5 masks" in outcome.err and "4 frames" in outcome.err
    assert not (tmp_path / "out.mp4").exists()
