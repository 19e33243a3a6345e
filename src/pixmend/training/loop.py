"""A run from its first step, or its last checkpoint, to its final model."""

import copy
import logging
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch

from pixmend.config.recipe import Recipe
from pixmend.contracts import Dataset, Start, Task
from pixmend.errors import PixmendError
from pixmend.modelfile.native import read_model, write_model
from pixmend.progress import progress
from pixmend.training.batches import part_size, step_batches
from pixmend.training.folder import RunFolder, read_checkpoint
from pixmend.training.learner import Learner
from pixmend.training.meter import Meter
from pixmend.training.processes import Team, join_team
from pixmend.training.sources import Sources, environment
from pixmend.training.tracking import Tracker, peak_memory, show, text_log
from pixmend.training.validation import Validator

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A finished run. `scores` holds the final scores of each validation set, and `test` the best model's."""

    folder: Path
    model: Path
    best: Path
    scores: dict[str, dict[str, float]]
    test: dict[str, dict[str, float]]


def train(
    task: Task,
    recipe: Recipe,
    sources: Sources,
    out: Path,
    start: Start | None = None,
    resume: str | Path | None = None,
    device: str = "auto",
) -> Run:
    folder = RunFolder(out)
    folder.check_usable()
    with join_team(device) as team, torch.random.fork_rng(devices=[]), ExitStack() as stack:
        part_size(recipe, team)
        torch.default_generator.manual_seed(recipe.seed)
        training = task.training(recipe, start)
        data = sources.open(training, recipe.holdout)
        learner = Learner(training, recipe, team)
        trainer = Trainer(task, learner, Validator(task, learner, data.validation), folder, data.summary)
        if team.leads:
            stack.enter_context(folder.lock())
            folder.begin(recipe, {"environment": environment(team), "inputs": data.fingerprint()})
            stack.enter_context(text_log(folder.log))
        team.gather(None)  # the others read checkpoints only once the leader has accepted the folder
        trainer.restore(resume)
        if team.leads:
            trainer.tracker = stack.enter_context(Tracker(folder, learner.step))
        trainer.fit(data.training)
        return trainer.conclude(data.test)


class Trainer:
    def __init__(
        self, task: Task, learner: Learner, validator: Validator, folder: RunFolder, data_summary: str
    ) -> None:
        self.task, self.learner, self.validator, self.folder = task, learner, validator, folder
        self.recipe: Recipe = learner.recipe
        self.team: Team = learner.team
        self.data_summary = data_summary
        self.tracker: Tracker | None = None
        self.scores: dict[str, dict[str, float]] = {}

    def say(self, message: str, level: int = logging.INFO) -> None:
        if self.team.leads:
            log.log(level, message)

    def record(self, values: Mapping[str, float]) -> None:
        if self.tracker:
            self.tracker.record(self.learner.step, values)

    def restore(self, named: str | Path | None) -> None:
        """Continue from the named checkpoint, or else from the newest one, if there is any."""
        paths = self.folder.saved() if named is None else [self.folder.find(named)]
        if not paths:
            return
        state = read_checkpoint(paths[-1])
        if state["step"] > self.recipe.steps:
            raise PixmendError(f"{paths[-1]} is already at step {state['step']}, past steps={self.recipe.steps}.")
        try:
            self.learner.restore(state)
        except (RuntimeError, ValueError, TypeError) as error:
            raise PixmendError(f"{paths[-1]} was trained with another network or optimiser.") from error
        self.scores = state["scores"]
        if paths[-1].resolve().parent == self.folder.checkpoints.resolve():  # else its best model is elsewhere
            self.validator.best = state["best"]
        self.team.gather(None)
        if self.team.leads:
            self.folder.set_aside_after(self.learner.step)
        self.say(f"Continuing from step {self.learner.step}.")

    def fit(self, dataset: Dataset) -> None:
        learner, recipe = self.learner, self.recipe
        parameters = sum(weight.numel() for weight in learner.product.parameters())
        self.say(f"Training {parameters:,} parameters on {self.data_summary} ({self.team.device}).")
        if learner.step == 0:
            self.record({"parameters": parameters})
        meter = Meter(learner.step)
        with progress("Training", recipe.steps, learner.step, show=self.team.leads) as advance:
            for parts in step_batches(dataset, recipe, self.team, learner.step):
                meter.resume()
                meter.add(learner.advance(parts))
                advance(self._report(meter) if self._due(recipe.log_every) else "")
                if self._due(recipe.validate_every) and self.validator.sets:
                    self._validate()
                if self._due(recipe.checkpoint_every) and self.team.leads:
                    state = {**learner.state(), "best": self.validator.best, "scores": self.scores}
                    self.folder.save(state, recipe.keep_checkpoints)
                meter.pause()

    def conclude(self, test_sets: Mapping[str, Dataset]) -> Run:
        self._save_model(self.folder.model)
        if self.validator.criterion not in self.validator.best:
            self._save_model(self.folder.best)
        self.team.gather(None)
        results = {}
        if test_sets and (best := read_model(self.folder.best)):
            network = best.instantiate(self.task, copy.deepcopy(self.learner.product))
            for name, dataset in test_sets.items():
                results[name] = self.validator.score(network, dataset.examples())
                self.say(f"Best model on {name}: {show(results[name])}")
                self.record({f"test/{name}/{metric}": value for metric, value in results[name].items()})
        self.say(f"Saved {self.folder.model} and {self.folder.best}.")
        return Run(self.folder.path, self.folder.model, self.folder.best, self.scores, results)

    def _due(self, every: int) -> bool:
        return self.learner.step % every == 0 or self.learner.step == self.recipe.steps

    def _report(self, meter: Meter) -> str:
        step, steps = self.learner.step, self.recipe.steps
        values = meter.take(self.team, self.recipe.batch_size) | {"peak_memory_mb": peak_memory(self.team.device)}
        self.record(values)
        left = timedelta(seconds=round(meter.seconds_per_step(step) * (steps - step)))
        self.say(f"step {step}/{steps}  {show(values)}  left {left}", logging.DEBUG)
        return f"loss {values['loss']:.4g}"

    def _validate(self) -> None:
        self.scores = self.validator.validate()
        self.record(
            {f"val/{name}/{metric}": v for name, scores in self.scores.items() for metric, v in scores.items()}
            | {f"best/{key}": value for key, (value, _) in self.validator.best.items()}
        )
        for name, scores in self.scores.items():
            records = [(metric, *self.validator.best.get(f"{name}/{metric}", (v, 0))) for metric, v in scores.items()]
            bests = ", ".join(f"{metric} {value:.5g} at {step}" for metric, value, step in records)
            self.say(f"step {self.learner.step}  {name}: {show(scores)}")
            self.say(f"best on {name}: {bests}", logging.DEBUG)
        if self.validator.improved:
            self._save_model(self.folder.best)

    def _save_model(self, path: Path) -> None:
        if not self.team.leads:
            return
        card: dict[str, Any] = {
            "data": self.data_summary,
            "step": self.learner.step,
            "protocol": self.validator.protocol.name,
            "scores": self.scores,
            "recipe": self.recipe.model_dump(mode="json"),
        }
        architecture = self.learner.training.architecture
        write_model(path, self.task.name, architecture, self.learner.product.state_dict(), card)
