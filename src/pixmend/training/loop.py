"""A run from its first step, or its last checkpoint, to its final model."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from pixmend.config.parsing import to_yaml
from pixmend.config.recipe import Recipe
from pixmend.contracts import Start, Task
from pixmend.errors import PixmendError
from pixmend.evaluation.team import Team, join_team, leads
from pixmend.files import atomic
from pixmend.machine import granted_threads
from pixmend.messages import text_log
from pixmend.training.batches import part_size
from pixmend.training.checkpoints import Found, find_checkpoint
from pixmend.training.faults import explaining
from pixmend.training.folder import Run, RunFolder
from pixmend.training.learner import Learner
from pixmend.training.notify import Notifier
from pixmend.training.record import check_same_run, describe, earlier_result, recipe_changes
from pixmend.training.sources import Sources
from pixmend.training.trainer import Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    task: Task
    recipe: Recipe
    sources: Sources
    out: Path
    start: Start | None = None
    resume: str | None = None
    device: str = "auto"
    notify: str | None = field(default=None, repr=False)
    wandb: str | None = None


def train(job: Job) -> Run:
    folder = RunFolder(job.out)
    notifier = Notifier(job.notify if leads() else None, f"pixmend: {job.out.resolve().name}")
    with (
        notifier.watching(),
        explaining(job.out),  # for closing files on a full disk
        ExitStack() as opened,
        _logging_failure(),
        explaining(job.out),
        granted_threads(),
        join_team(job.device) as team,
        _keeping_generators(team.device),
    ):
        return folder.finished(_run(job, folder, team, notifier, opened))


def _keeping_generators(device: torch.device) -> AbstractContextManager[None]:
    if device.type == "cpu":
        return torch.random.fork_rng(devices=[])
    return torch.random.fork_rng(devices=[device], device_type=device.type)


@contextmanager
def _logging_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        with suppress(OSError):  # at this level it reaches the text log alone; the caller tells the user
            log.debug("Failed: %s", error, exc_info=not isinstance(error, PixmendError))
        raise


def _run(job: Job, folder: RunFolder, team: Team, notifier: Notifier, opened: ExitStack) -> dict[str, Any]:
    recipe = job.recipe
    part_size(recipe, team)
    if team.leads:
        folder.check_usable()
    torch.default_generator.manual_seed(recipe.seed)
    training = job.task.training(recipe, job.start)
    training.device = team.device_name
    data = job.sources.open(training, recipe.holdout)
    trainer = Trainer(job.task, Learner(training, recipe, team), data, folder, notifier)

    # Only the leader reads the folder, so other machines need not see it. Refusals come before any write.
    record, found, result = {}, Found(), None
    if team.leads:
        record = describe(recipe, data, team)
        opened.enter_context(folder.lock())
        found, result = _inspect(job, folder, record)
    found, result = team.from_leader((found, result))
    if result:
        trainer.say(f"{folder.path} has already finished its {recipe.steps} steps. Raise steps to train on.")
        return result
    if found.state:
        try:
            trainer.restore(found.state, found.foreign)
        except (RuntimeError, ValueError) as error:
            raise PixmendError(f"{found.path} does not fit this recipe: {' '.join(str(error).split()):.300}") from error
    if team.leads:
        _begin(job, trainer, record, found, opened)
    del found  # a second copy of all the weights
    trainer.fit()
    result = trainer.conclude()
    if team.leads:
        folder.write_record({"result": result, **record})
    team.largest(0)  # no process returns before the files exist
    return result


def _inspect(job: Job, folder: RunFolder, record: dict[str, Any]) -> tuple[Found, dict[str, Any] | None]:
    """Where to continue from, and the run's result if there is nothing left to do."""
    changes = check_same_run(folder, job.recipe, record)
    found = find_checkpoint(folder, job.resume, job.recipe.steps)
    result = earlier_result(folder, job.recipe, record)
    if found.state is None and folder.model.exists() and not result:
        raise PixmendError(
            f"{folder.path} holds a model but no checkpoint to continue from. "
            f"Name a new --out, and start it with --init {folder.model}."
        )
    if found.state and found.foreign:
        changes += recipe_changes(found.state["recipe"], job.recipe).values() if "recipe" in found.state else []
    if changes:
        found.notes.append(f"Since the checkpoint: {'; '.join(changes)}.")
    at_end = found.path in (None, folder.checkpoint(job.recipe.steps)) and not any(
        path > folder.checkpoint(job.recipe.steps) for path in folder.saved()
    )
    return found, result if at_end else None


def _begin(job: Job, trainer: Trainer, record: dict[str, Any], found: Found, opened: ExitStack) -> None:
    """Bring the folder into line with the step that the run continues from."""
    folder, step = trainer.folder, trainer.learner.step
    folder.write_record(record)  # first, since it is what marks the folder as a run
    with atomic(folder.config) as draft:
        draft.write_text(to_yaml(job.recipe), encoding="utf-8")
    opened.enter_context(text_log(folder.log))
    for note in found.notes:
        trainer.say(note, logging.WARNING)
    own = found.state is not None and not found.foreign
    if aside := folder.set_aside_after(step if own else -1):
        trainer.say(f"What this replaces is kept in {aside}.")
    trainer.restore_best(found.state or {})

    def still_holds(row: dict[str, Any]) -> bool:
        again = ("test/", "val/") if trainer.unscored and row["step"] == step else "test/"
        return own and row["step"] <= step and not any(key.startswith(again) for key in row)

    kept = list(filter(still_holds, folder.read_metrics()))
    opened.enter_context(trainer.tracker).open(folder, kept, step if own else 0, job.wandb)
    parameters = sum(weight.numel() for weight in trainer.learner.product.parameters())
    if not kept:
        trainer.tracker.figures(step, {"parameters": parameters})
    setting = record["environment"]
    facts = {**setting, "seed": record["seed"], "data fingerprint": record["fingerprint"]}
    trainer.say(", ".join(f"{name} {value}" for name, value in facts.items()), logging.DEBUG)
    where = setting["device"] + (f", {setting['processes']} processes" if setting["processes"] > 1 else "")
    opening = f"Training {parameters:,} parameters on {record['data']} ({where})."
    opening += f" Continuing from step {step}." if found.state else ""
    trainer.say(opening)
    trainer.notifier.send(f"Started. {opening}")
