"""`pixmend eval TASK`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import pixmend
from pixmend.api.reporting import require_page
from pixmend.cli.parameters import MODEL_HELP, Device, Overwrite, complete_model, with_options
from pixmend.cli.tables import print_scores
from pixmend.contracts import Task
from pixmend.evaluation.team import leads


def eval_command(task: Task) -> Callable[..., None]:
    protocols = [protocol.name for protocol in task.protocols()]

    def score(
        data: Annotated[list[Path], Option(metavar="DIR", help="A folder to score on; may be repeated.")],
        model: Annotated[
            list[str] | None,
            Option(metavar="MODEL", help=f"{MODEL_HELP} May be repeated.", autocompletion=complete_model),
        ] = None,
        protocol: Annotated[
            str, Option(metavar="NAME", help=f"The scoring rules: {', '.join(protocols)}.")
        ] = protocols[0],
        as_json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
        save: Annotated[Path | None, Option(metavar="DIR", help="A folder for each input, result and truth.")] = None,
        report: Annotated[
            Path | None, Option(metavar="FILE", help="An HTML page to write, with the worst items first.")
        ] = None,
        device: Device = "auto",
        overwrite: Overwrite = False,
        **options: Any,
    ) -> None:
        if report:
            require_page(report, overwrite)
        models, every_result = model or [None], []
        for data_number, folder in enumerate(data):
            results = []
            for number, source in enumerate(models, start=1 + data_number * len(models)):
                into = save / str(number) if save and len(data) * len(models) > 1 else save
                scores = pixmend.evaluate(
                    task,
                    folder,
                    source,
                    protocol=protocol,
                    save=into,
                    pictures=12 if report else 0,
                    overwrite=overwrite,
                    device=device,
                    **options,
                )
                results.append(scores)
                if as_json and leads():
                    print(json.dumps(scores.to_json()), flush=True)
            if not as_json and leads():
                print_scores(results)
            every_result += results
        if report and leads():
            pixmend.report(every_result, report, overwrite=overwrite)

    return with_options(score, [task.options], "eval")
