"""The table of tasks. Each is the package of that name here, and exposes `TASK`."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from pixmend.errors import PixmendError, suggest

if TYPE_CHECKING:
    from pixmend.contracts import Task

SUMMARIES = {
    "upscale": "Enlarge photos and video.",
    "unroll": "Remove rolling-shutter skew and wobble from video.",
    "inpaint": "Remove objects and logos from video.",
    "hdr": "Turn a 360° photo into an HDR lighting map.",
    "depth": "Measure depth in a 360° photo, or make it a point cloud. The built-in model is for interiors.",
}


def get_task(name: str | Task) -> Task:
    if not isinstance(name, str):
        return name
    if name not in SUMMARIES:
        raise PixmendError(f"There is no task {name}. {suggest(name, SUMMARIES)}")
    return importlib.import_module(f"{__name__}.{name}").TASK


def all_tasks() -> list[Task]:
    return [get_task(name) for name in SUMMARIES]
