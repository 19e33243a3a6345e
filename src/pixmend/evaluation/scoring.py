"""Running examples through the runner and averaging what the protocol makes of the results."""

import copy
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from pixmend.contracts import Example, Item, Network, Options, Predictor, Protocol, Task
from pixmend.files import atomic
from pixmend.inference.runner import run
from pixmend.media.frame import Content, Frame
from pixmend.media.photo import PHOTO

Method = Callable[[Example], Predictor]


@dataclass(frozen=True)
class Scores:
    """One model on one data set. `mean` and each baseline map metric names to means over the items."""

    model: str
    data: str
    protocol: str
    mean: dict[str, float]
    baselines: dict[str, dict[str, float]]
    seconds_per_frame: float
    items: dict[str, dict[str, float]] = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass
class Stopwatch:
    """Time spent producing frames, without the time spent scoring them."""

    seconds: float = 0
    frames: int = 0

    def watch(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        started = time.perf_counter()
        for frame in frames:
            self.seconds += time.perf_counter() - started
            self.frames += 1
            yield frame
            started = time.perf_counter()


def task_method(task: Task, network: Network | None, options: Options) -> Method:
    return lambda example: task.predictor(network, replace(options, **example.options), example.clip)


def baseline_method(protocol: Protocol, name: str) -> Method:
    return lambda example: protocol.baseline(name, example)


def score_items(
    protocol: Protocol, examples: Iterable[Example], method: Method, stopwatch: Stopwatch | None = None
) -> Iterator[Item]:
    for example in examples:
        # Clips remember their first frame; copies keep a large set from piling up in memory.
        example = replace(example, clip=copy.copy(example.clip), truth=copy.copy(example.truth))
        results = run(method(example), example.clip)
        yield from protocol.score(example, stopwatch.watch(results) if stopwatch else results)


def mean_scores(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    """The mean of each metric over the rows that have it."""
    columns: dict[str, list[float]] = {}
    for row in rows:
        for metric, value in row.items():
            columns.setdefault(metric, []).append(value)
    return {metric: fmean(values) for metric, values in columns.items()}


def baseline_scores(protocol: Protocol, examples: Sequence[Example]) -> dict[str, dict[str, float]]:
    return {
        name: mean_scores(i.scores for i in score_items(protocol, examples, baseline_method(protocol, name)))
        for name in protocol.baselines
    }


def save_item(item: Item, content: Content, folder: Path, overwrite: bool) -> None:
    """Write an item's input, result and truth as `NAME_input` and so on."""
    if item.pictures is None:
        return
    kinds = {"input": PHOTO, "result": content, "truth": content}
    for (role, kind), pixels in zip(kinds.items(), item.pictures, strict=True):
        with atomic(folder / f"{item.name}_{role}{kind.suffixes[0]}", overwrite) as draft:
            kind.write(Frame(pixels), draft)
