"""Validation: the protocol's scores on whole examples, and the loss on fixed samples."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import fmean

import torch
from torch import nn

from pixmend.contracts import Dataset, Example, Protocol, Task
from pixmend.errors import PixmendError, suggest
from pixmend.evaluation.scoring import mean_scores, score_items, task_method
from pixmend.inference.network import LoadedNetwork
from pixmend.training.batches import load_batch, to_device
from pixmend.training.learner import Learner, seed_step

LOSS_SAMPLES = 16


@contextmanager
def _evaluating(networks: Sequence[nn.Module]) -> Iterator[None]:
    modes = [(module, module.training) for network in networks for module in network.modules()]
    try:
        for network in networks:
            network.eval()
        with torch.no_grad():
            yield
    finally:
        for network in networks:
            network.train()
        for module, mode in modes:
            module.training = mode


class Validator:
    """Scores named sets, and remembers the best value of each `SET/METRIC` with its step.

    The first set picks the best model.
    """

    def __init__(self, task: Task, learner: Learner, sets: Mapping[str, Dataset]) -> None:
        self.task, self.learner, self.sets = task, learner, sets
        self.protocol: Protocol = learner.training.protocol or task.protocol(None)
        self.directions = {**self.protocol.metrics, "loss": "lower"}
        metric = learner.recipe.best or next(iter(self.directions))
        if metric not in self.directions:
            raise PixmendError(f"best: there is no metric {metric}. {suggest(metric, self.directions)}")
        self.criterion = f"{next(iter(sets), '')}/{metric}"
        self.best: dict[str, tuple[float, int]] = {}

    def validate(self) -> dict[str, dict[str, float]]:
        """Each set's scores for the present weights."""
        learner = self.learner
        with _evaluating([learner.networks, learner.product]):
            results = {
                name: {**self.score(learner.product, dataset.examples()), "loss": self._loss(dataset)}
                for name, dataset in self.sets.items()
            }
        for name, scores in results.items():
            for metric, value in scores.items():
                sign = 1 if self.directions[metric] == "higher" else -1
                record = self.best.get(f"{name}/{metric}", (-sign * float("inf"), 0))
                if sign * value > sign * record[0]:
                    self.best[f"{name}/{metric}"] = value, learner.step
        return results

    @property
    def improved(self) -> bool:
        """Whether the present weights are the best so far."""
        return self.criterion in self.best and self.best[self.criterion][1] == self.learner.step

    def score(self, module: nn.Module, examples: Sequence[Example]) -> dict[str, float]:
        """Mean scores. Each process takes some examples, and the items are put back in order."""
        team = self.learner.team
        network = LoadedNetwork(self.learner.training.architecture, lambda: module, str(team.device))
        method = task_method(self.task, network, self.task.options())
        mine = [
            (index, [item.scores for item in score_items(self.protocol, [examples[index]], method)])
            for index in range(team.rank, len(examples), team.size)
        ]
        by_index = dict(entry for share in team.gather(mine) for entry in share)
        return mean_scores(row for index in sorted(by_index) for row in by_index[index])

    def _loss(self, dataset: Dataset) -> float:
        """The last phase's loss on samples taken one at a time, so that batch size does not matter.

        It is that of the weights in training, not of their average.
        """
        learner, team = self.learner, self.learner.team
        losses = []
        for position in range(team.rank, max(LOSS_SAMPLES, len(dataset.examples())), team.size):
            seed_step(0, position, type(team)(team.device))
            batch = to_device(load_batch(dataset, 0, [position]), team.device)
            losses.append(sum(float(loss) for loss in learner.phases[-1].losses(batch).values()))
        return fmean(loss for share in team.gather(losses) for loss in share)
