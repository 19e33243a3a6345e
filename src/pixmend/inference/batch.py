"""Working through separate files: several at once where memory allows, and on past any that fail."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from pixmend.errors import PixmendError, first_line, raise_all
from pixmend.inference.runner import tile_threads
from pixmend.progress import progress

PIXELS_AT_ONCE = 64_000_000
"""The weight that may be in hand at one time, however many cores there are. A heavier file is done alone."""


@dataclass(frozen=True)
class Work:
    """A file that is ready to be done. `weight` is about how many pixels it will hold in memory."""

    do: Callable[[], None]
    weight: int = PIXELS_AT_ONCE


def run_batch(label: str, sources: Sequence[Path], prepare: Callable[[Path], Work], show: bool = True) -> None:
    """Do each source's work, and then name all that failed in one error."""
    failures: dict[Path, str] = {}
    running: dict[Future[None], int] = {}

    def attempt[T](source: Path, action: Callable[[], T]) -> T | None:
        try:
            return action()
        except Exception as error:  # running out of memory, for one, has no type of its own in PyTorch or OpenCV
            cause = str(error) if isinstance(error, PixmendError) else f"{type(error).__name__}: {first_line(error)}"
            failures[source] = cause if str(source) in cause else f"{source}: {cause}"
            return None

    with ThreadPoolExecutor(tile_threads()) as pool, progress(label, len(sources), show=show) as advance:

        def make_room(weight: int) -> None:
            while running and (len(running) >= tile_threads() or sum(running.values()) + weight > PIXELS_AT_ONCE):
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    del running[future]
                    future.result()
                    advance()

        def start(source: Path) -> None:
            work = attempt(source, lambda: prepare(source))
            if work:
                make_room(work.weight)
                if work.weight < PIXELS_AT_ONCE:
                    running[pool.submit(attempt, source, work.do)] = work.weight
                    return
                attempt(source, work.do)  # on this thread, where Ctrl-C can stop it
            advance()

        for source in sources:
            start(source)
        make_room(PIXELS_AT_ONCE + 1)
    done = len(sources) - len(failures)
    raise_all(f"Wrote {done} of {len(sources)} files; failed", [failures[s] for s in sources if s in failures])
