import io
import itertools
from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition
from PIL import Image

from pixmend import PixmendError
from video import Same, beep, make_video, mender, packets_of, pan, play, subtitles

SUFFIXES = [".mp4", ".mov", ".mkv", ".webm"]
CUES = [(0.04, 0.1, "Déjà vu"), (0.2, 0.15, "two\nlines")]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("name", "picture_start", "sound"),
    [
        ("a.mp4", 0, beep()),
        ("a.mp4", 0.12, beep()),
        ("a.mp4", 0, beep(start=0.1)),
        ("a.mp4", 0, beep("ac3", layout="5.1(side)")),
        ("a.mov", 0, beep("pcm_s24le", rate=44_100)),
        ("a.mkv", 0.12, beep("libopus")),
        ("a.mkv", 0, beep("pcm_s16le", start=0.1, layout="mono", rate=8000)),
        ("a.mkv", 0, beep("flac", layout="7.1", rate=192_000)),
        ("a.ts", 100.05, beep(start=100, at=100.2)),
        ("a.avi", 0, beep("libmp3lame", rate=44_100)),
    ],
)
def test_sound_stays_in_step(name, picture_start, sound, suffix, tmp_path):
    codec = "mpeg4" if name == "a.avi" else "libx264"
    source = make_video(tmp_path / name, times=list(picture_start + np.arange(10) / 25), codec=codec, tracks=[sound])

    seen, original = play(mender()(source, tmp_path / f"out{suffix}")), play(source)

    [after], [before] = seen.sounds, original.sounds
    assert after.onset == pytest.approx(before.onset, abs=0.002)
    assert after.tone == pytest.approx(1000, abs=2)
    assert after.language == before.language or name == "a.avi"
    assert seen.times == pytest.approx(original.times, abs=0.001)
    assert seen.frames[0].time < 0.2


@pytest.mark.parametrize(
    ("codec", "suffix", "lossless", "becomes"),
    [
        ("aac", ".mp4", False, "aac"),
        ("pcm_s16le", ".mov", False, "pcm_s16le"),
        ("pcm_s24le", ".mp4", True, "alac"),
        ("pcm_s16le", ".mp4", False, "aac"),
    ],
)
def test_sound_is_copied_untouched_where_it_can_be(codec, suffix, lossless, becomes, tmp_path):
    source = make_video(tmp_path / "a.mov", tracks=[beep(codec)])

    [sound] = play(mender()(source, tmp_path / f"out{suffix}", lossless=lossless)).sounds

    assert sound.codec == becomes
    assert np.array_equal(sound.wave, play(source).sounds[0].wave) == (lossless or codec == becomes)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_edit_list_hides_the_same_frames_and_sound(suffix, tmp_path):
    source = make_video(tmp_path / "a.mp4", times=list((np.arange(10) - 3) / 25), tracks=[beep(start=-0.12)])
    original = play(source)
    assert len(original.frames) == 7

    seen = play(mender()(source, tmp_path / f"out{suffix}"))

    assert seen.times == pytest.approx(original.times)
    assert seen.frames[0].time < 0.001
    assert seen.sounds[0].onset == pytest.approx(0.2, abs=0.002)
    assert seen.sounds[0].start == pytest.approx(0, abs=0.025)


@pytest.mark.parametrize(("first", "second"), list(itertools.product([".mp4", ".mkv", ".webm"], SUFFIXES)))
def test_subtitles_pass_between_all_containers(first, second, tmp_path):
    source = make_video(tmp_path / "a.mkv", pan(12), tracks=[subtitles])

    output = mender()(mender()(source, tmp_path / f"b{first}"), tmp_path / f"c{second}")

    assert play(output).texts == [("fra", CUES)]


def picture_subtitles(output):
    return packets_of(output.add_mux_stream("hdmv_pgs_subtitle", time_base=Fraction(1, 1000)), (40, 100, b"\x80\0\0"))


