"""Where a run's figures go: the text log, `metrics.jsonl` and TensorBoard."""

import json
import logging
import math
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from pixmend.files import atomic
from pixmend.training.folder import RunFolder

log = logging.getLogger(__name__)


def peak_memory(device: torch.device) -> float:
    """Megabytes: the GPU's when training on one, otherwise this process's."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e6
    if sys.platform == "win32":
        return math.nan
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def read_metrics(path: Path) -> list[dict[str, Any]]:
    """The rows of a `metrics.jsonl`, without a line that a kill cut short."""
    rows = []
    for line in path.read_text().splitlines() if path.exists() else ():
        with suppress(ValueError):
            rows.append(json.loads(line))
    return rows


def show(values: Mapping[str, float]) -> str:
    return "  ".join(f"{name} {value:.5g}" for name, value in values.items())


@contextmanager
def text_log(path: Path) -> Iterator[None]:
    """Copy pixmend's messages, the routine ones too, into a file."""
    handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger = logging.getLogger("pixmend")
    level = logger.level
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        handler.close()


class Tracker(ExitStack):
    """Records rows of figures for a run that continues after `step`."""

    def __init__(self, folder: RunFolder, step: int) -> None:
        # TensorBoard's own writer: PyTorch's would import TensorFlow wherever that is installed.
        from tensorboard.compat.proto import event_pb2, summary_pb2
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        super().__init__()
        self._event: Any = vars(event_pb2)["Event"]
        self._summary: Any = vars(summary_pb2)["Summary"]
        # Rows after the checkpoint are about to be made again.
        kept = [row for row in read_metrics(folder.metrics) if row["step"] <= step and step]
        with atomic(folder.metrics) as draft:
            draft.write_text("".join(json.dumps(row) + "\n" for row in kept))
        self._rows = self.enter_context(folder.metrics.open("a", buffering=1))
        self._board = EventFileWriter(str(folder.tensorboard))
        self.callback(self._board.close)
        restart = vars(event_pb2)["SessionLog"]
        self._board.add_event(self._event(step=step + bool(step), session_log=restart(status=restart.START)))

    def record(self, step: int, values: Mapping[str, float]) -> None:
        finite = {name: value if math.isfinite(value) else None for name, value in values.items()}
        self._rows.write(json.dumps({"step": step, **finite}) + "\n")
        summary = self._summary(value=[{"tag": name, "simple_value": value} for name, value in values.items()])
        self._board.add_event(self._event(wall_time=time.time(), step=step, summary=summary))
