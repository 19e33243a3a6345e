"""The process that calls `train`: its cores, its settings, and the workers that it may start."""

import json
import logging
import os
import signal
import subprocess
import sys
from functools import partial

import pytest
import torch

import pixmend
from pixmend.tasks import SUMMARIES
from pixmend.training import batches, workers
from support import assert_same_weights
from training import rig
from training.steps import BUILT_IN

HOST = """
import ctypes, json, os, random, signal, sys, warnings
import cv2, numpy, torch, pixmend

def refuse(event, arguments):
    assert not (event == "ctypes.dlsym" and arguments[1] == "mallopt"), "the allocator was changed"

def settings():
    cudnn = torch.backends.cudnn
    return {
        "environment": dict(os.environ),
        "signals": {int(number): repr(signal.getsignal(number)) for number in signal.valid_signals()},
        "filters": repr(warnings.filters),
        "threads": [torch.get_num_threads(), torch.get_num_interop_threads(), cv2.getNumThreads()],
        "flags": [cudnn.benchmark, cudnn.deterministic, cudnn.allow_tf32, torch.get_float32_matmul_precision(),
                  torch.backends.mkldnn.enabled, torch.is_grad_enabled(), torch.is_autocast_enabled("cpu")],
        "random": [hash(random.getstate()), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()],
    }

sys.addaudithook(refuse)
torch.set_num_threads(3)
before = settings()
keys = {"steps": 2, "workers": 1, "precision": "bf16"}
pixmend.train("upscale/tiny", *sys.argv[1:], overrides=keys, device="cpu")
print(json.dumps([before, settings(), sorted({"torch._dynamo", "timm"} & sys.modules.keys())]))
"""


def test_a_library_call_leaves_the_process_as_it_was_and_imports_no_compiler(photos, tmp_path):
    words = [sys.executable, "-c", HOST, photos, tmp_path / "run"]

    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})

    assert done.returncode == 0, done.stderr
    before, after, slow_imports = json.loads(done.stdout)
    assert after == before
    assert slow_imports == []
    assert json.loads((tmp_path / "run/run.json").read_text())["environment"]["threads"] == 1


def on_one_core(out):
    del os.environ["OMP_NUM_THREADS"]
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    torch.set_num_threads(4)
    seen = set()
    rig.train(out, task=rig.Brighten(on_score=lambda: seen.add(torch.get_num_threads())))
    return seen, torch.get_num_threads()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity")
def test_training_keeps_to_its_affinity(tmp_path, start):
    assert start(partial(on_one_core, tmp_path / "run")).result() == ({1}, 4)


@pytest.mark.parametrize(
    ("waiting", "working", "steps", "threaded", "cores", "count"),
    [
        (0.03, 1, 10**6, False, 16, 0),  # a small share
        (0.002, 0.01, 10**6, False, 16, 0),  # less than a handover
        (0.05, 0.1, 100, False, 16, 0),  # over before they have started
        (0.05, 0.1, 10**6, False, 1, 0),
        (0.05, 0.1, 10**6, False, 16, 1),
        (0.3, 0.11, 10**6, False, 16, 5),
        (0.3, 0.11, 10**6, False, 4, 3),
        (0.05, 0.1, 10**6, True, 16, 3),
        (0.05, 0.1, 10**6, True, 2, 0),  # one worker is no better than the thread
    ],
)
def test_workers_start_only_where_they_pay(monkeypatch, waiting, working, steps, threaded, cores, count):
    monkeypatch.setattr(workers, "cores", lambda: cores)

    assert workers.workers_wanted(waiting, working, steps, threaded) == count


@pytest.mark.parametrize("task", SUMMARIES)
def test_a_loading_thread_changes_nothing_though_validation_runs_beside_it(task, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "cores", lambda: 2)
    case = BUILT_IN[task]
    data, keys = case.write_data(tmp_path / "data"), case.overrides | {"steps": 3, "batch_size": 2, "validate_every": 2}

    runs = [
        pixmend.train(case.recipe, data, tmp_path / str(n), val=data, overrides=keys, workers=n) for n in (0, "auto")
    ]

    assert_same_weights(runs[0].model, runs[1].model)
    assert runs[0].scores == runs[1].scores


@pytest.mark.parametrize("failing", [False, True])
def test_moving_to_workers_and_back_changes_no_sample(straight, tmp_path, monkeypatch, caplog, failing):
    answers, parent = iter([0, 2]), os.getpid()
    monkeypatch.setattr(workers, "WINDOW_SECONDS", 0)
    monkeypatch.setattr(workers, "workers_wanted", lambda *_: next(answers))
    monkeypatch.setattr(workers, "is_built_in", lambda _: True)
    data = rig.Faulty(partial(fail_in_workers, parent), *[5] * failing)
    before = signal.getsignal(signal.SIGCHLD)

    with caplog.at_level(logging.INFO):
        run = rig.train(tmp_path, data)

    assert "moves to 2 worker" in caplog.text
    assert ("goes on without workers: A loader worker failed at step 5" in caplog.text) == failing
    assert_same_weights(run.model, straight.model)
    assert signal.getsignal(signal.SIGCHLD) == before


def fail_in_workers(parent, sample):
    return rig.break_down() if os.getpid() != parent else None


def test_a_run_that_named_other_defaults_continues_if_its_arithmetic_is_the_same(straight, tmp_path):
    rig.train(tmp_path, steps=4, precision="fp32", workers=0)

    with pytest.raises(pixmend.PixmendError, match="precision was fp32 and is now bf16"):
        rig.train(tmp_path, precision="bf16")
    assert_same_weights(rig.train(tmp_path).model, straight.model)
    before = rig.contents(tmp_path)
    rig.train(tmp_path, precision="fp32", workers=0)
    assert rig.contents(tmp_path) == before
