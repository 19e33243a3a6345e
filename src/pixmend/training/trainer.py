"""The steps of a run, with what falls due between them: logging, validation, checkpoints and stopping."""

import logging
import signal
import sys
from collections.abc import Mapping
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch

from pixmend.contracts import Task
from pixmend.errors import PixmendError
from pixmend.files import atomic
from pixmend.modelfile.native import read_model, write_model
from pixmend.progress import progress
from pixmend.training.batches import step_batches
from pixmend.training.checkpoints import save_checkpoint
from pixmend.training.faults import StopRequest, handling_stop_signals, stop_exception
from pixmend.training.folder import RunFolder
from pixmend.training.learner import Learner
from pixmend.training.meter import Meter
from pixmend.training.notify import Notifier
from pixmend.training.report import runs_page, write_samples
from pixmend.training.sources import OpenData
from pixmend.training.tracking import Tracker, show
from pixmend.training.validation import Validator

log = logging.getLogger(__name__)

LONGEST_STREAK = 20
"""Non-finite steps in a row that stop a run."""
DOUBTFUL_STREAK = 3
"""After this many, the weights are not worth saving."""
SETTLE_EVERY = 20
"""The most steps that a GPU takes without being asked whether they were finite."""


class Trainer:
    """All processes run it in step; only the first touches the folder."""

    def __init__(self, task: Task, learner: Learner, data: OpenData, folder: RunFolder, notifier: Notifier) -> None:
        self.task, self.learner, self.data, self.folder, self.notifier = task, learner, data, folder, notifier
        self.recipe, self.team = learner.recipe, learner.team
        self.stop = StopRequest()
        self.validator = Validator(task, learner, data.validation, lambda: self.stop.number)
        self.tracker = Tracker()
        self.scores: dict[str, dict[str, float]] = {}
        self.unscored = False
        """Whether this step still owes its validation."""
        self.origin: list[Any] | None = None

    def say(self, message: str, level: int = logging.INFO, brief: str | None = None) -> None:
        if self.team.leads:
            log.log(level, message, extra={"brief": brief})

    def restore(self, state: dict[str, Any], foreign: bool) -> None:
        self.learner.restore(state)
        self.origin = state.get("origin")
        if foreign:  # its scores may be on other data
            self.unscored = bool(self.validator.sets)
        else:
            self.scores, self.validator.best = state["scores"], state["best"]
            self.unscored = state.get("unscored", False)

    def restore_best(self, state: Mapping[str, Any]) -> None:
        """Put back the best model as it was at the checkpoint, since later steps may have replaced it."""
        if self.validator.criterion not in self.validator.best:
            self.folder.best.unlink(missing_ok=True)
        elif state.get("best_file") is not None:
            with atomic(self.folder.best, durable=True) as draft:
                draft.write_bytes(state["best_file"].numpy().tobytes())

    def fit(self) -> None:
        learner, recipe = self.learner, self.recipe
        pauses = SETTLE_EVERY, recipe.log_every, recipe.validate_every, recipe.checkpoint_every
        with (
            handling_stop_signals(self.stop),
            progress("Training", recipe.steps, learner.step, show=self.team.leads) as advance,
            closing(step_batches(self.data.training, recipe, self.team, learner.step)) as batches,
        ):
            if self.unscored:
                self._between_steps()
            meter = Meter(learner.step)
            for parts in batches:
                meter.got_batch()
                meter.add(learner.advance(parts))
                if not learner.tuning.queued or any(map(self._due, pauses)):
                    self._settle()
                advance(self._log(meter) if self._due(recipe.log_every) else "")
                self._check_streak()
                self.unscored = self._due(recipe.validate_every) and bool(self.validator.sets)
                self._between_steps()
                meter.lap()

    def conclude(self) -> dict[str, Any]:
        """Save the final model and score the best on the test sets. Returns the run's scores."""
        self._save_model(self.folder.model)
        if self.validator.criterion not in self.validator.best:
            self._save_model(self.folder.best)
        results = {}
        if self.data.test:
            best = read_model(self.folder.best) if self.team.leads else None
            with self.learner.evaluating(self.team.from_leader(best.weights() if best else None)) as network:
                for name, dataset in self.data.test.items():
                    results[name], _ = self.validator.score(network, dataset.examples())
                    self.say(f"Best model on {name}: {show(results[name])}")
            self.tracker.figures(self.learner.step, _flat("test", results))
        self._write_report()
        self.say(f"Saved {self.folder.model} and {self.folder.best}. See {self.folder.report}.")
        scores = "".join(f" {name}: {show(values)}." for name, values in (self.scores | results).items())
        self.notifier.send(f"Finished {self.learner.step} steps.{scores}", "success")
        return {"scores": self.scores, "test": results}

    def _due(self, every: int) -> bool:
        return self.learner.step % every == 0 or self.learner.step == self.recipe.steps

    def _log(self, meter: Meter) -> str:
        step, steps = self.learner.step, self.recipe.steps
        values = meter.take(self.team, self.recipe.batch_size)
        if self.learner.skipped:
            values["skipped"] = self.learner.skipped
        self.tracker.figures(step, values)
        left = timedelta(seconds=round(meter.seconds_per_step(step) * (steps - step)))
        level = logging.DEBUG if sys.stderr.isatty() else logging.INFO  # a terminal has the bar instead
        brief = f"loss {values['loss']:.4g}  lr {values['lr']:.3g}  samples/s {values['samples_per_second']:.4g}"
        full, brief = (f"step {step}/{steps}  {figures}  left {left}" for figures in (show(values), brief))
        self.say(full, level, brief)
        return f"loss {values['loss']:.4g}"

    def _settle(self) -> None:
        for step in self.learner.settle():
            self.say(f"Skipped step {step}: its loss or gradient was not finite.", logging.WARNING)

    def _check_streak(self) -> None:
        step, streak = self.learner.step, self.learner.streak
        if streak >= (min(DOUBTFUL_STREAK, step) if step == self.recipe.steps else LONGEST_STREAK):
            raise PixmendError(
                f"The loss or its gradient has not been finite since step {step - streak + 1} ({streak} in a row).\n"
                "Check the data for NaN or infinity, or try a lower optim.lr, optim.clip=1 or precision=fp32 "
                "in a new --out (--resume CHECKPOINT carries this run over)."
            )

    def _between_steps(self) -> None:
        sound = self.learner.streak < DOUBTFUL_STREAK
        if self.unscored and sound:
            self._validate()
        stop = self.team.largest(self.stop.number)
        if (stop or (sound and self._due(self.recipe.checkpoint_every))) and self.team.leads:
            self._settle()
            self._save_checkpoint()
            if stop:
                self._write_report()
            elif not self.validator.sets:
                self._refresh_report()
        if stop:
            self.team.largest(0)  # a launcher kills the rest once one exits, so all wait for the save
            message = f"Stopped by {signal.Signals(stop).name} and saved at step {self.learner.step}."
            self.say(f"{message} Repeat the command to continue.", logging.WARNING)
            self.notifier.send(message, "warning")
            raise stop_exception(stop)

    def _validate(self) -> None:
        if not (outcome := self.validator.validate()):
            return
        (self.scores, samples), self.unscored = outcome, False
        if not self.team.leads:
            return
        step, best = self.learner.step, self.validator.best
        self.tracker.figures(step, _flat("val", self.scores) | {f"best/{key}": best[key][0] for key in best})
        for name, scores in self.scores.items():
            records = {metric: best[f"{name}/{metric}"] for metric in scores if f"{name}/{metric}" in best}
            bests = ", ".join(f"{metric} {value:.5g} at {at}" for metric, (value, at) in records.items())
            self.say(f"step {step}  {name}: {show(scores)}")
            self.say(f"best on {name}: {bests}", logging.DEBUG)
        if self.validator.improved:
            self._save_model(self.folder.best)
            criterion = self.validator.criterion
            self.notifier.send(f"New best at step {step}: {criterion} {best[criterion][0]:.5g}.")
        for sample in samples:
            self.tracker.picture(step, f"samples/{sample.name}", sample.strip())
        write_samples(self.folder, samples)
        self._refresh_report()

    def _refresh_report(self) -> None:
        if self.learner.step < self.recipe.steps:  # the last one is for `conclude`
            self._write_report()

    def _write_report(self) -> None:
        if self.team.leads:
            runs_page([self.folder]).write(self.folder.report)

    def _save_checkpoint(self) -> None:
        has_best = self.validator.criterion in self.validator.best and self.folder.best.exists()
        best = torch.frombuffer(bytearray(self.folder.best.read_bytes()), dtype=torch.uint8) if has_best else None
        state = self.learner.state() | {
            "recipe": self.recipe.model_dump(mode="json"),
            "scores": self.scores,
            "unscored": self.unscored,
            "best": self.validator.best,
            "best_file": best,
            "origin": self.origin,
        }
        save_checkpoint(self.folder, state, self.recipe.keep_checkpoints)

    def _save_model(self, path: Path) -> None:
        if not self.team.leads:
            return
        card: dict[str, Any] = {
            "data": self.data.summary,
            "step": self.learner.step,
            "protocol": self.validator.protocol.name,
            "scores": self.scores,
            "recipe": self.recipe.model_dump(mode="json"),
        }
        architecture = self.learner.training.architecture
        write_model(path, self.task.name, architecture, self.learner.product.state_dict(), card)


def _flat(kind: str, sets: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    return {f"{kind}/{name}/{metric}": value for name, scores in sets.items() for metric, value in scores.items()}
