from fractions import Fraction

import av
import numpy as np
import pytest
import pyvips
from PIL import Image

from pixmend import PixmendError
from pixmend.media.clip import open_clip
from pixmend.media.frame import Frame
from pixmend.media.video import Encoding, write_video
from pixmend.media.video.pixels import FULL, LIMITED, Colour, decode_pixels, encode_pixels
from support import photo
from video import Same, make_video, mender, pan, play, psnr


def noise(channels, dtype, size=(33, 47)):
    return np.random.default_rng(0).integers(np.iinfo(dtype).max + 1, size=(3, *size, channels), dtype=dtype)


def codes(frame):
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    return [np.frombuffer(p, dtype).reshape(p.height, -1)[:, : p.width].astype(int) for p in frame.planes]


@pytest.mark.parametrize(
    ("matrix", "span", "layout", "red", "white"),
    [  # The published codes of 100% colour bars.
        (1, LIMITED, "yuv420p", (63, 102, 240), (235, 128, 128)),
        (6, LIMITED, "yuv420p", (81, 90, 240), (235, 128, 128)),
        (6, FULL, "yuv420p", (76, 85, 255), (255, 128, 128)),
        (1, LIMITED, "yuv420p10le", (250, 409, 960), (940, 512, 512)),
        (9, LIMITED, "yuv420p10le", (294, 387, 960), (940, 512, 512)),
    ],
)
def test_colour_bars_get_their_standard_codes(matrix, span, layout, red, white):
    peak = np.uint16(65535) if "10" in layout else np.uint8(255)
    for rgb, expected in (((1, 0, 0), red), ((1, 1, 1), white)):
        pixels = np.full((4, 4, 3), rgb, peak.dtype) * peak

        frame = encode_pixels(pixels, av.VideoFormat(layout), Colour(matrix, span))

        assert [np.unique(plane).tolist() for plane in codes(frame)] == [[code] for code in expected]
        assert decode_pixels(frame, Colour(matrix, span)) / peak == pytest.approx(pixels / peak, abs=0.005)


@pytest.mark.parametrize(("layout", "dtype"), [("yuv420p", np.uint8), ("yuv420p10le", np.uint16)])
def test_ten_round_trips_do_not_drift(layout, dtype):
    peak = np.iinfo(dtype).max
    generations = [((0.1 + photo(255, 255) / 320) * peak).astype(dtype)]
    for _ in range(10):
        generations.append(decode_pixels(encode_pixels(generations[-1], av.VideoFormat(layout), Colour()), Colour()))

    original, first, last = (generations[index] / peak for index in (0, 1, -1))
    assert np.abs((last - original).mean((0, 1))).max() < 0.2 / 255
    assert psnr(first, original) > 40
    assert psnr(last, first) > 46


def test_chroma_sits_on_the_even_columns_and_between_the_rows():
    rows, cols = np.mgrid[:32, :32]
    pixels = np.dstack([np.zeros_like(rows), np.zeros_like(rows), 1000 * (rows + cols)]).astype(np.uint16)
    full = codes(encode_pixels(pixels, av.VideoFormat("yuv444p10le"), Colour()))[1]

    frame = encode_pixels(pixels, av.VideoFormat("yuv420p10le"), Colour())

    assert np.abs(codes(frame)[1] - (full[::2, ::2] + full[1::2, ::2]) / 2)[2:-2, 2:-2].max() <= 1
    assert abs((decode_pixels(frame, Colour()) - pixels.astype(int))[4:-4, 4:-4, 2].mean()) < 50


@pytest.mark.parametrize(
    ("suffix", "codec", "channels", "dtype"),
    [
        *((suffix, None, 3, np.uint8) for suffix in (".mp4", ".mov", ".mkv", ".webm")),
        *((suffix, None, 4, np.uint16) for suffix in (".mp4", ".mov", ".mkv")),
        (".mkv", "h264", 3, np.uint8),
        (".mkv", None, 4, np.uint8),
        (".mkv", None, 3, np.uint16),
        (".mkv", None, 1, np.uint8),
    ],
)
def test_lossless_gives_back_every_bit(suffix, codec, channels, dtype, tmp_path):
    frames = noise(channels, dtype)

    output = mender()(frames, tmp_path / f"a{suffix}", lossless=True, codec=codec)

    expected = frames.repeat(3, 3) if channels == 1 else frames
    np.testing.assert_array_equal([frame.pixels for frame in open_clip(output)], expected, strict=True)
    layout = {(1, 3): "rgb24", (1, 4): "rgba", (2, 3): "rgb48le", (2, 4): "rgba64le"}[
        frames.itemsize, expected.shape[3]
    ]
    np.testing.assert_array_equal([frame.to_ndarray(format=layout) for frame in play(output).frames], expected)


