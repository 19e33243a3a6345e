import numpy as np
import pytest
from skimage import data

from pixmend.contracts import Footprint
from pixmend.media.clip import ArrayClip, FileClip, open_clip
from pixmend.media.cuts import mark_cuts
from video import Same, make_video, mender


def cuts(clip):
    return [frame.index for frame in mark_cuts(clip) if frame.cut]


def shot(picture, count=4, step=3):
    return [picture[60:240, step * index : 240 + step * index] for index in range(count)]


def lit(frames, gains):
    return [(frame * gain).clip(0, 255).astype(np.uint8) for frame, gain in zip(frames, map(float, gains), strict=True)]


@pytest.mark.parametrize(
    "form",
    [lambda f: f, lambda f: f[..., :1], lambda f: f.astype(np.uint16) * 257, lambda f: f / np.float32(2000), np.rot90],
    ids=["rgb", "grey", "deep", "dark floats", "portrait"],
)
def test_each_change_of_scene_is_marked(form):
    frames = shot(data.astronaut()) + shot(data.coffee(), 1) + shot(data.chelsea()) + shot(data.astronaut()[250:])

    assert cuts(ArrayClip([form(frame) for frame in frames])) == [4, 5, 9]


@pytest.mark.parametrize(
    "gains",
    [
        [1, 1, 3, 1, 1],
        [1, 1, 1000, 1, 1],
        [1, 0, 0, 1],
        np.abs(np.arange(-4, 5)) / 4,
        np.abs(np.arange(-30, 31)).clip(3) / 27 - 1 / 9,
    ],
    ids=["flash", "white-out", "dropout", "quick fade", "slow fade"],
)
def test_a_change_of_light_is_no_cut(gains):
    assert cuts(ArrayClip(lit(shot(data.coffee(), len(gains)), gains))) == []


def test_a_dissolve_is_no_cut():
    pairs = zip(shot(data.coffee(), 12), shot(data.astronaut(), 12), np.linspace(0, 1, 12), strict=True)

    assert cuts(ArrayClip([(a * (1 - share) + b * share).astype(np.uint8) for a, b, share in pairs])) == []


def test_scenes_are_kept_apart_across_black():
    frames = shot(data.coffee(), 6) + shot(data.astronaut(), 6)

    assert cuts(ArrayClip(lit(frames, [1, 1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1]))) == [3, 9]
    assert cuts(ArrayClip(lit(frames, [1, 0.8, 0.6, 0.4, 0.2, 0, 0, 0.2, 0.4, 0.6, 0.8, 1]))) == [7]


def test_a_fast_pan_is_no_cut():
    assert cuts(ArrayClip(shot(data.coffee(), 7, step=48))) == []


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (300, 3), (16, 16)])
def test_tiny_still_clips_have_no_cuts(size):
    assert cuts(ArrayClip([data.coffee()[100:][: size[0], : size[1]]] * 3)) == []


def test_no_window_reads_across_a_cut(tmp_path):
    source = make_video(tmp_path / "a.mp4", shot(data.astronaut()) + shot(data.coffee()))
    read = []

    mender(Same(Footprint(context=2), lambda window: read.append([frame.index for frame in window.frames])))(source)

    assert read[2:6] == [[0, 1, 2, 3], [1, 2, 3], [4, 5, 6], [4, 5, 6, 7]]


def test_real_cuts(shared):
    assert cuts(open_clip(shared / "data/video/clips/bikes.mp4")) == [30, 76, 137, 187, 242]


def test_real_shots_have_none(shared):
    clips = [FileClip(sorted(folder.glob("*_rolling.*"))) for folder in (shared / "data/shutter").glob("*_*")]
    clips += map(
        open_clip, [*(shared / "data/video/davis/JPEGImages").iterdir(), shared / "data/video/clips/snow_car.mp4"]
    )

    assert len(clips) == 12
    assert {clip.name: found for clip in clips if (found := cuts(clip))} == {}
