"""What this process may use: cores, and a device for PyTorch."""

from __future__ import annotations

import ctypes
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pixmend.errors import PixmendError

if TYPE_CHECKING:
    import torch


def cores() -> int:
    """The cores granted by affinity, a container's quota and `OMP_NUM_THREADS`."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with suppress(OSError, ValueError):  # no quota reads "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        limits.append(math.ceil(int(quota) / int(period)))
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["OMP_NUM_THREADS"]))
    return max(1, min(limits))


@contextmanager
def granted_threads() -> Iterator[None]:
    """Keep PyTorch to `cores` for a while. It sees affinity by itself, but not a container's quota."""
    import torch

    threads = torch.get_num_threads()
    if threads > cores():
        torch.set_num_threads(cores())
    try:
        yield
    finally:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)


def keep_freed_memory() -> None:
    """Have glibc reuse freed buffers, since faulting in fresh pages costs more than most passes over them.

    It affects the whole process, so only the command line calls it.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 256 << 20)
        mallopt(mmap_threshold, 32 << 20)


def means_cpu(name: str) -> bool:
    """Whether device `name` is the CPU, answered without importing PyTorch where there is no GPU driver."""
    if name != "auto":
        return name == "cpu"
    drivers = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "C:/Windows/System32/nvcuda.dll")
    return not any(Path(driver).exists() for driver in drivers) or torch_device(name).type == "cpu"


def torch_device(name: str) -> torch.device:
    """Resolve `auto`, `cpu`, `cuda`, `cuda:N` or `mps`."""
    import torch

    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present += ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available()
    if name not in present:
        raise PixmendError(f"Device {name} is not available here. Choose from: auto, {', '.join(present)}.")
    return torch.device(name)