def test_lossless_output_of_a_video_equals_what_was_read(tmp_path):
    source = make_video(tmp_path / "a.mp4")

    output = mender()(source, tmp_path / "b.mp4", lossless=True)

    np.testing.assert_array_equal(mender()(output), mender()(source))


@pytest.mark.parametrize("size", [(64, 80), (65, 67), (2, 2)])
@pytest.mark.parametrize(
    ("suffix", "codec"), [(".mp4", "h264"), (".mp4", "hevc"), (".webm", "vp9"), (".webm", "av1"), (".mov", "prores")]
)
def test_each_codec_keeps_the_size_or_refuses_it(suffix, codec, size, tmp_path, capfd):
    frames = np.array(pan(3, *size))
    if min(size) < 16 and codec in ("hevc", "av1"):
        with pytest.raises(PixmendError, match="pixels a side"):
            mender()(frames, tmp_path / f"a{suffix}", codec=codec)
        return

    seen = play(mender()(frames, tmp_path / f"a{suffix}", codec=codec))

    assert seen.codec == codec
    assert psnr([seen.rgb(index) for index in range(3)], frames / 255) > 33
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("b.mkv", {"lossless": True}),
        ("b.mkv", {"codec": "av1"}),
        ("b.mov", {"codec": "prores"}),
        ("b.mp4", {"codec": "vp9"}),
        ("b.gif", {}),
    ],
)
def test_a_turned_clip_of_wide_pixels_keeps_its_shape(name, flags, tmp_path):
    def tag(_, stream):
        stream.set_display_rotation(90)
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    seen = play(mender()(make_video(tmp_path / "a.mp4", pan(2, 48, 64), prepare=tag), tmp_path / name, **flags))

    assert seen.frames[0].width * seen.aspect / seen.frames[0].height == Fraction(48, 96)


def test_quality_trades_size_for_fidelity(tmp_path):
    frames = np.array(pan(5, 96, 128))

    files = [mender()(frames, tmp_path / f"{quality}.mp4", quality=quality) for quality in (20, None, 100)]

    sizes, scores = (
        [path.stat().st_size for path in files],
        [psnr(play(path).rgb(3), frames[3] / 255) for path in files],
    )
    assert sizes[0] < sizes[1] < sizes[2]
    assert scores[0] < scores[1] < scores[2]
    assert scores[1] > 38


@pytest.mark.parametrize(
    ("fps", "rate"), [(None, 25), (12.5, 12.5), (29.97, 30000 / 1001), ("24000/1001", 24000 / 1001), (24, 24)]
)
def test_fps(fps, rate, tmp_path):
    seen = play(mender()(pan(4), tmp_path / "a.mp4", fps=fps))

    assert (*seen.times, seen.duration) == pytest.approx(np.arange(5) / rate, rel=1e-9)


@pytest.mark.parametrize("name", ["a.webm", "a.mkv", "a.mov", "a.gif"])
def test_alpha_is_kept_where_the_container_has_a_codec_for_it(name, tmp_path):
    frames = np.array([np.dstack([frame, np.full((48, 64), 255, np.uint8)]) for frame in pan(3)])
    frames[0, :, :16, 3] = frames[1:, :, 32:, 3] = 0

    read = np.array([frame.pixels for frame in open_clip(mender()(frames, tmp_path / name))])

    assert read[..., 3] / np.iinfo(read.dtype).max == pytest.approx(frames[..., 3] / 255, abs=0.05)


def test_alpha_is_laid_over_white_elsewhere(tmp_path, caplog):
    seen = play(mender()(np.zeros((2, 16, 16, 4), np.uint8), tmp_path / "a.mp4"))

    assert seen.rgb(0).min() > 0.99
    assert "over white" in caplog.text


@pytest.mark.parametrize(("suffix", "codec"), [(".mp4", "hevc"), (".webm", "av1")])
def test_deep_frames_keep_ten_bits(suffix, codec, tmp_path):
    ramp = np.broadcast_to(np.linspace(26000, 32000, 128).astype(np.uint16)[:, None], (2, 64, 128, 3))

    seen = play(mender()(ramp, tmp_path / f"a{suffix}"))

    assert seen.codec == codec
    assert len(np.unique(seen.rgb(0)[16, :, 1])) > 50


