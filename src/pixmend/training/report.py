"""The report of one run or several, made from their folders alone."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

from pixmend.config.parsing import flatten
from pixmend.errors import PixmendError
from pixmend.evaluation.pictures import Comparison
from pixmend.evaluation.report import Chart, Page, side_by_side, table
from pixmend.files import atomic
from pixmend.training.folder import RunFolder

MOST_POINTS = 500
_TITLES = {
    "lr": "learning rate",
    "grad_norm": "gradient norm",
    "samples_per_second": "samples a second",
    "data_wait": "share of time waiting for data",
    "skipped": "steps skipped",
}

Series = dict[str, list[tuple[int, float]]]


def write_samples(folder: RunFolder, samples: Sequence[Comparison]) -> None:
    with atomic(folder.samples, durable=True) as draft:
        draft.write_text(json.dumps(list(map(asdict, samples))))


def _read_samples(folder: RunFolder) -> list[Comparison]:
    samples = json.loads(folder.samples.read_bytes()) if folder.samples.exists() else []
    return [Comparison(**sample) for sample in samples]


def _series(folder: RunFolder) -> Series:
    series: Series = {}
    for row in folder.read_metrics():
        for key, value in row.items():
            if key != "step" and value is not None:
                series.setdefault(key, []).append((row["step"], value))
    if sum(key.startswith("loss/") for key in series) == 1:  # a lone loss is the total over again
        return {key: points for key, points in series.items() if not key.startswith("loss/")}
    return series


def _thin(points: Sequence[tuple[int, float]]) -> list[tuple[int, float]]:
    """Means of neighbours, so that a long run's page stays small."""
    stride = -(-len(points) // MOST_POINTS)
    groups = (points[start : start + stride] for start in range(0, len(points), stride))
    return [(group[-1][0], fmean(value for _, value in group)) for group in groups]


def _charts(runs: Mapping[str, Series]) -> list[Chart]:
    keys = dict.fromkeys(key for series in runs.values() for key in series)
    plotted = [key for key in keys if not key.startswith(("parameters", "peak_memory", "best/", "test/"))]
    plotted.sort(key=lambda key: (key != "loss", not key.startswith("val/"), key in _TITLES))
    return [
        Chart(
            _TITLES.get(key, key),
            {name: _thin(series[key]) for name, series in runs.items() if key in series},
            logarithmic="loss" in key or "grad_norm" in key,
        )
        for key in plotted
    ]


def _facts(record: Mapping[str, Any], series: Series) -> dict[str, object]:
    step = max((points[-1][0] for points in series.values()), default=0)
    setting = record["environment"]
    return {
        "task": record["recipe"]["task"],
        "step": f"{step:,} of {record['recipe']['steps']:,}",
        "parameters": f"{series['parameters'][0][1]:,}" if "parameters" in series else None,
        "data": record.get("data"),
        "data fingerprint": record.get("fingerprint", "")[:12],
        "seed": record["recipe"]["seed"],
        "device": f"{setting['processes']} × {setting['device']}",
        "peak memory": f"{series['peak_memory_mb'][-1][1]:,.0f} MB" if "peak_memory_mb" in series else None,
        "versions": ", ".join(f"{name} {setting[name]}" for name in ("pixmend", "torch", "python")),
    }


def _scores(runs: Mapping[str, Series]) -> dict[str, dict[str, object]]:
    """A row for each set and metric, with each run's latest, best and test values."""
    rows: dict[str, dict[str, object]] = {}
    for name, series in runs.items():
        for key, points in series.items():
            kind, _, rest = key.partition("/")
            if kind in ("val", "best", "test"):
                value = points[-1][1]
                since = next(step for step, other in points if other == value)
                column = {"val": "latest"}.get(kind, kind) + (f" of {name}" if len(runs) > 1 else "")
                rows.setdefault(rest, {})[column] = f"{value:.5g} at {since:,}" if kind == "best" else value
    return rows


def _by_key(columns: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    keys = dict.fromkeys(key for column in columns.values() for key in column)
    return {key: {name: column.get(key) for name, column in columns.items()} for key in keys}


def _names(folders: Sequence[RunFolder]) -> dict[str, RunFolder]:
    """Each folder under as little of its path as tells it from the others."""
    paths = {folder.path.resolve(): folder for folder in folders}
    if len({path.name for path in paths}) == len(paths):
        return {path.name: folder for path, folder in paths.items()}
    root = os.path.commonpath(list(paths))
    return {path.relative_to(root).as_posix(): folder for path, folder in paths.items()}


def runs_page(folders: Sequence[RunFolder]) -> Page:
    named = _names(folders)
    records = {name: folder.read_record() for name, folder in named.items()}
    for name, record in records.items():
        if not record:
            raise PixmendError(f"{named[name].path} is not a run folder. Name the --out of `pixmend train`.")
    runs = {name: _series(folder) for name, folder in named.items()}
    page = Page(" and ".join(named), charts=_charts(runs))
    page.tables.append(table("Run", "", _by_key({name: _facts(records[name], runs[name]) for name in named})))
    if scores := _scores(runs):
        page.tables.append(table("Scores", "set/metric", scores))
    settings = _by_key({name: flatten(record["recipe"]) for name, record in records.items()})
    if differing := {key: row for key, row in settings.items() if len(set(map(str, row.values()))) > 1}:
        page.tables.append(table("Where the recipes differ", "key", differing))
    page.galleries["Latest validation"] = side_by_side({name: _read_samples(f) for name, f in named.items()})
    for name, folder in named.items():
        if folder.config.exists():
            page.texts[f"Config of {name}"] = folder.config.read_text(encoding="utf-8")
    return page
