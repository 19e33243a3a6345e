"""A progress bar on standard error, drawn only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(label: str, total: int | None, done: int = 0, show: bool = True) -> Iterator[Callable[..., None]]:
    """Yield `advance(note="")`, which counts one more item and can put a note beside the bar."""
    if not (show and sys.stderr.isatty()) or total == 1:
        yield lambda note="": None
        return

    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
    ) as bar:
        job = bar.add_task(label, total=total, completed=done, note="")

        def advance(note: str = "") -> None:
            bar.advance(job)
            if note:
                bar.update(job, note=note)

        yield advance
