"""Running examples through the runner and averaging what the protocol makes of the results."""

import copy
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from pixmend.contracts import Example, Item, Network, Options, Predictor, Protocol, Task
from pixmend.evaluation.pictures import ROLES, Comparison, compare
from pixmend.evaluation.team import Team
from pixmend.files import atomic
from pixmend.inference.runner import run
from pixmend.machine import cores
from pixmend.media.frame import Content, Frame
from pixmend.media.photo import PHOTO

Method = Callable[[Example], Predictor]

_BASELINE_THREADS = 4
"""Each holds an example in memory."""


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
    metrics: dict[str, str] = field(default_factory=dict, repr=False)
    """Whether `higher` or `lower` is better, for each metric."""
    worst: list[Comparison] = field(default_factory=list, repr=False)

    def to_json(self) -> dict[str, Any]:
        return strict_json({entry.name: getattr(self, entry.name) for entry in fields(self) if entry.name != "worst"})


def strict_json(value: Any) -> Any:
    """`value` with None for each NaN and infinity, since JSON has neither."""
    if isinstance(value, Mapping):
        return {key: strict_json(inner) for key, inner in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def merit(scores: Mapping[str, float], metrics: Mapping[str, str]) -> float:
    """A sort key that puts the worst first, by the first metric. NaN is the worst, and no score the best."""
    metric, direction = next(iter(metrics.items()))
    if metric not in scores:
        return math.inf
    return -math.inf if math.isnan(scores[metric]) else scores[metric] * (1 if direction == "higher" else -1)


class Worst:
    """Keeps pictures of the `count` worst items that it is shown."""

    def __init__(self, count: int, protocol: Protocol, content: Content) -> None:
        self.count, self.metrics, self.content = count, protocol.metrics, content
        self.kept: list[Comparison] = []

    def consider(self, item: Item) -> None:
        belongs = len(self.kept) < self.count or any(self._key(item) < self._key(kept) for kept in self.kept)
        if belongs and (comparison := compare(item, self.content)):
            self.add([comparison])

    def add(self, comparisons: Iterable[Comparison]) -> None:
        self.kept = sorted([*self.kept, *comparisons], key=self._key)[: self.count]

    def _key(self, entry: Item | Comparison) -> tuple[float, str]:
        return merit(entry.scores, self.metrics), entry.name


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


def gather_items(team: Team, mine: Mapping[int, Iterable[Item]]) -> dict[str, dict[str, float]]:
    """The scores of all processes by item name, in the order of their examples' indices."""
    rows = {index: [(item.name, item.scores) for item in items] for index, items in mine.items()}
    by_index = {index: share[index] for share in team.gather(rows) for index in share}
    named: dict[str, dict[str, float]] = {}
    for index in sorted(by_index):
        for name, scores in by_index[index]:
            named[f"{name} ({len(named) + 1})" if name in named else name] = scores
    return named


def mean_scores(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    """The mean of each metric over the rows that have it."""
    columns: dict[str, list[float]] = {}
    for row in rows:
        for metric, value in row.items():
            columns.setdefault(metric, []).append(value)
    return {metric: fmean(values) for metric, values in columns.items()}


def baseline_scores(protocol: Protocol, examples: Sequence[Example], team: Team) -> dict[str, dict[str, float]]:
    """Trivial methods are not timed and keep to one core, so several examples are scored at once."""

    def score(name: str, index: int) -> list[Item]:
        items = score_items(protocol, [examples[index]], baseline_method(protocol, name))
        return [replace(item, pictures=None) for item in items]

    means, share = {}, team.share(len(examples))
    with ThreadPoolExecutor(min(cores(), _BASELINE_THREADS)) as pool:
        for name in protocol.baselines:
            mine = dict(zip(share, pool.map(partial(score, name), share), strict=True))
            means[name] = mean_scores(gather_items(team, mine).values())
    return means


def save_item(item: Item, content: Content, folder: Path, overwrite: bool) -> None:
    """Write an item's input, result and truth as `NAME_input` and so on."""
    if item.pictures is None:
        return
    for role, kind, pixels in zip(ROLES, (PHOTO, content, content), item.pictures, strict=True):
        with atomic(folder / f"{item.name}_{role}{kind.suffixes[0]}", overwrite) as draft:
            kind.write(Frame(pixels), draft)
