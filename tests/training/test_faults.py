"""Signals, kills, damage, a full disk, no memory and bad numbers. Each run must still end with the right weights."""

import resource
import shutil
import signal
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load_file

from pixmend import PixmendError
from support import assert_same_weights
from training import rig
from training.rig import Brighten, Faulty


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def assert_resumes(out, straight):
    def check():
        run = rig.train(out)
        assert_same_weights(run.model, straight.model)
        assert_same_weights(run.best, straight.best)
        for key in ("loss", "val/val/psnr", "best/val/psnr"):
            ours, theirs = ([(row["step"], row[key]) for row in rig.rows(at, key)] for at in (out, straight.folder))
            assert ours == theirs
        assert not list(out.rglob(".pixmend-*"))

    return check


def assert_failed(process, message):
    assert process.wait() == 1
    assert message in process.text
    assert "Traceback" not in process.text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_stops_within_the_step(out, start, assert_resumes, number):
    process = start(partial(rig.train, out, Faulty(partial(rig.signal_self, number), 3)))

    assert process.wait() == 128 + number
    assert f"Stopped by {number.name} and saved at step 3" in process.text
    assert rig.steps_saved(out) == [2, 3]
    assert_resumes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_job_spares_the_loader_until_the_save(out, start, assert_resumes, number):
    task = Brighten(on_score=partial(rig.signal_group, number))

    process = start(partial(rig.train, out, task=task, workers=2))

    assert process.wait() == 128 + number
    assert "Traceback" not in process.text
    assert (rig.steps_saved(out), rig.rows(out, "val/val/psnr")) == ([2], [])  # validation did not hold it up
    assert_resumes()


def test_a_second_ctrl_c_ends_a_hung_run_and_its_workers(out, start, tmp_path):
    process = start(partial(rig.train, out, Faulty(partial(rig.sleep_on, tmp_path / "hung"), 1), workers=1))
    rig.wait_for((tmp_path / "hung").exists)
    job = psutil.Process(process.pid)
    [worker] = job.children()

    for _ in range(2):
        job.send_signal(signal.SIGINT)
        process.process.join(1.5)

    assert process.wait() == 130
    rig.wait_for(lambda: rig.is_gone(worker))


@pytest.mark.parametrize(
    ("name", "nth"),
    [("run.json", 1), ("metrics.jsonl", 1), ("step-*.pt", 1), ("step-*.pt", 3), ("best.*", 2), ("model.*", 1)],
)
def test_kill_9_in_the_middle_of_a_write(out, start, assert_resumes, name, nth):
    process = start(partial(rig.die_on_replacing, name, nth, partial(rig.train, out)))

    assert process.wait() == -signal.SIGKILL
    assert_resumes()


def test_a_live_run_is_locked_until_it_is_killed(out, start, assert_resumes, tmp_path):
    process = start(partial(rig.train, out, Faulty(partial(rig.sleep_on, tmp_path / "hung"), 4), workers=1))
    rig.wait_for(lambda: (tmp_path / "hung").exists() and "step 3/6" in (out / "train.log").read_text())
    before, [worker] = rig.contents(out), psutil.Process(process.pid).children()

    with pytest.raises(PixmendError, match="Another process is training"):
        rig.train(out)
    assert rig.contents(out) == before

    process.process.kill()  # the trainer alone, which orphans its worker
    with (out / "metrics.jsonl").open("a") as file:
        file.write('{"step": 4, "lo')
    assert_resumes()
    rig.wait_for(lambda: rig.is_gone(worker))


def flip_a_weight(data, folder):
    at = data.index(load_file(folder / "model.safetensors")["0.weight"].numpy().tobytes())
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize("damage", [lambda data, _: data[:-100], lambda data, _: b"", flip_a_weight])
def test_a_damaged_checkpoint_falls_back_and_says_so(out, straight, assert_resumes, caplog, damage):
    newest = shutil.copytree(straight.folder, out) / "checkpoints/step-000000006.pt"
    newest.write_bytes(damage(newest.read_bytes(), out))

    assert_resumes()

    for text in (caplog.text, (out / "train.log").read_text()):
        assert "step-000000006.pt is damaged" in text
        assert "Continuing from step 4" in text


