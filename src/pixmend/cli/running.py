"""`pixmend TASK`."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pixmend
from pixmend.cli.parameters import Device, Model, Overwrite, with_options
from pixmend.contracts import Task, option
from pixmend.errors import PixmendError
from pixmend.evaluation.team import join_team
from pixmend.media.photo import PHOTO
from pixmend.media.video.formats import CODEC_NAMES, DEFAULT_FPS, DEFAULT_QUALITY


@dataclass(frozen=True)
class VideoFlags:
    """The flags of every task whose results can be video."""

    fps: str | None = option(None, f"Frames a second, for a video made from a folder. Default: {DEFAULT_FPS}.")
    codec: str | None = option(None, f"One of {', '.join(CODEC_NAMES)}. Default: what suits the file and the frames.")
    quality: int | None = option(
        None, f"Of a video, from 1 to 100 (best). Default: {DEFAULT_QUALITY}, visually lossless."
    )
    lossless: bool = option(False, "Write a video that gives back exactly the frames.")
    drop_tracks: bool = option(False, "Leave out sound or subtitle tracks that the video cannot hold.")


@contextmanager
def _tidy_on_sigterm() -> Iterator[None]:
    """Unwind as for Ctrl-C, so that drafts are removed."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _share(work: Callable[[str, tuple[int, int]], None], device: str) -> None:
    """Do this process's part of a job, given its device and its (rank, size)."""
    shard = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
    if shard[1] == 1 or "MASTER_ADDR" not in os.environ:  # alone, or in a job array whose members cannot meet
        work(device, shard if shard[1] > 1 else (0, 1))
        return
    os.environ.setdefault("PIXMEND_PEER_TIMEOUT", str(30 * 86_400))  # one share may end days after another
    with join_team(device) as team:
        failure = None
        try:
            work(team.device_name, shard)
        except PixmendError as error:  # exiting now would have torchrun stop the others
            failure = str(error)
        failures = [message for message in dict.fromkeys(team.gather(failure)) if message]
    if failures and team.leads:
        raise PixmendError("\n".join(failures))


def run_command(task: Task) -> Callable[..., None]:
    def run(
        source: Annotated[Path, Argument(metavar="INPUT", help="A picture, a video or a folder.")],
        output: Annotated[str, Option("--output", "-o", metavar="PATH", help="The file or folder to write.")],
        model: Model = None,
        device: Device = "auto",
        overwrite: Overwrite = False,
        skip_existing: Annotated[
            bool, Option("--skip-existing", help="Keep finished results and do the rest.")
        ] = False,
        **options: Any,
    ) -> None:
        encoding = {entry.name: options.pop(entry.name) for entry in fields(VideoFlags) if entry.name in options}

        def work(own_device: str, shard: tuple[int, int]) -> None:
            mend = pixmend.load(model, task=task, device=own_device, **options)
            mend(source, output, overwrite=overwrite, skip_existing=skip_existing, shard=shard, **encoding)

        with _tidy_on_sigterm():
            _share(work, device)

    return with_options(run, [task.options, *[VideoFlags] * (task.output is PHOTO)], "run")
