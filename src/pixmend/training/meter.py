"""Summing up the steps between two reports."""

import math
import sys
import time
from collections.abc import Mapping

import torch
from torch import Tensor

from pixmend.evaluation.scoring import mean_scores
from pixmend.evaluation.team import Team


def peak_memory(device: torch.device) -> float:
    """Megabytes: the GPU's when training on one, otherwise this process's."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e6
    if sys.platform == "win32":
        return math.nan
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


class Meter:
    """Means of each step's readings since the last report, kept on the device, and where the time went."""

    def __init__(self, step: int) -> None:
        self._first_step = step
        self._began = self._mark = time.perf_counter()
        self._waited = self._worked = 0.0
        self._readings: list[Mapping[str, Tensor | float]] = []

    def lap(self) -> float:
        """Seconds since the last lap. Time whose lap is thrown away, as validation's is, counts for nothing."""
        before, self._mark = self._mark, time.perf_counter()
        return self._mark - before

    def got_batch(self) -> None:
        self._waited += self.lap()

    def add(self, readings: Mapping[str, Tensor | float]) -> None:
        self._worked += self.lap()
        self._readings.append(readings)

    def seconds_per_step(self, step: int) -> float:
        return (time.perf_counter() - self._began) / (step - self._first_step)

    def take(self, team: Team, batch_size: int) -> dict[str, float]:
        """Tensors are averaged over their finite steps and over processes; plain numbers are the latest."""
        own = {}
        for name, latest in self._readings[-1].items():
            if isinstance(latest, Tensor):
                series = torch.stack([torch.as_tensor(r[name]) for r in self._readings if name in r])
                latest = series.nan_to_num(torch.nan, torch.nan, torch.nan).nanmean().item()
            own[name] = latest
        averaged = mean_scores(team.gather(own))
        values = {name: averaged[name] if isinstance(r, Tensor) else r for name, r in self._readings[-1].items()}
        elapsed = self._waited + self._worked + self.lap()  # the last lap waits for the GPU
        values["samples_per_second"] = len(self._readings) * batch_size / elapsed
        values["data_wait"] = self._waited / elapsed
        values["peak_memory_mb"] = peak_memory(team.device)
        self._readings, self._waited, self._worked = [], 0.0, 0.0
        return values
