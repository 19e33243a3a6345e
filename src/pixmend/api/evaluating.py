"""`evaluate`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pixmend.api.models import ModelLike, StrPath, default_model, open_network
from pixmend.contracts import Task
from pixmend.data.own import OwnDataset
from pixmend.errors import PixmendError
from pixmend.progress import progress
from pixmend.tasks import get_task

if TYPE_CHECKING:
    from pixmend.evaluation.scoring import Scores


def evaluate(
    task: str | Task,
    data: Any,
    model: ModelLike | None = None,
    *,
    protocol: str | None = None,
    save: StrPath | None = None,
    overwrite: bool = False,
    device: str = "auto",
    **options: Any,
) -> Scores:
    """Score a model, with the task's trivial methods beside it.

    Args:
        data: A folder, or your own data set of `(input, target)` items.
        model: As for `load`, or the name of a trivial method. By default, the task's own method.
        protocol: The scoring rules, if not the task's first.
        save: A folder for each item's input, result and truth.
        options: The task's own, such as `scale`.
    """
    from pixmend.evaluation import scoring

    task = get_task(task)
    rules, settings = task.protocol(protocol), task.parse_options(options)
    model = default_model(task, settings) if model is None else model
    trivial = model if isinstance(model, str) and model in rules.baselines else None
    network = None if trivial else open_network(model, task, device)
    method = scoring.baseline_method(rules, trivial) if trivial else scoring.task_method(task, network, settings)
    if isinstance(data, str | os.PathLike):
        examples: Sequence[Any] = rules.examples(Path(data), network.architecture if network else None, settings)
    else:
        examples = OwnDataset(data).examples()

    stopwatch, items = scoring.Stopwatch(), {}
    with progress("Scoring", len(examples)) as advance:
        for example in examples:
            for item in scoring.score_items(rules, [example], method, stopwatch):
                items[item.name] = item.scores
                if save is not None:
                    scoring.save_item(item, task.output, Path(save), overwrite)
            advance()
    if not items:
        raise PixmendError(f"{_label(data)} holds nothing that can be scored.")
    return scoring.Scores(
        model=task.name if model is None else _label(model),
        data=_label(data),
        protocol=rules.name,
        mean=scoring.mean_scores(items.values()),
        baselines=scoring.baseline_scores(rules, examples),
        seconds_per_frame=stopwatch.seconds / max(stopwatch.frames, 1),
        items=items,
    )


def _label(source: Any) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else type(source).__name__
