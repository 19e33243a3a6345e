"""A task's demo: train, score and run, on data that needs no download."""

from dataclasses import dataclass
from pathlib import Path

from pixmend.api.evaluating import evaluate
from pixmend.api.running import load
from pixmend.api.training import train
from pixmend.evaluation.scoring import Scores
from pixmend.machine import torch_device
from pixmend.tasks import get_task


@dataclass(frozen=True)
class DemoResult:
    """The run's folder, its model's scores, and what that model made of the file `sample`."""

    run: Path
    scores: Scores
    sample: Path
    results: list[Path]


def demo(task_name: str, folder: Path, device: str) -> DemoResult:
    task = get_task(task_name)
    torch_device(device)  # refuses a wrong name before any file is written
    plan = task.demo(folder / "data")
    run = train(plan.recipe, plan.data, folder / "run", val=plan.val, overrides=plan.overrides, device=device)
    scores = evaluate(task, plan.val, run.model, device=device)
    result = load(run.model, device=device)(plan.sample, folder / plan.result, overwrite=True, **plan.options)
    extras = sorted(folder.glob(f"{result.stem}.*.*"))  # such as NAME.preview.png
    return DemoResult(run.folder, scores, plan.sample, [result, *extras])