def test_a_colour_profile_is_applied(tmp_path):
    colour = np.full((16, 16, 3), (200, 60, 40), np.uint8)
    wide = pyvips.Image.new_from_array(colour, interpretation="srgb").icc_transform("p3", input_profile="srgb")
    assert np.abs(wide.numpy() - colour.astype(int)).max() > 10

    write_video([Frame(wide.numpy(), tags={"icc-profile-data": wide.get("icc-profile-data")})], tmp_path / "a.mp4")

    assert play(tmp_path / "a.mp4").rgb(0) == pytest.approx(colour / 255, abs=0.01)


def test_hdr10_keeps_its_mastering_data(tmp_path):
    def master(_, stream):
        stream.codec_context.options["x265-params"] = (
            "log-level=none:max-cll=1000,400:"
            "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
        )
        context = stream.codec_context
        context.colorspace, context.color_primaries, context.color_trc = 9, 9, 16

    source = make_video(tmp_path / "a.mp4", pan(4, 64, 64), codec="libx265", layout="yuv420p10le", prepare=master)

    before, after = play(source).frames[0], play(mender()(source, tmp_path / "b.mp4")).frames[0]

    assert after.color_trc == 16
    for kind in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
        assert bytes(after.side_data[kind]) == bytes(before.side_data[kind])


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("a.avi", {}, "end its name in"),
        ("a.mp5", {}, "must be a folder or a video"),
        ("a.png", {}, "must be a folder or a video"),
        ("a.webm", {"codec": "h264"}, "cannot hold h264. Choose from: vp9, av1"),
        ("a.mp4", {"codec": "x264"}, "no codec x264"),
        ("a.mp4", {"codec": "hevc", "lossless": True}, "losslessly"),
        ("a.mp4", {"quality": 0}, "between 1 and 100"),
        ("a.mp4", {"quality": 50, "lossless": True}, "does not apply"),
        ("a.mkv", {"quality": 50, "codec": "ffv1"}, "does not apply"),
        ("a.mp4", {"fps": 30}, "keeps its own timestamps"),
        ("a.mp4", {"fps": "fast"}, "should be a rate"),
        ("a.mp4", {"fps": float("nan")}, "should be a rate"),
        ("frames", {"codec": "h264"}, "only when the output is a video"),
        ("in.mp4", {}, "already exists"),
    ],
)
def test_what_cannot_be_done_is_refused_before_the_work(name, flags, message, tmp_path):
    source = make_video(tmp_path / "in.mp4")

    with pytest.raises(PixmendError, match=message):
        mender(Same(watch=lambda _: pytest.fail("the work began")))(source, tmp_path / name, **flags)
    assert list(tmp_path.iterdir()) == [source]


def test_a_result_too_large_for_video_is_refused_before_the_work(tmp_path):
    huge = Same(watch=lambda _: pytest.fail("the work began"))
    huge.output_size = lambda size: (100, 20_000)

    with pytest.raises(PixmendError, match="20000x100"):
        mender(huge)(pan(2), tmp_path / "a.mp4")


def test_lossless_never_rounds_a_deeper_frame_that_comes_later(tmp_path):
    with pytest.raises(PixmendError, match="would not be lossless"):
        write_video([noise(3, np.uint8)[0], noise(3, np.uint16)[0]], tmp_path / "a.mkv", encoding=Encoding("ffv1"))
    assert not list(tmp_path.iterdir())


def test_video_to_frames_and_back(tmp_path):
    source = make_video(tmp_path / "a.mp4")

    folder = mender()(source, tmp_path / "frames")
    again = mender()(folder, tmp_path / "b.mkv", lossless=True)

    assert sorted(path.name for path in folder.iterdir()) == [f"{index:06d}.png" for index in range(10)]
    np.testing.assert_array_equal(Image.open(folder / "000007.png"), mender()(source)[7])
    np.testing.assert_array_equal(mender()(again), mender()(source))


def test_extras_become_a_video_beside_the_result(tmp_path):
    source = make_video(tmp_path / "a.mp4", pan(3), times=[0, 0.1, 0.5])

    mender(extras=["negative"])(source, tmp_path / "b.mkv", lossless=True)

    np.testing.assert_array_equal(mender()(tmp_path / "b.negative.mkv"), 255 - mender()(source))
    assert play(tmp_path / "b.negative.mkv").times == pytest.approx([0, 0.1, 0.5])