def test_a_run_with_no_sound_checkpoint_does_not_start_over_silently(out, straight):
    for path in shutil.copytree(straight.folder, out).glob("checkpoints/*"):
        path.write_bytes(b"lost")

    with pytest.raises(PixmendError, match=r"Every checkpoint .* is damaged"):
        rig.train(out)


def test_no_room_for_a_checkpoint(out, start):
    rig.train(out, val=(), steps=2)
    room = (out / "checkpoints/step-000000002.pt").stat().st_size - 100

    process = start(partial(rig.capped, resource.RLIMIT_FSIZE, room, partial(rig.train, out, val=())))

    assert_failed(process, "File too large. Make room")
    assert "step 4/6" in process.text
    assert [path.name for path in (out / "checkpoints").iterdir()] == ["step-000000002.pt"]
    assert_same_weights(rig.train(out, val=()).model, rig.train(out.parent / "whole", val=()).model)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_the_log(out, start, assert_resumes):
    rig.train(out, steps=2)
    (out / "train.log").unlink()
    (out / "train.log").symlink_to("/dev/full")

    assert_failed(start(partial(rig.train, out)), "No space left on device. Make room")

    (out / "train.log").unlink()
    assert_resumes()


@pytest.mark.parametrize(
    ("fault", "workers", "message"),
    [
        (rig.allocate_too_much, 0, "Ran out of memory. Raise accumulate"),
        (rig.allocate_too_much, 1, "Ran out of memory. Raise accumulate"),
        (rig.break_down, 2, "A loader worker failed at step 4 with KeyError: 'no such frame'"),
        (partial(rig.signal_self, signal.SIGKILL), 1, "It may have run out of memory"),
        (rig.outgrow_shared_memory, 1, "ran out of shared memory"),
    ],
)
def test_failures_give_their_cause(out, start, assert_resumes, fault, workers, message):
    rig.train(out, steps=2)

    assert_failed(start(partial(rig.train, out, Faulty(fault, 4), workers=workers)), message)

    assert message in (out / "train.log").read_text()
    assert_resumes()


def infinite_target(sample):
    return {**sample, "target": sample["target"] + np.inf}


class AbsoluteOnly(Brighten):
    """Its gradient stays finite when its loss is not."""

    def losses(self, network, batch):
        return {"absolute": (network(batch["input"]) - batch["target"]).abs().mean()}


@pytest.mark.parametrize(("fault", "task"), [(rig.not_a_number, Brighten), (infinite_target, AbsoluteOnly)])
def test_a_step_that_is_not_finite_changes_nothing(out, caplog, fault, task):
    run = rig.train(out, Faulty(fault, 3), task("stateful"), ema=0.5, checkpoint_every=1, keep_checkpoints=9)

    before, after = rig.checkpoint(out, 2), rig.checkpoint(out, 3)
    for part in ("networks", "average"):
        torch.testing.assert_close(after[part], before[part], atol=0, rtol=0)
    torch.testing.assert_close(after["optimisers"][0]["state"], before["optimisers"][0]["state"], atol=0, rtol=0)
    assert "Skipped step 3" in caplog.text
    assert [row.get("skipped") for row in rig.rows(out, "loss")] == [None, None, 1, 1, 1, 1]
    assert np.isfinite(run.scores["val"]["psnr"])


@pytest.mark.parametrize(("steps", "precision", "streak"), [(100, "fp32", 20), (100, "fp16", 20), (8, "fp32", 4)])
def test_a_streak_stops_the_run_with_advice_and_keeps_the_good_checkpoints(out, steps, precision, streak):
    with pytest.raises(PixmendError, match=rf"(?s)since step 5 \({streak} in a row\).*lower optim.lr"):
        rig.train(out, Faulty(rig.not_a_number, *range(5, 101)), steps=steps, precision=precision)

    assert 4 in rig.steps_saved(out)
    assert not (out / "model.safetensors").exists()
