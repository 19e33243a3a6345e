"""Working on a large picture a few rows at a time, so that temporaries stay in the processor's cache."""

from collections.abc import Sequence


def strips(shape: Sequence[int], pixels: int = 1 << 16) -> list[slice]:
    """Runs of rows, of about so many `pixels` each, that cover a picture of `shape`, (H, W, ...)."""
    step = max(pixels // shape[1], 1)
    return [slice(top, min(top + step, shape[0])) for top in range(0, shape[0], step)]
