import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pixmend import PixmendError
from pixmend.contracts import Footprint
from pixmend.files import staging_folder, sweep_drafts
from pixmend.inference import batch
from pixmend.media.photo import Photo
from support import cli, write_photos
from video import Same, make_video, mender, pan, play


class Measures(Photo):
    """Stands in for results that are not display pictures."""

    suffixes = (".tif",)


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


def test_a_batch_does_photos_and_videos_and_carries_on_past_bad_files(photos, tmp_path):
    (photos / "inner").mkdir()
    make_video(photos / "inner/clip.MOV")
    make_video(photos / "old.avi", codec="mpeg4")
    (photos / "0.png").write_bytes(b"no picture")
    (photos / "empty.mp4").touch()

    with pytest.raises(PixmendError, match=r"(?s)Wrote 7 of 9 .*0\.png .*not a picture.*empty\.mp4 is empty"):
        mender()(photos, tmp_path / "out", quality=50)

    assert names(tmp_path / "out") == [*(f"{index}.png" for index in range(1, 6)), "inner/clip.MOV", "old.mp4"]
    assert len(play(tmp_path / "out/old.mp4").frames) == 10


def test_nothing_is_replaced_unasked(photos, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "3.png").write_text("mine")

    for temporal in (False, True):
        with pytest.raises(PixmendError, match=r"3\.png already exists"):
            mender(temporal=temporal)(photos, out)
        assert names(out) == ["3.png"]
    for temporal in (False, True):
        mender(temporal=temporal, extras=["negative"])(photos, out, skip_existing=True)
        assert (out / "3.png").read_text() == "mine"
        assert len(names(out)) == 11
        (out / "4.png").unlink()  # as if killed between a result and its extra
    mender()(photos, out, overwrite=True)
    np.testing.assert_array_equal(Image.open(out / "3.png"), Image.open(photos / "3.png"))


def test_the_frames_of_an_earlier_video_are_guarded(tmp_path, caplog):
    long, short = make_video(tmp_path / "long.mp4", pan(5)), make_video(tmp_path / "short.mp4", pan(3))
    mender()(long, tmp_path / "out")

    with pytest.raises(PixmendError, match="already exists"):
        mender()(short, tmp_path / "out")
    mender()(short, tmp_path / "out", overwrite=True)

    assert "also holds 2 frames from before, starting at 000003.png" in caplog.text


def test_originals_are_safe_even_with_overwrite(tmp_path):
    folder = write_photos(tmp_path / "a", 1)
    write_photos(folder / "a", 1)

    for source, output in ((folder, folder), (folder, tmp_path), (folder / "0.png", folder)):
        with pytest.raises(PixmendError, match="original"):
            mender()(source, output, overwrite=True)


def test_an_output_folder_inside_the_input_is_not_read_again(photos):
    for _ in range(2):
        mender()(photos, photos / "out", overwrite=True)

    assert len(names(photos / "out")) == 6


def test_two_sources_never_share_a_result(photos, tmp_path):
    Image.open(photos / "0.png").save(photos / "0.jpg")

    with pytest.raises(PixmendError, match="would both become"):
        mender(output=Measures())(photos, tmp_path / "out")


def test_a_final_slash_names_a_folder(photos, tmp_path):
    assert cli("upscale", photos / "0.png", "-o", f"{tmp_path}/new.dir/", "--scale", 2).code == 0
    mender()(make_video(tmp_path / "a.mp4", pan(1)), f"{tmp_path}/new.dir/")

    assert names(tmp_path / "new.dir") == ["0.png", "000000.png"]


def test_a_one_frame_video_can_become_a_picture(tmp_path):
    assert Image.open(mender()(make_video(tmp_path / "a.mp4", pan(1)), tmp_path / "a.png")).size == (64, 48)


def test_results_that_are_not_display_pictures_go_to_frames(tmp_path):
    (tmp_path / "in").mkdir()
    source, measure = make_video(tmp_path / "in/a.mp4", pan(2)), mender(output=Measures())

    with pytest.raises(PixmendError, match="cannot be stored as video"):
        measure(source, tmp_path / "a.mp4")

    assert names(measure(source, tmp_path / "one")) == ["000000.tif", "000001.tif"]
    assert names(measure(source.parent, tmp_path / "all")) == ["a_mp4/000000.tif", "a_mp4/000001.tif"]


