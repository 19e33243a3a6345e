"""`evaluate`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pixmend.api.models import ModelLike, StrPath, default_model, open_network
from pixmend.api.running import Mender
from pixmend.contracts import Item, Task
from pixmend.data.own import OwnDataset
from pixmend.errors import PixmendError
from pixmend.progress import progress
from pixmend.tasks import get_task

if TYPE_CHECKING:
    from pixmend.evaluation.scoring import Scores


def evaluate(
    task: str | Task,
    data: Any,
    model: ModelLike | Mender | None = None,
    *,
    protocol: str | None = None,
    save: StrPath | None = None,
    overwrite: bool = False,
    pictures: int = 0,
    device: str = "auto",
    **options: Any,
) -> Scores:
    """Score a model, with the task's trivial methods beside it.

    Under `torchrun` the examples are split among the processes, and each returns the whole result.

    Args:
        data: A folder, or your own data set of `(input, target)` items.
        model: As for `load`, what `load` returned, or the name of a trivial method. By default, the task's own method.
        protocol: The scoring rules, if not the task's first.
        save: A folder for each item's input, result and truth.
        pictures: How many of the worst items to keep pictures of, for `report`.
        options: The task's own, such as `scale`.
    """
    from pixmend.evaluation import scoring
    from pixmend.evaluation.team import join_team

    task = get_task(task)
    if isinstance(model, Mender):
        if model.task.name != task.name:
            raise PixmendError(f"That model was loaded for {model.task.name}, not for {task.name}.")
        options = model.options | options
    rules, settings = task.protocol(protocol), task.parse_options(options)
    model = default_model(task, settings) if model is None else model
    trivial = model if isinstance(model, str) and model in rules.baselines else None
    with join_team(device) as team:
        settings = replace(settings, device=team.device_name)
        if isinstance(model, Mender):
            network = model.network(settings)
        else:
            network = None if trivial else open_network(model, task, team.device_name)
        method = scoring.baseline_method(rules, trivial) if trivial else scoring.task_method(task, network, settings)
        if isinstance(data, str | os.PathLike):
            examples: Sequence[Any] = rules.examples(Path(data), network.architecture if network else None, settings)
        else:
            examples = OwnDataset(data).examples()

        stopwatch, worst = scoring.Stopwatch(), scoring.Worst(pictures, rules, task.output)
        mine: dict[int, list[Item]] = {index: [] for index in team.share(len(examples))}
        with progress("Scoring", len(mine), show=team.leads) as advance:
            for index, scored in mine.items():
                example = examples[index]
                stream = scoring.score_items(rules, [example], method, stopwatch)
                for item in stream if save is None else rules.record(example, stream, Path(save), overwrite):
                    worst.consider(item)
                    if save is not None:
                        scoring.save_item(item, task.output, Path(save), overwrite)
                    scored.append(replace(item, pictures=None))
                if index == team.rank and len(mine) > 1:
                    stopwatch = scoring.Stopwatch()  # the first example also paid for loading and warming up
                advance()
        items = scoring.gather_items(team, mine)
        if not items:
            raise PixmendError(f"{_label(data)} holds nothing that can be scored.")
        watches = team.gather(stopwatch)
        worst.add(kept for rank, share in enumerate(team.gather(worst.kept)) if rank != team.rank for kept in share)
        return scoring.Scores(
            model=task.name if model is None else _label(model),
            data=_label(data),
            protocol=rules.name,
            mean=scoring.mean_scores(items.values()),
            baselines=scoring.baseline_scores(rules, examples, team),
            seconds_per_frame=sum(w.seconds for w in watches) / max(sum(w.frames for w in watches), 1),
            items=items,
            metrics=dict(rules.metrics),
            worst=worst.kept,
        )


def _label(source: Any) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else type(source).__name__
