"""A tiny task with a place to plant faults, and real processes that cost no import of PyTorch."""

import contextlib
import itertools
import json
import multiprocessing
import os
import pickle
import resource
import signal
import socket
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import torch
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook

import pixmend
from contract.cases.toys import Toy
from pixmend.api.training import open_recipe
from pixmend.contracts import Item
from pixmend.data.own import OwnDataset
from pixmend.messages import show_messages
from pixmend.metrics.fidelity import psnr

LOOPBACK = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
BATCH = 4
RECIPE = {
    "steps": 6,
    "batch_size": BATCH,
    "optim": {"lr": 1e-2},
    "holdout": 0,
    "log_every": 1,
    "validate_every": 2,
    "checkpoint_every": 2,
}


def pairs(count=8, seed=0, gain=2):
    inputs = np.random.default_rng(seed).random((count, 3, 6, 6), np.float32) / 2
    return [(picture, gain * picture) for picture in inputs]


class Brighten(Toy):
    """`layers` picks the network: plain, or with batch statistics and dropout."""

    name = "brighten"
    metrics = {"psnr": "higher", "brightness": "lower"}

    def __init__(self, layers="plain", on_score=None):
        self.layers, self.on_score = layers, on_score

    def build(self, architecture, weights):
        middle = [nn.BatchNorm2d(8), nn.Dropout(0.1)] if self.layers == "stateful" else []
        return nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), *middle, nn.Tanh(), nn.Conv2d(8, 3, 1))

    def losses(self, network, batch):
        error = network(batch["input"]).float() - batch["target"]
        return {"square": error.square().mean(), "absolute": 0.1 * error.abs().mean()}

    def score(self, example, results):
        if self.on_score:
            self.on_score()
        [frame], truth = results, example.truth.first.pixels
        scores = {"psnr": psnr(frame.pixels, truth, 1), "brightness": float(frame.pixels.mean())}
        yield Item(example.name, scores, (example.clip.first.pixels, frame.pixels, truth))


class Faulty(OwnDataset):
    """The usual data, but the last sample of each of `steps` (counted from 1) passes through `fault`."""

    def __init__(self, fault, *steps):
        super().__init__(pairs())
        self.fault, self.positions = fault, {step * BATCH - 1 for step in steps}

    def sample(self, draw):
        sample = super().sample(draw)
        return (self.fault(sample) or sample) if draw.position in self.positions else sample


def not_a_number(sample):
    return {**sample, "input": sample["input"] * np.nan}


def signal_self(number, *_):
    os.kill(os.getpid(), number)


def signal_group(number, *_):
    """As a terminal or a scheduler does. `Process` gives each job a group of its own."""
    assert os.getpgrp() == int(os.environ["RIG_GROUP"])
    os.killpg(0, number)


def train(out, data=None, task=None, val=None, keys=None, **more):
    val = {"val": pairs(5, seed=1)} if val is None else val
    return pixmend.train(RECIPE, data or pairs(), out, task=task or Brighten(), val=val, overrides=keys, **more)


def rows(folder, key):
    """The rows of `metrics.jsonl` that have `key`."""
    lines = (folder / "metrics.jsonl").read_text().splitlines()
    return [row for row in map(json.loads, lines) if key in row]


def steps_saved(folder):
    return sorted(int(path.stem[5:]) for path in folder.glob("checkpoints/step-*.pt"))


def checkpoint(folder, step):
    return torch.load(folder / "checkpoints" / f"step-{step:09d}.pt")


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if is_kept(path)}


def is_kept(path):
    return path.is_file() and path.name != ".lock"


def command(*words):
    from pixmend.cli import main

    sys.argv = ["pixmend", *map(str, words)]
    try:
        main()
    except SystemExit as stop:
        if stop.code:
            raise


def forking(call):
    """Let `devices` fork rather than import PyTorch afresh; this process has started no threads."""
    fork = multiprocessing.get_context("fork")
    with mock.patch.object(multiprocessing, "get_context", lambda _: fork):
        return call()


