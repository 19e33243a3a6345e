"""The run folder: what it holds, and who may write in it. Nothing here needs PyTorch."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pixmend.errors import PixmendError
from pixmend.files import atomic

FORMAT = 1
_DRAFTS = ".pixmend-*.part"
_HARMLESS = (_DRAFTS, ".lock", ".filelock*", ".DS_Store", ".gitkeep", "lost+found")


@dataclass(frozen=True)
class Run:
    """A finished run. `scores` holds the final scores of each validation set, and `test` the best model's."""

    folder: Path
    model: Path
    best: Path
    scores: dict[str, dict[str, float]]
    test: dict[str, dict[str, float]]

    def __fspath__(self) -> str:
        """A run can stand wherever its folder can."""
        return str(self.folder)


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.stem.removeprefix("step-"))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.record = path / "run.json"
        self.log = path / "train.log"
        self.metrics = path / "metrics.jsonl"
        self.samples = path / "samples.json"
        self.report = path / "report.html"
        self.tensorboard = path / "tensorboard"
        self.checkpoints = path / "checkpoints"
        self.model = path / "model.safetensors"
        self.best = path / "best.safetensors"

    def read_record(self) -> dict[str, Any]:
        """What the run is, or nothing if this is not a run."""
        with suppress(FileNotFoundError, NotADirectoryError, ValueError):
            record = json.loads(self.record.read_bytes())
            if isinstance(record, dict) and record.keys() >= {"format", "recipe", "inputs"}:
                return record
        return {}

    def write_record(self, record: Mapping[str, Any]) -> None:
        with atomic(self.record, durable=True) as draft:
            draft.write_text(json.dumps({"format": FORMAT, **record}, indent=1))

    def read_metrics(self) -> list[dict[str, Any]]:
        """The rows of `metrics.jsonl`, without a line that a kill cut short."""
        rows = []
        for line in self.metrics.read_bytes().splitlines() if self.metrics.exists() else ():
            with suppress(ValueError):
                rows.append(json.loads(line))
        return rows

    def check_usable(self) -> None:
        """Refuse a folder that holds anything but a run."""
        if self.path.is_file():
            raise PixmendError(f"{self.path} is a file. Name a folder for the run.")
        if self.path.suffix in (".safetensors", ".pt", ".pth", ".onnx") and not self.path.exists():
            raise PixmendError(
                f"--out names a folder for the run, not a file such as {self.path}. The model goes in it."
            )
        names = [path.name for path in self.path.glob("*")]
        if not self.read_record() and not all(any(fnmatch(name, kind) for kind in _HARMLESS) for name in names):
            raise PixmendError(f"{self.path} holds other things and is not a run. Name a new or empty folder.")

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Be the only writer, and sweep up the drafts of one that was killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock").acquire(timeout=1)  # a killed run takes a moment to let go
        except Timeout:
            raise PixmendError(f"Another process is training in {self.path}. Stop it, or name another --out.") from None
        with held:
            for draft in [*self.path.glob(_DRAFTS), *self.checkpoints.glob(_DRAFTS)]:
                shutil.rmtree(draft, ignore_errors=True)
            yield

    def checkpoint(self, step: int) -> Path:
        return self.checkpoints / f"step-{step:09d}.pt"

    def saved(self) -> list[Path]:
        """The checkpoints, oldest first. A copy under another name is the user's own, and is left alone."""
        return sorted(self.checkpoints.glob(f"step-{'[0-9]' * 9}.pt"))

    def set_aside_after(self, step: int) -> Path | None:
        """Before going back to `step` (-1 to start over), keep what came later. Returns where, if anything did."""
        later = [path for path in self.saved() if step_of(path) > step]
        if not (later or (step < 0 and self.best.exists())):
            return None
        taken = [int(path.name) for path in self.path.glob("superseded/*") if path.name.isdecimal()]
        aside = self.path / "superseded" / str(max(taken, default=0) + 1)
        aside.mkdir(parents=True)
        for path in filter(Path.exists, (self.metrics, self.best)):
            shutil.copy2(path, aside)
        for path in filter(Path.exists, (self.model, self.samples, self.report, *later)):
            path.rename(aside / path.name)
        return aside

    def finished(self, result: Mapping[str, Any]) -> Run:
        return Run(self.path, self.model, self.best, result["scores"], result["test"])
