"""Summing up the steps between two reports."""

import time
from collections.abc import Mapping

import torch
from torch import Tensor

from pixmend.training.processes import Team


class Meter:
    """Means of each step's readings since the last report, kept on the device, and where the time went."""

    def __init__(self, step: int) -> None:
        self._first_step = step
        self._began = self._since = self._paused = time.perf_counter()
        self._waited = 0.0
        self._readings: list[Mapping[str, Tensor | float]] = []

    def pause(self) -> None:
        self._paused = time.perf_counter()

    def resume(self) -> None:
        self._waited += time.perf_counter() - self._paused

    def add(self, readings: Mapping[str, Tensor | float]) -> None:
        self._readings.append(readings)

    def seconds_per_step(self, step: int) -> float:
        return (time.perf_counter() - self._began) / (step - self._first_step)

    def take(self, team: Team, batch_size: int) -> dict[str, float]:
        values = {}
        for name, latest in self._readings[-1].items():
            if isinstance(latest, Tensor):
                series = torch.stack([torch.as_tensor(r[name]) for r in self._readings if name in r])
                latest = team.mean(series.nan_to_num(torch.nan, torch.nan, torch.nan).nanmean()).item()
            values[name] = latest
        elapsed = time.perf_counter() - self._since
        values["samples_per_second"] = len(self._readings) * batch_size / elapsed
        values["data_wait"] = self._waited / elapsed
        self._readings, self._waited, self._since = [], 0.0, time.perf_counter()
        return values
