"""`in_python.py JOB RESULT`: time a pickled job's Python call, and count its network's arithmetic."""

import json
import pickle
import resource
import statistics
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from jobs import Train
from pixmend.inference.graphs import GraphFunction
from pixmend.inference.network import LoadedNetwork


def flops(work: Callable[[], object]) -> int:
    from torch.utils.flop_counter import FlopCounterMode

    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops()


def step_flops(job: Train) -> float:
    from peers.plain_loop import PlainLoop

    return flops(PlainLoop(job, batch_size=1).step) * job.keys["batch_size"]


class Tally:
    """Notes what the networks are given, so that their work can be counted once the clock has stopped."""

    def __init__(self) -> None:
        self.graphs: dict[GraphFunction, tuple[tuple[np.ndarray, ...], int]] = {}
        self.used_pytorch = False

    def watch(self, work: Callable[[], object]) -> None:
        call, run = GraphFunction.__call__, LoadedNetwork._tensor

        def graph_call(graph: GraphFunction, *arrays: np.ndarray, **keys: Any) -> np.ndarray:
            first, size = self.graphs.get(graph, (arrays, 0))
            self.graphs[graph] = first, size + arrays[0].size
            return call(graph, *arrays, **keys)

        def pytorch_call(*arguments: Any) -> Any:
            self.used_pytorch = True
            return run(*arguments)

        self.graphs, self.used_pytorch = {}, False
        with (
            mock.patch.object(GraphFunction, "__call__", graph_call),
            mock.patch.object(LoadedNetwork, "_tensor", pytorch_call),
        ):
            work()

    def flops(self, work: Callable[[], object]) -> float:
        if not self.used_pytorch:
            return sum(
                flops(lambda graph=graph, first=first: graph._eager(*first)) * size / first[0].size
                for graph, (first, size) in self.graphs.items()
            )
        counts, run = [], LoadedNetwork._tensor

        def counted(*arguments: Any) -> Any:  # a counter sees only its own thread
            results = []
            counts.append(flops(lambda: results.append(run(*arguments))))
            return results[0]

        with mock.patch.object(LoadedNetwork, "_tensor", counted):
            work()
        return sum(counts)


def main(job: Any, warm_up: Any) -> tuple[float, float, float]:
    loaded, tally, times = {}, Tally(), []
    if isinstance(job, Train):
        job.call(loaded)
        times.append(job.step()[0])
    else:
        warm_up.call(loaded)
        while len(times) < 5 and sum(times) < 2:
            times.append(timeit.timeit(lambda: tally.watch(lambda: job.call(loaded)), number=1))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    work = step_flops(job) if isinstance(job, Train) else tally.flops(lambda: job.call(loaded))
    return statistics.median(times), megabytes, work / 1e9


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(main(*pickle.loads(Path(sys.argv[1]).read_bytes()))))
