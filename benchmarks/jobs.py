"""One job, measured through the command line and through Python."""

import json
import pickle
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import DEVICE, PIXMEND, PYTHON, Cost, Row, measure, side_by_side


def _flags(options: Mapping[str, Any]) -> list[object]:
    words: list[object] = []
    for name, value in {**options, "device": DEVICE}.items():
        words += [f"--{name}"] if value is True else [f"--{name}", value]
    return words


def in_python(job: Any, warm_up: Any, folder: Path) -> tuple[Cost, float]:
    """The cost and GFLOP of `job.call()` in a fresh process, once `warm_up` has loaded all that it needs."""
    (folder / "job.pickle").write_bytes(pickle.dumps((job, warm_up)))
    measure([*PYTHON, Path(__file__).with_name("in_python.py"), folder / "job.pickle", folder / "cost.json"])
    seconds, megabytes, gigaflops = json.loads((folder / "cost.json").read_text())
    return Cost(seconds, megabytes), gigaflops


@dataclass(frozen=True)
class Run:
    task: str
    source: Path
    output: Path
    options: Mapping[str, Any] = field(default_factory=dict)

    def command(self) -> list[object]:
        return [*PIXMEND, self.task, self.source, "-o", self.output, "--overwrite", *_flags(self.options)]

    def call(self, loaded: dict[str, Any]) -> None:
        import pixmend

        options = dict(self.options)
        model = options.pop("model", None)
        if "mender" not in loaded:
            loaded["mender"] = pixmend.load(model, task=self.task, device=DEVICE)
        loaded["mender"](self.source, self.output, overwrite=True, **options)


@dataclass(frozen=True)
class Eval:
    task: str
    data: Path
    options: Mapping[str, Any] = field(default_factory=dict)

    def command(self) -> list[object]:
        return [*PIXMEND, "eval", self.task, "--data", self.data, *_flags(self.options)]

    def call(self, _: dict[str, Any]) -> None:
        import pixmend

        pixmend.evaluate(self.task, self.data, device=DEVICE, **self.options)


def both_ways(work: str, job: Run | Eval, warm_up: Run | Eval, folder: Path) -> Row:
    """The command comes second, when graphs and decoded data are cached."""
    python, gigaflops = in_python(job, warm_up, folder)
    [command] = side_by_side(job.command(), budget=2)
    return Row(work, command, python, gigaflops)


@dataclass(frozen=True)
class Train:
    """Runs of three times `lap` steps, of which the first `lap` warm up."""

    recipe: str
    data: Path
    out: Path
    keys: Mapping[str, Any]
    lap: int
    init: Path | None = None

    def overrides(self) -> dict[str, Any]:
        return {**self.keys, "steps": 3 * self.lap, "log_every": self.lap, "holdout": 0}

    def command(self) -> list[object]:
        shutil.rmtree(self.out, ignore_errors=True)
        keys = (f"{key}={json.dumps(value)}" for key, value in self.overrides().items())
        flags = {"data": self.data, "out": self.out} | ({"init": self.init} if self.init else {})
        return [*PIXMEND, "train", self.recipe, *_flags(flags), *keys]

    def call(self, _: dict[str, Any]) -> None:
        import pixmend

        shutil.rmtree(self.out, ignore_errors=True)
        pixmend.train(self.recipe, self.data, self.out, init=self.init, overrides=self.overrides(), device=DEVICE)

    def step(self) -> tuple[float, float]:
        """The last run's seconds a step, and the share of them spent waiting for data."""
        rows = map(json.loads, (self.out / "metrics.jsonl").read_text().splitlines())
        laps = [row for row in rows if "samples_per_second" in row][1:]
        seconds = [self.keys["batch_size"] / row["samples_per_second"] for row in laps]
        waited = sum(row["data_wait"] * length for row, length in zip(laps, seconds, strict=True))
        return sum(seconds) / len(laps), waited / sum(seconds)


def training_step(work: str, job: Train, folder: Path, python_too: bool = True) -> Row:
    megabytes = measure(job.command()).megabytes
    seconds, waited = job.step()
    python, gigaflops = in_python(job, None, folder) if python_too else (None, 0)
    return Row(f"{work}; {waited:.0%} waiting for data", Cost(seconds, megabytes), python, gigaflops)