@pytest.mark.parametrize(
    ("track", "suffix"), [(picture_subtitles, ".mp4"), (picture_subtitles, ".webm"), (beep(), ".gif")]
)
def test_a_track_that_cannot_be_held_is_refused_before_the_work(track, suffix, tmp_path, caplog):
    source = make_video(tmp_path / "a.mkv", tracks=[track])

    with pytest.raises(PixmendError, match=r"cannot hold track 1 .* Write a \.mkv, or pass --drop-tracks"):
        mender(Same(watch=lambda _: pytest.fail("the work began")))(source, tmp_path / f"out{suffix}")

    assert list(tmp_path.iterdir()) == [source]
    with av.open(str(mender()(source, tmp_path / "out.mkv"))) as kept:
        assert len(kept.streams) == 2
    assert len(play(mender()(source, tmp_path / f"out{suffix}", drop_tracks=True)).frames) == 10
    assert "left out" in caplog.text


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_title_in_an_old_encoding_keeps_its_bytes(suffix, tmp_path):
    source = make_video(tmp_path / "a.avi", prepare=lambda output, _: output.metadata.update(title="Summer"))
    source.write_bytes(source.read_bytes().replace(b"Summer", "Été 98".encode("latin-1")))

    result = mender()(source, tmp_path / f"out{suffix}")

    assert len(play(result).frames) == 10 and "Été 98".encode("latin-1") in result.read_bytes()


@pytest.mark.parametrize(("first", "second"), list(itertools.product([".mov", ".mp4", ".mkv"], SUFFIXES)))
def test_chapters_tags_and_timecode_are_carried(first, second, tmp_path, caplog):
    def describe(output, stream):
        output.metadata.update(title="Été", creation_time="2020-05-04T03:02:01.000000Z")
        stream.metadata["timecode"] = "01:02:03:04"
        spans = enumerate([(0, 200, "One"), (200, 400, "Two")], start=1)
        tick = Fraction(1, 1000)
        output.set_chapters(
            [{"id": i, "start": a, "end": b, "time_base": tick, "metadata": {"title": t}} for i, (a, b, t) in spans]
        )

    source = make_video(tmp_path / f"a{first}", prepare=describe)

    with av.open(str(mender()(source, tmp_path / f"out{second}"))) as result:
        chapters = [(float(c["start"] * c["time_base"]), c["metadata"]["title"]) for c in result.chapters()]
        tags = {key.lower(): value for key, value in (result.metadata | result.streams.video[0].metadata).items()}

    assert chapters == [(0, "One"), (0.2, "Two")]
    assert (tags["title"], tags["timecode"], tags["creation_time"][:19]) == (
        "Été",
        "01:02:03:04",
        "2020-05-04T03:02:01",
    )
    assert "left out" not in caplog.text


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_cover_art_and_fonts_are_kept_or_named(suffix, tmp_path, caplog):
    cover = io.BytesIO()
    Image.new("RGB", (200, 200), "red").save(cover, "JPEG")

    def attach(output, _):
        output.add_attachment("cover.jpg", "image/jpeg", cover.getvalue())
        output.add_attachment("font.ttf", "font/ttf", b"glyphs")

    source = make_video(tmp_path / "a.mkv", prepare=attach)

    output = mender()(source, tmp_path / f"out{suffix}")

    with av.open(str(output)) as result:
        covers = [
            bytes(next(result.demux(s))) for s in result.streams.video if s.disposition & Disposition.attached_pic
        ]
        fonts = [stream.data for stream in result.streams.attachments]
        assert len(result.streams) == 1 + len(covers) + len(fonts)
    assert len(play(output).frames) == 10
    assert covers == [cover.getvalue()] * (suffix in (".mp4", ".mkv"))
    assert fonts == [b"glyphs"] * (suffix == ".mkv")
    assert caplog.text.count("left out") == 2 - len(covers) - len(fonts)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_camera_data_track_is_kept_or_named(suffix, tmp_path, caplog):
    def telemetry(output):
        return packets_of(output.add_data_stream("bin_data"), (0, 400, b"DEVC\0\0\0\0"))

    source = make_video(tmp_path / "a.mp4", tracks=[telemetry])

    with av.open(str(mender()(source, tmp_path / f"out{suffix}"))) as result:
        kept = [bytes(packet) for packet in result.demux() if packet.size and packet.stream.type == "data"]

    assert kept == [b"DEVC\0\0\0\0"] * (suffix in (".mp4", ".mov"))
    assert ("left out" in caplog.text) != bool(kept)


def test_tracks_are_interleaved(tmp_path):
    source = make_video(tmp_path / "a.mkv", pan(40), times=list(range(40)), tracks=[beep(start=20, at=20)])

    with av.open(str(mender()(source, tmp_path / "out.mp4"))) as result:
        order = sorted((packet.pos, packet.dts * packet.time_base) for packet in result.demux() if packet.size)

    assert all(a[1] <= b[1] + 1 for a, b in itertools.pairwise(order))
