"""Decoded arrays kept on disk, so that a sample is a slice of a memory map."""

import mmap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from pixmend.files import atomic, cache_folder, text_digest
from pixmend.media.photo import PHOTO


@lru_cache(maxsize=128)  # each map holds a file descriptor, and macOS allows 256
def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb", buffering=0) as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@dataclass(frozen=True)
class Cached:
    """A handle on a cached array, cheap to keep and to pickle."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int

    @classmethod
    def open(cls, path: Path) -> Cached:
        # The header is parsed only here, since that costs more than cutting a patch.
        array = np.load(path, mmap_mode="r")
        return cls(path, array.shape, array.dtype, array.offset)

    @property
    def array(self) -> np.ndarray:
        """A read-only map of it."""
        return np.ndarray(self.shape, self.dtype, _mapped(self.path), self.offset)


def cached(sources: Sequence[Path], purpose: str, make: Callable[[], np.ndarray]) -> Cached:
    """The array that `make` derives from `sources`, made again whenever one of them has changed.

    `purpose` must name every setting on which the array depends.
    """
    folder = cache_folder("data") / text_digest(purpose, *(path.resolve() for path in sources))
    # The change time catches a file replaced by one of the same size and modification time.
    stamps = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in map(Path.stat, sources)]
    path = folder / f"{text_digest(stamps)}.npy"
    with suppress(OSError, ValueError, EOFError):
        return Cached.open(path)
    array = np.ascontiguousarray(make())
    with atomic(path, durable=True) as draft:
        np.save(draft, array)
    for stale in set(folder.glob("*.npy")) - {path}:
        stale.unlink(missing_ok=True)
    return Cached.open(path)


def cached_photo(path: Path) -> Cached:
    """A photo as (H, W, 3) uint8."""
    return cached([path], "rgb8", lambda: PHOTO.preview(PHOTO.read(path).pixels))