def capped(limit, size, call):
    resource.setrlimit(limit, (size, resource.getrlimit(limit)[1]))
    return call()


def with_little_memory(call):
    return capped(resource.RLIMIT_AS, psutil.Process().memory_info().vms + (300 << 20), call)


def refusals(recipes):
    messages = []
    for path in recipes:
        try:
            open_recipe(path, {})
        except pixmend.PixmendError as error:
            messages.append(str(error))
    return messages


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["pytest", "cv2", "torch._dynamo", "pixmend.api", "pixmend.training.loop"])


def _child(call, environment, files):
    os.setsid()
    os.environ.update(environment, RIG_GROUP=str(os.getpid()))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    multiprocessing.set_start_method(None, force=True)
    torch.set_num_threads(1)
    with files.with_suffix(".txt").open("w") as text:
        os.dup2(text.fileno(), 1)
        os.dup2(text.fileno(), 2)
    show_messages()
    try:
        files.with_suffix(".pickle").write_bytes(pickle.dumps(call()))
    except pixmend.PixmendError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


class Process:
    """`call` in a process of its own, forked from one that has only imported."""

    def __init__(self, call, files: Path, **environment):
        self.files = files
        environment = {**os.environ, "OMP_NUM_THREADS": "1", **environment}
        self.process = _CONTEXT.Process(target=_child, args=(call, environment, files))
        self.process.start()
        self.pid = self.process.pid

    def wait(self):
        """The exit status."""
        self.process.join(300)
        code = self.process.exitcode
        if code is None:
            self.kill()
        assert code is not None, f"It hung:\n{self.text}"
        return code

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.join()

    @property
    def text(self):
        return self.files.with_suffix(".txt").read_text()

    def result(self):
        assert self.wait() == 0, self.text
        return pickle.loads(self.files.with_suffix(".pickle").read_bytes())


def allocate_too_much(*_):
    torch.empty(1 << 48, dtype=torch.uint8)


def break_down(*_):
    raise KeyError("no such frame")


def sleep_on(marker, *_):
    """Hang, as on a dead network drive, and show that it has begun."""
    marker.touch()
    time.sleep(600)


def on_rank(rank, fault, *arguments):
    return fault(*arguments) if os.environ["RANK"] == str(rank) else None


def in_turn(*calls):
    return [call() for call in calls]


def count_syncs(out):
    """How many times the gradients cross between processes."""
    syncs, original = [], nn.parallel.DistributedDataParallel.__init__

    def counting(self, *arguments, **settings):
        original(self, *arguments, **settings)
        self.register_comm_hook(None, lambda _, bucket: syncs.append(1) or allreduce_hook(None, bucket))

    with mock.patch.object(nn.parallel.DistributedDataParallel, "__init__", counting):
        train(out, accumulate=2)
    return len(syncs)


def train_in_own_folder(parent, **more):
    """As on machines that share no disk. Returns this process's own weights."""
    torch.manual_seed(0)
    network = Brighten().build({}, {})
    train(parent / os.environ.get("RANK", "alone"), network=network, **more)
    return {name: tensor.numpy() for name, tensor in network.state_dict().items()}


def die_on_replacing(name, nth, call):
    """SIGKILL with the `nth` draft of the file `name` half written."""
    count, original = itertools.count(1), Path.replace

    def replace(draft, target):
        if draft.match(name) and next(count) == nth:
            os.truncate(draft, draft.stat().st_size // 2)
            signal_self(signal.SIGKILL)
        return original(draft, target)

    with mock.patch.object(Path, "replace", replace):
        call()


def outgrow_shared_memory(_):
    """Shared memory is a file, so a limit on files stands in for a small /dev/shm."""
    capped(resource.RLIMIT_FSIZE, 100, lambda: None)


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def torchrun(*words):
    from torch.distributed.run import main

    main(list(map(str, words)))