def test_a_temporal_task_takes_a_folder_of_videos_one_by_one(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a.mp4", "b.mkv"):
        make_video(tmp_path / "in" / name)

    assert names(mender(temporal=True)(tmp_path / "in", tmp_path / "out")) == ["a.mp4", "b.mkv"]


@pytest.mark.parametrize("output", ["out", "out.mp4"])
def test_a_clip_that_fails_part_way_leaves_nothing(output, photos, tmp_path):
    Image.new("RGB", (9, 9)).save(photos / "4.png")

    with pytest.raises(PixmendError, match="one size"):
        mender(temporal=True)(photos, tmp_path / output)

    assert list(tmp_path.iterdir()) == [photos]


@pytest.mark.parametrize(
    ("output", "flags", "message"),
    [
        ("out", ["--fps", 30], "--fps applies only when the output is a video"),
        ("out", ["--lossless"], "--lossless applies only"),
        ("out.mp4", ["--drop-tracks"], "only when the input is a video"),
        ("out", ["--overwrite", "--skip-existing"], "contradict"),
        ("out.jpg", [], "must be a folder or a video"),
    ],
)
def test_flags_that_do_not_apply_are_errors(output, flags, message, photos, tmp_path):
    outcome = cli("upscale", photos, "-o", tmp_path / output, *flags)

    assert (outcome.code, message in outcome.err) == (1, True)
    assert list(tmp_path.iterdir()) == [photos]


def test_a_picture_too_large_for_its_format_is_refused_before_the_work(photos, tmp_path):
    huge = Same(watch=lambda _: pytest.fail("the work began"))
    huge.output_size = lambda size: (10, 70_000)

    with pytest.raises(PixmendError, match="70000x10"):
        mender(huge)(photos / "0.png", tmp_path / "a.jpg")


@pytest.mark.parametrize(("room", "together"), [(10**6, 6), (3 * 2 * 64 * 80, 3), (100, 1)])
def test_photos_are_done_together_only_while_they_fit_in_memory(room, together, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "tile_threads", lambda: 8)
    monkeypatch.setattr(batch, "PIXELS_AT_ONCE", room)
    meeting, seats = threading.Barrier(together, timeout=60), threading.Semaphore(together)

    def watch(_):
        assert seats.acquire(blocking=False)
        meeting.wait()
        threading.Event().wait(0.03)
        seats.release()

    assert len(names(mender(Same(Footprint(tile=100), watch))(photos, tmp_path / "out"))) == 6


def test_shards_split_a_batch_and_leave_a_lone_clip_to_the_first(photos, tmp_path):
    for rank in range(4):
        mender()(photos, tmp_path / f"part{rank}", shard=(rank, 4))
        mender()(photos, tmp_path / "out", shard=(rank, 4))
        mender()(photos, tmp_path / "out.mp4", shard=(rank, 4))

    assert [len(names(tmp_path / f"part{rank}")) for rank in range(4)] == [2, 2, 1, 1]
    assert names(tmp_path / "out") == names(photos)


_STOPPED_WHILE_WRITING = """
import os, sys, time
from pixmend.cli import main
from pixmend.media.photo import Photo

number, write = int(sys.argv.pop()), Photo.write

def stop(self, frame, path):
    if path.name == "3.png":
        path.write_bytes(b"half a file")
        os.kill(os.getpid(), number)
        time.sleep(0.2)
    write(self, frame, path)

Photo.write = stop
main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_batch_leaves_whole_files_and_can_be_continued(number, photos, tmp_path):
    out = tmp_path / "out"
    words = ["upscale", photos, "-o", out, "--scale", "2"]
    assert cli("upscale", photos, "-o", tmp_path / "whole", "--scale", 2).code == 0

    stopped = subprocess.run(
        [sys.executable, "-c", _STOPPED_WHILE_WRITING, *words, str(int(number))],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs inherit it ignored
    )

    assert stopped.returncode != 0
    assert "Traceback" not in stopped.stderr
    assert 3 <= len(list(out.glob("*.png"))) < 6
    assert bool(list(out.glob(".*"))) == (number == signal.SIGKILL)
    assert "--skip-existing" in cli(*words).err
    assert cli(*words, "--skip-existing").code == 0
    assert names(out) == names(photos)
    for name in names(out):
        np.testing.assert_allclose(Image.open(out / name), Image.open(tmp_path / "whole" / name), atol=1)


def test_a_live_draft_is_not_swept(tmp_path):
    with staging_folder(tmp_path / "a") as stage:
        Path(stage, "a").touch()
        sweep_drafts(tmp_path)

        assert (stage / "a").exists()


def test_torchrun_splits_a_folder_and_reports_a_failure_only_when_all_are_done(photos, tmp_path):
    for index in (0, 2, 4):  # the first process's whole share, so that it is done long before the other
        (photos / f"{index}.png").write_bytes(b"no picture")
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]

    done = subprocess.run(
        [*launch, "-m", "pixmend", "upscale", photos, "-o", tmp_path / "out", "--scale=2", "--device=cpu"],
        capture_output=True,
        text=True,
    )

    assert done.returncode == 1
    assert done.stderr.count("Wrote 0 of 3 files") == 1
    assert names(tmp_path / "out") == ["1.png", "3.png", "5.png"]


def test_a_job_array_splits_a_folder_by_its_variables(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "3")
    monkeypatch.delenv("MASTER_ADDR", raising=False)

    assert cli("upscale", photos, "-o", tmp_path / "out", "--scale", 2).code == 0
    assert names(tmp_path / "out") == ["1.png", "4.png"]


def test_eval_writes_a_report_and_does_not_replace_it(photos, tmp_path):
    words = ["eval", "upscale", "--data", photos, "--scale", 2, "--report", tmp_path / "page.html"]

    assert cli(*words).code == 0
    assert "data:image" in (tmp_path / "page.html").read_text()
    assert "already exists" in cli(*words).err
