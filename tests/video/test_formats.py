"""Every `video/` case of the shared expected.json."""

import json

import numpy as np
import pytest

from pixmend.media.clip import open_clip
from pixmend.ops.colour import to_float
from support import cli
from video import mender, play

CASES = [
    *("h264_aac.mp4", "rotated_90.mov", "variable_frame_rate.mp4", "hevc_10bit.mp4", "hevc_hlg.mov"),
    *("bars_bt709_limited.mp4", "bars_bt601_limited.mp4", "bars_bt709_full.mp4", "bars_untagged.mp4"),
    *("odd_161x91.webm", "non_square_pixels.mp4", "two_audio_subtitles.mkv", "single_frame.mp4"),
]
TRUNCATED = ["truncated_no_index.mp4", "truncated_download.mp4"]
MATRICES = {"bt709": 1, "smpte170m": 6, "bt2020nc": 9}


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "data/formats/video"


@pytest.fixture(scope="module")
def expected(folder):
    cases = json.loads((folder.parent / "expected.json").read_text())["files"]
    return {name.removeprefix("video/"): case for name, case in cases.items() if name.startswith("video/")}


def check_pictures(pictures, case, scale=1):
    assert len(pictures) == case["frames"]
    assert pictures[0].shape == (case["height"] * scale, case["width"] * scale, 3)
    close = {"abs": case["tolerance"]}
    assert np.mean(pictures, axis=(0, 1, 2), dtype=float) == pytest.approx(case["mean_rgb"], **close)
    for picture, key in ((pictures[0], "first"), (pictures[-1], "last")):
        halves = np.split(picture, [case["height"] // 2 * scale])
        means = [part.mean((0, 1)) for half in halves for part in np.split(half, [case["width"] // 2 * scale], 1)]
        assert np.array(means) == pytest.approx(np.array(case[f"{key}_frame_quadrant_rgb"]), **close)
    if "bars_rgb" in case:
        assert pictures[0][45 * scale, 10 * scale :: 20 * scale] == pytest.approx(np.array(case["bars_rgb"]), **close)
    if "ramp" in case:
        assert len(np.unique(pictures[0][case["ramp"]["row"] * scale, :, 1])) >= case["ramp"]["min_distinct_levels"]


def check_carried(output, source, case, scale):
    seen, original = play(output), play(source)
    check_pictures([seen.rgb(index) for index in range(len(seen.frames))], case, scale)
    first = seen.frames[0]
    assert seen.times == pytest.approx(case.get("frame_times", original.times), abs=0.0011)
    assert seen.duration == pytest.approx(case["duration"], abs=0.003)
    assert (first.rotation, first.format.components[0].bits) == (0, case["bit_depth"])
    assert (first.colorspace, first.color_range) == (MATRICES[case["matrix"]], 1 + (case["range"] == "full"))
    assert (first.color_trc, first.color_primaries) == (
        original.frames[0].color_trc,
        original.frames[0].color_primaries,
    )
    assert first.width * seen.aspect == case.get("display_width", case["width"]) * scale
    assert [sound.tone for sound in seen.sounds] == pytest.approx([a["tone_hz"] for a in case["audio_streams"]], abs=1)
    for sound, before, told in zip(seen.sounds, original.sounds, case["audio_streams"], strict=True):
        assert sound.start == pytest.approx(before.start, abs=0.002)
        assert len(sound.wave) / sound.rate == pytest.approx(len(before.wave) / before.rate, abs=0.03)
        assert sound.language == told.get("language", sound.language)
    assert seen.texts == original.texts
    assert [len(cues) for _, cues in seen.texts] == [told["cues"] for told in case["subtitle_streams"]]


def test_no_case_is_left_out(expected):
    assert set(expected) == {*CASES, *TRUNCATED, "frames_unpadded"}


@pytest.mark.parametrize("name", [*CASES, "frames_unpadded"])
def test_reading(name, folder, expected):
    clip = open_clip(folder / name)

    check_pictures([to_float(frame.pixels) for frame in clip], expected[name])
    assert clip.rotation == expected[name].get("rotate_clockwise_to_display", 0)
    assert clip.first.pixels.itemsize == 1 + (expected[name]["bit_depth"] > 8)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
@pytest.mark.parametrize("name", CASES)
def test_a_job_at_the_same_size_carries_everything(name, suffix, folder, expected, tmp_path):
    output = mender()(folder / name, tmp_path / f"out{suffix}")

    stretched = {"width": 160} if (name, suffix) == ("non_square_pixels.mp4", ".webm") else {}  # VP9 has no aspect
    check_carried(output, folder / name, expected[name] | stretched, scale=1)


def test_upscaling_the_folder_carries_everything_and_names_what_is_broken(folder, expected, tmp_path):
    outcome = cli("upscale", folder, "-o", tmp_path, "--scale", 2)

    for name in CASES:
        check_carried(tmp_path / name, folder / name, expected[name], scale=2)
    assert {path.name for path in (tmp_path / "frames_unpadded").iterdir()} == {*expected["frames_unpadded"]["order"]}
    assert {path.name for path in tmp_path.iterdir()} == {*CASES, "frames_unpadded"}
    assert outcome.code == 1
    assert all(f"{name} is truncated" in outcome.err for name in TRUNCATED)
    assert "bars_untagged.mp4 has no colour tag. Assuming BT.601, limited range" in outcome.err
    assert outcome.err.count("no colour tag") == 1


def test_frames_become_a_video_in_natural_order(folder, expected, tmp_path):
    seen = play(mender()(folder / "frames_unpadded", tmp_path / "out.mp4"))

    check_pictures([seen.rgb(index) for index in range(12)], expected["frames_unpadded"] | {"tolerance": 0.006})
    assert seen.times == pytest.approx(np.arange(12) / 25)
