"""Checking all of a data set before the first step, and dividing it."""

import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from pixmend.errors import PixmendError, raise_all
from pixmend.machine import cores
from pixmend.progress import progress


def load_all[Source, Entry](
    sources: Sequence[Source], load: Callable[[Source], Entry], problems: Sequence[str] = ()
) -> list[Entry]:
    """`load` each source on all cores. One error names every failure, after the `problems` already known."""

    def attempt(source: Source) -> Entry | PixmendError:
        try:
            return load(source)
        except PixmendError as error:
            return error
        except FileNotFoundError as error:
            return PixmendError(f"{error.filename} does not exist.")

    entries, problems = [], list(problems)
    with ThreadPoolExecutor(cores()) as pool, progress("Checking data", len(sources)) as advance:
        for outcome in pool.map(attempt, sources):
            if isinstance(outcome, PixmendError):
                problems.append(str(outcome))
            else:
                entries.append(outcome)
            advance()
    raise_all("Problems with the data", problems)
    return entries


def hold_out[Entry](
    entries: Sequence[Entry], share: float, name: Callable[[Entry], str]
) -> tuple[list[Entry], list[Entry]]:
    """Entries to train on, and at least one to hold out. Names alone decide, so the seed does not."""
    if len(entries) < 2:
        raise PixmendError("One item is too few to hold any out. Add more, name a --val set, or set holdout=0.")
    count = min(max(round(share * len(entries)), 1), len(entries) - 1)
    codes = [zlib.crc32(name(entry).encode(errors="replace")) for entry in entries]
    held = set(sorted(range(len(entries)), key=codes.__getitem__)[:count])
    return [e for i, e in enumerate(entries) if i not in held], [entries[i] for i in sorted(held)]
