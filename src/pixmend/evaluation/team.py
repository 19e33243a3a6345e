"""This process's place among those that `torchrun` or `--devices` started. One alone imports no PyTorch."""

from __future__ import annotations

import atexit
import os
import re
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pixmend.errors import PixmendError, first_line
from pixmend.machine import torch_device

if TYPE_CHECKING:
    import torch
    from torch import Tensor
    from torch.distributed import Store


PEER_TIMEOUT = 1800
"""Seconds to wait for a process that is alive but silent, unless `PIXMEND_PEER_TIMEOUT` says otherwise."""


class PeerLost(PixmendError):
    """Another process failed, so the cause is in its message."""


def leads() -> bool:
    """Whether this is the one process that writes and prints."""
    return _world_size() == 1 or os.environ.get("RANK") == "0"


def _world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


@dataclass(frozen=True)
class Team:
    """Every process must make the same calls in the same order."""

    device_name: str
    rank: int = 0
    size: int = 1

    @cached_property
    def device(self) -> torch.device:
        return torch_device(self.device_name)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, count: int) -> range:
        """This process's indices below `count`."""
        return range(self.rank, count, self.size)

    def mean(self, values: Tensor) -> Tensor:
        if self.size == 1:
            return values
        from torch.distributed import all_reduce

        values = values / self.size
        all_reduce(values)
        return values

    def largest(self, number: int) -> int:
        if self.size == 1:
            return number
        import torch

        value = torch.tensor(number)
        torch.distributed.all_reduce(value, torch.distributed.ReduceOp.MAX)
        return int(value)

    def gather[T](self, value: T) -> list[T]:
        """Every process's `value`, by rank."""
        values = [value] * self.size
        if self.size > 1:
            from torch.distributed import all_gather_object

            all_gather_object(values, value)
        return values

    def from_leader[T](self, value: T) -> T:
        values = [value]
        if self.size > 1:
            from torch.distributed import broadcast_object_list

            broadcast_object_list(values, 0)
        return values[0]

    def copy_from_leader(self, tensors: Sequence[Tensor]) -> None:
        if self.size > 1:
            for tensor, leaders in zip(tensors, self.from_leader([t.cpu() for t in tensors]), strict=True):
                tensor.copy_(leaders)


def _unused_part(store: Store, rank: int, size: int, timeout: float) -> Store:
    """A corner of `store` that the processes agree on and that nobody has written to.

    `torchrun` keeps its store across restarts, and with it the addresses of dead processes. Its count of
    restarts differs between machines. So each process draws a ticket, and the first answers every ticket.
    """
    from torch.distributed import PrefixStore

    if rank:
        name = store.get(f"pixmend/answer/{store.add('pixmend/tickets', 1)}").decode()
        store.add(f"{name}/arrived", 1)
        return PrefixStore(name, store)
    name, answered, deadline = f"pixmend/{uuid.uuid4().hex}", 0, time.monotonic() + timeout
    while store.add(f"{name}/arrived", 0) < size - 1:
        if time.monotonic() > deadline:
            raise PeerLost(f"Not all of the {size} processes joined within {timeout:g} s.")
        while answered < store.add("pixmend/tickets", 0):
            answered += 1
            store.set(f"pixmend/answer/{answered}", name)
        time.sleep(0.02)
    return PrefixStore(name, store)


def _own_device(name: str) -> str:
    import torch

    device = torch_device(name)
    if device.type == "cpu":
        return "cpu"
    if str(device) != "cuda":
        raise PixmendError(f"Processes cannot share {name}. Use cpu, or cuda with CUDA_VISIBLE_DEVICES to pick GPUs.")
    index, present = int(os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    if index >= present:
        raise PixmendError(f"This machine has {present} GPU(s), too few to give one to each process.")
    torch.cuda.set_device(index)
    return f"cuda:{index}"


@contextmanager
def join_team(device_name: str, address: str = "env://") -> Iterator[Team]:
    """Meet the other processes, if there are any. The connection then lasts until this one exits."""
    size = _world_size()
    if size == 1:
        yield Team(device_name)
        return
    from torch import distributed as dist

    team = Team(_own_device(device_name), int(os.environ["RANK"]), size)
    try:
        if not dist.is_initialized():
            seconds = float(os.environ.get("PIXMEND_PEER_TIMEOUT", PEER_TIMEOUT))
            place: dict[str, Any] = {"rank": team.rank, "world_size": size, "timeout": timedelta(seconds=seconds)}
            store, _, _ = next(dist.rendezvous(address, **place))
            store.set_timeout(place["timeout"])
            # Beside NCCL, gloo carries flags and objects without stalling the GPU.
            backend = "gloo" if team.device_name == "cpu" else "cpu:gloo,cuda:nccl"
            dist.init_process_group(backend, store=_unused_part(store, team.rank, size, seconds), **place)
            atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
        yield team
    except RuntimeError as error:
        if not (isinstance(error, dist.DistError) or re.search("gloo|by peer|pair closure", str(error))):
            raise
        cause = first_line(error).rpartition("] ")[2].split(". ")[0]
        raise PeerLost(f"Another process of this job has died or stopped answering ({cause:.200}).") from error
