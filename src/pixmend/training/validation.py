"""Validation: the protocol's scores on whole examples, and the loss on fixed samples."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from torch import nn

from pixmend.contracts import Dataset, Example, Item, Protocol, Task
from pixmend.errors import PixmendError, suggest
from pixmend.evaluation.pictures import Comparison, compare
from pixmend.evaluation.scoring import gather_items, mean_scores, score_items, task_method
from pixmend.inference.network import LoadedNetwork
from pixmend.training.batches import load_batch, to_device
from pixmend.training.learner import Learner, seed_step

LOSS_SAMPLES = 16
PICTURES = 4
"""Examples shown in a run's report, shared among its sets."""


class Validator:
    """Scores named sets, and remembers the best value of each `SET/METRIC` with its step.

    The first set picks the best model. Work is dropped as soon as `stopping` says so.
    """

    def __init__(self, task: Task, learner: Learner, sets: Mapping[str, Dataset], stopping: Callable[[], int]) -> None:
        self.task, self.learner, self.sets, self.stopping = task, learner, sets, stopping
        self.protocol: Protocol = learner.training.protocol or task.protocol(None)
        self.directions = {**self.protocol.metrics, "loss": "lower"}
        self.metric = learner.recipe.best or next(iter(self.directions))
        if self.metric not in self.directions:
            raise PixmendError(f"best: there is no metric {self.metric}. {suggest(self.metric, self.directions)}")
        self.criterion = f"{next(iter(sets), '')}/{self.metric}"
        self.best: dict[str, tuple[float, int]] = {}

    def validate(self) -> tuple[dict[str, dict[str, float]], list[Comparison]] | None:
        """Each set's scores for the present weights and some pictures, or None if any process had to stop."""
        results, samples = {}, []
        with self.learner.evaluating() as network:
            for name, dataset in self.sets.items():
                examples = dataset.examples()
                scores, shown = self.score(network, examples, max(1, PICTURES // len(self.sets)))
                results[name] = {**scores, "loss": self._loss(dataset, max(LOSS_SAMPLES, len(examples)))}
                samples += [replace(one, name=f"{name}/{one.name}") for one in shown]
        if self.learner.team.largest(self.stopping()):
            return None
        for name, scores in results.items():
            for metric, value in scores.items():
                sign = 1 if self.directions.get(metric) == "higher" else -1
                if sign * value > sign * self.best.get(f"{name}/{metric}", (-sign * math.inf, 0))[0]:
                    self.best[f"{name}/{metric}"] = float(value), self.learner.step
        return results, samples

    @property
    def improved(self) -> bool:
        """Whether the present weights are the best so far."""
        return self.criterion in self.best and self.best[self.criterion][1] == self.learner.step

    def score(
        self, module: nn.Module, examples: Sequence[Example], pictures: int = 0
    ) -> tuple[dict[str, float], list[Comparison]]:
        """Mean scores, and `pictures` examples spread over the set. Each process takes some of the examples."""
        team = self.learner.team
        network = LoadedNetwork(self.learner.training.architecture, lambda: module, str(team.device))
        method = task_method(self.task, network, self.task.options())
        to_show = {len(examples) * number // pictures for number in range(pictures)}
        mine: dict[int, list[Item]] = {}
        shown: dict[int, Comparison] = {}
        for index in team.share(len(examples)):
            if self.stopping():
                break
            for item in score_items(self.protocol, [examples[index]], method):
                mine.setdefault(index, []).append(replace(item, pictures=None))
                if index in to_show and index not in shown and (comparison := compare(item, self.task.output)):
                    shown[index] = comparison
                if self.stopping():
                    break
        shown = {index: share[index] for share in team.gather(shown) for index in share}
        return mean_scores(gather_items(team, mine).values()), [shown[index] for index in sorted(shown)]

    def _loss(self, dataset: Dataset, count: int) -> float:
        """The last phase's loss on samples taken one at a time, so that batch size does not matter."""
        learner, team = self.learner, self.learner.team
        losses = []
        for position in team.share(count):
            if self.stopping():
                break
            seed_step(0, position, 0, team.device)
            batch = learner.laid_out(to_device(load_batch(dataset, 0, [position]), team.device))
            losses.append(sum(float(loss) for loss in learner.phases[-1].losses(batch).values()))
        return fmean([loss for share in team.gather(losses) for loss in share] or [math.nan])
