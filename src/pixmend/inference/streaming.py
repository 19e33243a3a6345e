"""Overlapping the stages of a job. Codecs and networks release the interpreter lock, so threads suffice."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor


def ahead[T](items: Iterable[T], depth: int = 2) -> Generator[T]:
    """`items`, produced by another thread that stays up to `depth` of them ahead. None ends them."""
    source = iter(items)
    with ThreadPoolExecutor(1) as thread:
        pending = deque(thread.submit(next, source, None) for _ in range(depth))
        try:
            while (item := pending.popleft().result()) is not None:
                pending.append(thread.submit(next, source, None))
                yield item
        finally:
            for future in pending:
                future.cancel()
            thread.submit(getattr(source, "close", lambda: None))
