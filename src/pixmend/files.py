"""Finding, pairing and safely writing files."""

import hashlib
import os
import platform
import re
import shutil
import tempfile
import time
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from pixmend.errors import PixmendError

_LITTER_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}


def natural_key(path: Path) -> tuple[list[list[int | str]], str]:
    """Sort key that puts frame2 before frame10."""
    runs = [re.split(r"(\d+)", part.casefold()) for part in path.parts]
    return [[int(run) if i % 2 else run for i, run in enumerate(part)] for part in runs], str(path)


def is_litter(path: Path) -> bool:
    return path.name.startswith(".") or path.name in _LITTER_FOLDERS


def subfolders(folder: Path) -> list[Path]:
    """The folders directly inside `folder`, in natural order, without litter."""
    if not folder.is_dir():
        raise PixmendError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}.")
    return sorted((p for p in folder.iterdir() if p.is_dir() and not is_litter(p)), key=natural_key)


def list_files(folder: Path, suffixes: Collection[str], recursive: bool = False) -> list[Path]:
    """The files with one of the lower-case `suffixes`, in natural order, without litter."""
    inner = subfolders(folder)
    found = [p for p in folder.iterdir() if p.suffix.lower() in suffixes and not (is_litter(p) or p.is_dir())]
    found.sort(key=natural_key)
    if recursive:
        above = {parent.resolve() for parent in (folder, *folder.parents)}
        for child in inner:
            if child.resolve() not in above:  # a link may lead back up
                found += list_files(child, suffixes, recursive)
    return found


def holds_no(folder: Path, wanted: str) -> PixmendError:
    """The error for a folder without any of the `wanted` files, which says what is there instead."""
    kinds = sorted({p.suffix.lower() or p.name for p in folder.iterdir() if p.is_file() and not is_litter(p)})
    instead = f", only {' '.join(kinds[:5])} files" if kinds else ", only folders" * bool(subfolders(folder))
    return PixmendError(f"{folder} holds no {wanted}{instead}.")


def pair_files(
    left: Iterable[Path], right: Iterable[Path], key: Callable[[Path], str]
) -> tuple[list[tuple[Path, Path]], list[str]]:
    """Match files whose `key` agrees. Also returns a complaint for each file left over or ambiguous."""
    problems: list[str] = []

    def index(paths: Iterable[Path]) -> dict[str, Path]:
        by_key: dict[str, Path] = {}
        for path in paths:
            # macOS stores accents decomposed.
            first = by_key.setdefault(unicodedata.normalize("NFC", key(path)), path)
            if first != path:
                problems.append(f"{first} and {path} have the same name; keep one.")
        return by_key

    lefts, rights = index(left), index(right)
    for ours, theirs in ((lefts, rights), (rights, lefts)):
        problems += [f"{path} has no partner of that name." for k, path in ours.items() if k not in theirs]
    return [(path, rights[k]) for k, path in lefts.items() if k in rights], problems


def require_file(path: Path) -> None:
    if not path.is_file():
        raise PixmendError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if path.stat().st_size == 0:
        raise PixmendError(f"{path} is empty (0 bytes).")


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise PixmendError(f"{path} is a folder; name a file to write.")
    if path.exists() and not overwrite:
        raise PixmendError(f"{path} already exists. Pass --overwrite to replace it.")


@contextmanager
def staging_folder(beside: Path) -> Iterator[Path]:
    """A hidden scratch folder on the same file system as `beside`, removed afterwards."""
    beside.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=_draft_prefix(), suffix=".part", dir=beside.parent))
    with _lock(folder):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def sweep_drafts(folder: Path) -> None:
    """Remove the staging folders that killed processes of this machine left in `folder`."""
    for draft in folder.glob(f"{_draft_prefix()}*.part"):
        with suppress(OSError):
            # An empty one may be so new that its maker has yet to lock it.
            if any(draft.iterdir()) or time.time() - draft.stat().st_mtime > 60:
                with _lock(draft) as abandoned:
                    if abandoned:
                        shutil.rmtree(draft)


def _draft_prefix() -> str:
    # Other machines that share the disk may not see our locks.
    return f".pixmend-{text_digest(platform.node())[:6]}-"


@contextmanager
def _lock(folder: Path) -> Iterator[bool]:
    """Whether this took the folder's lock, which the system frees when its holder dies."""
    with ExitStack() as stack:
        try:
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            taken = True
        except ImportError, OSError:  # held by another, or a system without such locks
            taken = False
        yield taken


@contextmanager
def atomic(path: Path, overwrite: bool = True, durable: bool = False) -> Iterator[Path]:
    """Yield a path to write, which becomes `path` only if the block succeeds.

    `durable` also flushes it to the disk first, so that it survives a power cut.
    """
    refuse_existing(path, overwrite)
    with staging_folder(path) as folder:
        draft = folder / path.name
        yield draft
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        refuse_existing(path, overwrite)
        draft.replace(path)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def text_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


_scratch_cache: list[tempfile.TemporaryDirectory[str]] = []


def cache_folder(name: str) -> Path:
    """A folder for things that can be made again. Under a read-only home it lasts for this process only."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("PIXMEND_CACHE") or user_cache_path("pixmend")) / name
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        if not _scratch_cache:
            _scratch_cache.append(tempfile.TemporaryDirectory(prefix="pixmend-"))
        folder = Path(_scratch_cache[0].name) / name
        folder.mkdir(exist_ok=True)
    return folder


@cache
def source_stamp() -> str:
    """Changes with our own source, and so keys whatever is cached about how a network is built."""
    sources = (path for part in ("inference", "ops", "tasks") for path in (Path(__file__).parent / part).rglob("*.py"))
    return text_digest([path.read_bytes() for path in sorted(sources)])
