"""What all benchmarks share: timing whole commands side by side, and the machine's matrix rate."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1", ORT_DISABLE_TELEMETRY="1")

PYTHON = [sys.executable]
PIXMEND = [sys.executable, "-m", "pixmend"]
REFERENCE_RATE = 186
"""GFLOP/s of the two AVX2 cores for which the time targets were set."""

_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""
_MATRIX = """
import time, torch
a = torch.rand(1, 256, 96, 96).contiguous(memory_format=torch.channels_last)
w, m = torch.rand(2048, 256, 1, 1), torch.rand(2048, 2048)
def rate(work, flops):
    def once():
        started = time.perf_counter(); work(); return time.perf_counter() - started
    return flops / min(once() for _ in range(8)) / 1e9
print(max(rate(lambda: m @ m, 2 * 2048**3), rate(lambda: torch.conv2d(a, w), 2 * a.numel() * 2048)))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def shared() -> Path:
    if "PIXMEND_TEST_DATA" not in os.environ:
        sys.exit("Set PIXMEND_TEST_DATA to the folder that holds data/ and reference/.")
    return Path(os.environ["PIXMEND_TEST_DATA"])


def measure(command: Sequence[object]) -> Cost:
    """Wall time and peak memory. A small launcher starts it, since a child inherits its parent's peak."""
    done = subprocess.run([*PYTHON, "-S", "-c", _LAUNCHER, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    seconds, kilobytes = map(float, done.stdout.split())
    return Cost(seconds, kilobytes * 1024 / 1e6)


def side_by_side(commands: Mapping[str, Sequence[object]], repeats: int = 3) -> dict[str, Cost]:
    """The median time and highest memory of each command, run in turn."""
    rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(repeats)]
    return {
        name: Cost(statistics.median(r[name].seconds for r in rounds), max(r[name].megabytes for r in rounds))
        for name in commands
    }


def matrix_rate() -> float:
    """GFLOP/s of a float32 matrix product, by the faster of PyTorch's two libraries for it."""
    return float(subprocess.check_output([*PYTHON, "-c", _MATRIX]))


class Timer:
    """`with Timer() as timer: ...`, and then `timer.seconds`."""

    def __enter__(self) -> "Timer":
        self._started = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds = time.perf_counter() - self._started


@dataclass(frozen=True)
class Row:
    """A line of the table in docs/benchmarks.md. The peer is set against `command`, or else against `python`."""

    work: str
    command: Cost | None = None
    python: Cost | None = None
    gigaflops: float = 0
    """Of the network's convolutions and matrix products, where there is a network."""
    peer: str = ""
    peer_cost: Cost | None = None
