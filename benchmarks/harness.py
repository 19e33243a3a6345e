"""What all benchmarks share: timing whole commands side by side, and the machine's matrix rate."""

import os
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1", ORT_DISABLE_TELEMETRY="1")

PYTHON = [sys.executable]
PIXMEND = [sys.executable, "-m", "pixmend"]
PEERS = Path(__file__).parent / "peers"
DEVICE = os.environ.get("PIXMEND_BENCHMARK_DEVICE", "cpu")

_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""
_MATRIX = """
import sys, time, torch
torch.set_default_device(sys.argv[1])
a = torch.rand(1, 256, 96, 96).contiguous(memory_format=torch.channels_last)
w, m = torch.rand(2048, 256, 1, 1), torch.rand(2048, 2048)
def rate(work, flops):
    def once():
        started = time.perf_counter(); work()[0, 0].cpu(); return time.perf_counter() - started
    return flops / min(once() for _ in range(8)) / 1e9
print(max(rate(lambda: m @ m, 2 * 2048**3), rate(lambda: torch.conv2d(a, w), 2 * a.numel() * 2048)))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float | None = None

    def __str__(self) -> str:
        seconds = f"{self.seconds:.0f}" if self.seconds >= 100 else f"{self.seconds:#.3g}".rstrip(".")
        return f"{seconds} s" + (f", {self.megabytes:,.0f} MB" if self.megabytes else "")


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


def side_by_side(*commands: Sequence[object], budget: float = 5) -> list[Cost]:
    """Each command's median time and highest memory. They run in turn, up to five times while `budget` seconds last."""
    rounds: list[list[Cost]] = []
    while len(rounds) < 5 and sum(cost.seconds for costs in rounds for cost in costs) < budget:
        rounds.append([measure(command) for command in commands])
    return [
        Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes or 0 for cost in costs))
        for costs in zip(*rounds, strict=True)
    ]


def in_turn(*works: Callable[[], object], rounds: int = 7) -> list[Cost]:
    """The median time of each function, in this process, after one round of warming up."""
    times = [[timeit.timeit(work, number=1) for work in works] for _ in range(rounds + 1)]
    return [Cost(statistics.median(seconds)) for seconds in zip(*times[1:], strict=True)]


def matrix_rate() -> float:
    """GFLOP/s of a float32 matrix product, by the faster of PyTorch's two libraries for it."""
    return float(subprocess.check_output([*PYTHON, "-c", _MATRIX, DEVICE]))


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
