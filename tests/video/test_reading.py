import itertools
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pixmend import PixmendError
from pixmend.media.clip import FileClip, open_clip
from pixmend.media.video import reading
from pixmend.media.video.clock import Clock
from video import beep, make_video, mender, pan, play, psnr


def pixels_of(path):
    return np.array([frame.pixels for frame in open_clip(path)])


@pytest.mark.parametrize(("turns", "mirror"), list(itertools.product(range(4), [False, True])))
def test_every_display_matrix_stands_the_frames_upright(turns, mirror, tmp_path):
    def tag(_, stream):
        stream.set_display_rotation(90 * turns, hflip=mirror)

    stored = pan(2)
    clip = open_clip(make_video(tmp_path / "a.mov", stored, codec="png", layout="rgb24", prepare=tag))

    shown = np.rot90(stored[0], turns)
    np.testing.assert_array_equal(clip.first.pixels, shown[:, ::-1] if mirror else shown)
    top = {
        0: clip.first.pixels[0],
        90: clip.first.pixels[:, -1],
        180: clip.first.pixels[-1],
        270: clip.first.pixels[:, 0],
    }
    assert sorted(top[clip.rotation].tolist()) == sorted(stored[0][0].tolist())


@pytest.mark.parametrize(
    ("name", "codec", "layout"),
    [
        ("a.AVI", "mjpeg", "yuvj422p"),
        ("a.avi", "mpeg4", "yuv420p"),
        ("a.avi", "rawvideo", "yuyv422"),
        ("a.mkv", "ffv1", "yuv411p"),
        ("a.mkv", "ffv1", "yuv444p12le"),
        ("a.mkv", "ffv1", "gray"),
        ("a.mkv", "ffv1", "gbrp10le"),
        ("a.mov", "prores_ks", "yuv422p10le"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.flv", "libx264", "yuv420p"),
        ("a.mpg", "mpeg2video", "yuv420p"),
        ("http: é [1] 100%d.mp4", "libx264", "yuv420p"),
    ],
)
def test_everyday_codecs_and_layouts(name, codec, layout, tmp_path, monkeypatch):
    frames = [np.repeat(frame[..., 1:2], 3, 2) for frame in pan()] if layout == "gray" else pan()
    make_video(tmp_path / name, frames, codec=codec, layout=layout)
    monkeypatch.chdir(tmp_path)

    read = list(open_clip(Path(name)))

    assert [float(frame.time) for frame in read] == pytest.approx(np.arange(10) / 25)
    values = np.array([frame.pixels / np.iinfo(frame.pixels.dtype).max for frame in read])
    assert psnr(values, np.array(frames) / 255) > 30
    assert values.mean() == pytest.approx(np.mean(frames) / 255, abs=0.003)


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv", "a.webm", "a.avi", "live.webm", "fragments.mp4"])
@pytest.mark.parametrize("share", [0.02, 0.6, 0.85])
def test_a_cut_off_file_is_refused_before_any_work(name, share, tmp_path):
    muxing = {"live.webm": {"live": "1"}, "fragments.mp4": {"movflags": "frag_keyframe+empty_moov"}}
    noise = list(np.random.default_rng(0).integers(256, size=(6, 48, 64, 3), dtype=np.uint8))
    codec = "libvpx-vp9" if name.endswith("webm") else "libx264"
    path = make_video(tmp_path / name, noise, codec=codec, **muxing.get(name, {"movflags": "faststart"}))
    assert len(pixels_of(path)) == 6
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])

    with pytest.raises(PixmendError, match=f"{name} is truncated"):
        open_clip(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_download_that_ends_in_zeros_leaves_no_output(name, tmp_path):
    noise = list(np.random.default_rng(0).integers(256, size=(20, 48, 64, 3), dtype=np.uint8))
    path = make_video(tmp_path / name, noise, movflags="faststart")
    data = path.read_bytes()
    path.write_bytes(data[: len(data) * 2 // 3].ljust(len(data), b"\0"))

    for output in ("out.mp4", "frames"):
        with pytest.raises(PixmendError, match="truncated"):
            mender()(path, tmp_path / output)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile real.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:0.4,\nreal.ts\n#EXT-X-ENDLIST\n",
        "some notes",
    ],
)
def test_a_playlist_is_not_followed(text, tmp_path):
    make_video(tmp_path / "real.ts")
    (tmp_path / "list.mp4").write_text(text)

    with pytest.raises(PixmendError, match=r"list\.mp4 is not a video"):
        open_clip(tmp_path / "list.mp4")


def test_sound_alone_is_not_a_clip(tmp_path):
    with av.open(str(tmp_path / "song.mp4"), "w") as output:
        output.mux(list(beep()(output)))

    with pytest.raises(PixmendError, match="no picture track"):
        open_clip(tmp_path / "song.mp4")


@pytest.mark.parametrize(
    ("limit", "name"), [("MAX_FRAMES", "a.mp4"), ("MAX_FRAMES", "a.mkv"), ("MAX_FRAME_PIXELS", "a.mp4")]
)
def test_limits(limit, name, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, limit, 9)

    with pytest.raises(PixmendError, match="limit"):
        pixels_of(make_video(tmp_path / name))


def test_joined_recordings_run_on_at_the_first_size(tmp_path, caplog):
    parts = [make_video(tmp_path / f"{side}.ts", pan(12, side, side * 4 // 3)) for side in (48, 96)]
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))

    seen = play(mender()(tmp_path / "both.ts", tmp_path / "out.mp4"))

    assert seen.times == pytest.approx(np.arange(24) / 25)
    assert {(frame.height, frame.width) for frame in seen.frames} == {(48, 64)}
    assert "changes size" in caplog.text
    assert "run backwards" in caplog.text


def test_a_repeated_timestamp_loses_no_frame_and_delays_no_other(tmp_path):
    source = make_video(tmp_path / "a.mkv", pan(5), codec="ffv1", times=[0, 0.04, 0.04, 0.12, 0.16])

    assert play(mender()(source, tmp_path / "out.mp4")).times == pytest.approx([0, 0.04, 0.06, 0.12, 0.16], abs=0.02)


@given(st.lists(st.none() | st.fractions(-5, 5, max_denominator=100)))
def test_any_stamps_become_rising_times_and_sound_ones_stay(stamps):
    def times(stamps):
        clock = Clock(Fraction(1))
        return [clock.time(stamp, Fraction(1, 25)) for stamp in stamps]

    assert all(a < b for a, b in itertools.pairwise(times(stamps)))
    sound = sorted(set(stamps) - {None})
    assert times(sound) == [stamp - 1 for stamp in sound]


def test_interlaced_video_loses_its_combs(tmp_path):
    moments = pan(21, 64, 64)
    woven = [frame.copy() for frame in moments[:-1:2]]
    for frame, later in zip(woven, moments[1::2], strict=True):
        frame[1::2] = later[1::2]

    def interlace(_, stream):
        stream.codec_context.options["x264-params"] = "tff=1"

    read = pixels_of(make_video(tmp_path / "a.ts", woven, layout="yuv444p", prepare=interlace))

    def combing(frames):
        return np.abs(np.diff(np.array(frames, float), 2, axis=1)).mean()

    assert len(read) == 10
    assert combing(read) < 1.1 * combing(moments) < 0.8 * combing(woven)


@pytest.mark.parametrize("suffix", [".gif", ".mp4"])
def test_an_animated_gif_is_a_video_with_its_own_delays(suffix, tmp_path):
    first, *rest = (Image.fromarray(frame) for frame in pan(4))
    first.save(tmp_path / "still.gif")
    first.save(tmp_path / "a.gif", append_images=rest, duration=[100, 50, 300, 200])

    seen = play(mender()(tmp_path / "a.gif", tmp_path / f"out{suffix}"))

    assert isinstance(open_clip(tmp_path / "still.gif"), FileClip)
    assert (*seen.times, seen.duration) == pytest.approx([0, 0.1, 0.15, 0.45, 0.65])
    assert psnr([seen.rgb(index) for index in range(4)], np.array(pan(4)) / 255) > 33
    (tmp_path / "a.gif").write_bytes((tmp_path / "a.gif").read_bytes()[:-500])
    with pytest.raises(PixmendError, match="truncated"):
        open_clip(tmp_path / "a.gif")
