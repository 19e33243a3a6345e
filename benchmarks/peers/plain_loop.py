"""A training step as a short script would take it: float32, eager, default Adam, one batch already in memory."""

import json
import pickle
import resource
import statistics
import sys
import timeit
from pathlib import Path
from typing import Any

import torch

from harness import DEVICE
from pixmend.api.training import open_recipe
from pixmend.contracts import Start
from pixmend.training.batches import load_batch


class PlainLoop:
    """The network and losses of a benchmark's `Train` job. A checkpoint to start from goes into spandrel's module."""

    def __init__(self, job: Any, **keys: Any) -> None:
        task, recipe = open_recipe(job.recipe, job.overrides() | keys)
        start = None
        if job.init:
            import spandrel

            model = spandrel.ModelLoader().load_from_file(job.init)
            start = Start(model.model, {"name": "custom", "scale": model.scale, "colors": 3})
        training = task.training(recipe, start)
        for helper in training.helpers():
            helper.to(DEVICE).eval().requires_grad_(False)
        batch = load_batch(training.dataset(job.data, validation=False), 0, range(recipe.batch_size))
        self.batch = {key: tensor.contiguous().to(DEVICE) for key, tensor in batch.items()}
        self.phases = [
            (phase.losses, torch.optim.Adam(phase.network.to(DEVICE).train().parameters(), 1e-6))
            for phase in training.phases()
        ]

    def step(self) -> None:
        for losses, optimiser in self.phases:
            optimiser.zero_grad()
            loss = sum(losses(self.batch).values())
            loss.backward()
            optimiser.step()
            loss.item()


if __name__ == "__main__":
    job = pickle.loads(Path(sys.argv[1]).read_bytes())
    seconds = statistics.mean(timeit.repeat(PlainLoop(job).step, number=job.lap, repeat=3)[1:]) / job.lap
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6]))
