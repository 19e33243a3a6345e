"""`--devices`: one function on several processes of this machine, as `torchrun` would start them.

They meet through a file and talk over loopback. Their arguments travel by pipe, out of sight of `ps`.
"""

import logging
import multiprocessing
import os
import pickle
import signal
import socket
import tempfile
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from pixmend.errors import PixmendError
from pixmend.evaluation.team import PeerLost, join_team
from pixmend.machine import cores, keep_freed_memory
from pixmend.messages import show_messages
from pixmend.training.faults import die_with_parent, handling_stop_signals

GRACE_SECONDS = 10
"""Once one process has failed, how long the others have to notice before they are killed."""


def _environment(rank: int, count: int) -> dict[str, str]:
    loopback = next((name for _, name in socket.if_nameindex() if name.startswith("lo")), "lo")
    return {
        **dict.fromkeys(("RANK", "LOCAL_RANK"), str(rank)),
        **dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(count)),
        **dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), loopback),
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(max(1, cores() // count))),
    }


def _work(pipe: Connection, environment: dict[str, str], device: str, store: str, level: int) -> None:
    try:
        die_with_parent()
        keep_freed_memory()
        os.environ.update(environment)
        multiprocessing.set_start_method(None, force=True)  # so that loader workers start the platform's own way
        show_messages(level if environment["RANK"] == "0" else logging.ERROR)
        function = pipe.recv_bytes()
        import torch

        torch.set_num_threads(int(environment["OMP_NUM_THREADS"]))  # the user's script may have imported it already
        with join_team(device, store):
            outcome = pickle.loads(function)()
    except (PixmendError, OSError, KeyboardInterrupt, SystemExit) as error:
        outcome = error
    except Exception:
        outcome = RuntimeError(f"Process {environment['RANK']} failed:\n{traceback.format_exc()}")
    pipe.send(outcome)


def _collect(pipes: list[Connection], processes: list[Any]) -> list[Any]:
    """What each process returned or raised, in the order that they did."""
    outcomes, waiting, deadline = [], dict(zip(pipes, processes, strict=True)), None
    while waiting and (ready := wait(list(waiting), deadline and max(0, deadline - time.monotonic()))):
        for pipe in [pipe for pipe in waiting if pipe in ready]:
            process = waiting.pop(pipe)
            try:
                outcomes.append(pipe.recv())
            except EOFError, ConnectionError:
                process.join()
                code = process.exitcode
                how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
                why = ", which often means that memory ran out" if code == -9 else ""
                outcomes.append(
                    PixmendError(f"Process {pipes.index(pipe)} {how}{why}. Repeat the command to continue.")
                )
            if isinstance(outcomes[-1], BaseException):
                deadline = deadline or time.monotonic() + GRACE_SECONDS
    return outcomes


def launch[T](function: Callable[[], T], count: int, device: str) -> T:
    """The result of `function`, which must pickle, or the error that was the first cause of failure."""
    if "WORLD_SIZE" in os.environ:
        raise PixmendError("--devices starts its own processes. Leave it out under torchrun.")
    context, level = multiprocessing.get_context("spawn"), logging.getLogger("pixmend").getEffectiveLevel()
    payload = pickle.dumps(function)  # plainly, since multiprocessing's own way would share the tensors
    pipes: list[Any] = []
    processes: list[Any] = []

    def forward(number: int) -> None:
        for process in processes:
            if process.is_alive():
                os.kill(process.pid, number)

    with tempfile.TemporaryDirectory(prefix="pixmend-") as folder:
        store = f"file://{Path(folder, 'store').as_posix()}"
        try:
            for rank in range(count):
                ours, theirs = context.Pipe()
                process = context.Process(target=_work, args=(theirs, _environment(rank, count), device, store, level))
                process.start()
                theirs.close()
                pipes.append(ours)
                processes.append(process)
            for pipe in pipes:
                pipe.send_bytes(payload)
            with handling_stop_signals(forward):
                outcomes = _collect(pipes, processes)
        finally:
            for process in processes:
                process.join(2)
                process.kill()
                process.join()
    errors = [outcome for outcome in outcomes if isinstance(outcome, BaseException)]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, PeerLost))
    return outcomes[0]
