"""A task's demo: train, score and run, on data that needs no download."""

from dataclasses import dataclass
from pathlib import Path

from pixmend.api.evaluating import evaluate
from pixmend.api.running import load
from pixmend.api.training import train
from pixmend.evaluation.scoring import Scores
from pixmend.tasks import get_task


@dataclass(frozen=True)
class DemoResult:
    """The run's folder, its model's scores, and what that model made of the file `sample`."""

    run: Path
    scores: Scores
    sample: Path
    result: Path


def demo(task_name: str, folder: Path, device: str) -> DemoResult:
    task = get_task(task_name)
    plan = task.demo(folder / "data")
    run = train(plan.recipe, plan.data, folder / "run", val=plan.val, overrides=plan.overrides, device=device)
    scores = evaluate(task, plan.val, run.model, device=device)
    result = load(run.model, device=device)(plan.sample, folder / plan.result, overwrite=True, **plan.options)
    return DemoResult(run.folder, scores, plan.sample, result)
