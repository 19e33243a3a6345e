"""A run's data: opening all of it before the first step, and fingerprinting it."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pixmend.contracts import Dataset, Training
from pixmend.data.checks import load_all
from pixmend.data.own import OwnDataset
from pixmend.errors import PixmendError, raise_all
from pixmend.files import atomic, cache_folder, digest, text_digest


def _digests(files: Sequence[Path]) -> list[str]:
    """The files' digests. They are read again only if one has been touched, so that a large run resumes quickly."""
    stamp = text_digest([(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in map(Path.stat, files)])
    memo = cache_folder("digests") / f"{text_digest(files)}.json"
    with suppress(OSError, ValueError, KeyError):
        return json.loads(memo.read_bytes())[stamp]
    digests = load_all(files, digest)
    with atomic(memo) as draft:
        draft.write_text(json.dumps({stamp: digests}))
    return digests


def _fingerprint(role: str, dataset: Dataset) -> dict[str, str]:
    """A digest of each file, under names that stay the same when a folder is moved."""
    if not dataset.files:
        return {f"the length of {role}": str(len(dataset.examples()))}
    files = [path.absolute() for path in dataset.files]
    root = os.path.commonpath(list({path.parent for path in files}))
    return dict(zip((f"{role}/{path.relative_to(root).as_posix()}" for path in files), _digests(files), strict=True))


@dataclass(frozen=True)
class OpenData:
    training: Dataset
    validation: dict[str, Dataset]
    test: dict[str, Dataset]
    summary: str
    init_digest: str | None

    def fingerprint(self) -> dict[str, str]:
        """A digest of each input on which the run's models depend."""
        digests = _fingerprint("data", self.training)
        for name, dataset in self.validation.items():
            digests |= _fingerprint("--val data" if name == "data" else name, dataset)
        return digests | ({"--init": self.init_digest} if self.init_digest else {})

    def test_fingerprint(self) -> dict[str, str]:
        return {name: text_digest(_fingerprint(name, dataset)) for name, dataset in self.test.items()}


@dataclass(frozen=True)
class Sources:
    """Each source is a folder, a `Dataset`, or the user's own data set."""

    data: Any
    validation: Mapping[str, Any]
    test: Mapping[str, Any]
    init_digest: str | None = None

    def open(self, training: Training, holdout: float) -> OpenData:
        problems: list[str] = []

        def opened(source: Any, validation: bool) -> Any:
            if not isinstance(source, str | os.PathLike):
                return source if isinstance(source, Dataset) else OwnDataset(source)
            try:
                return training.dataset(Path(source), validation=validation)
            except PixmendError as error:
                return problems.append(str(error))

        dataset = opened(self.data, validation=False)
        validation = {name: opened(source, validation=True) for name, source in self.validation.items()}
        test = {name: opened(source, validation=True) for name, source in self.test.items()}
        raise_all("Unusable data sets", problems)
        count = len(dataset.files)
        summary = source_name(self.data) + (f", {count} file{'s' * (count > 1)}" if count else "")
        if holdout and not validation:
            dataset, validation["held-out"] = dataset.split(holdout)
        return OpenData(dataset, validation, test, summary, self.init_digest)


def source_name(source: Any) -> str:
    return Path(source).resolve().name if isinstance(source, str | os.PathLike) else type(source).__name__


def name_sources(sources: Any) -> dict[str, Any]:
    """One folder or data set, a list of folders, or a mapping from names to either, as such a mapping."""
    if isinstance(sources, Mapping):
        return dict(sources)
    listed = isinstance(sources, Sequence) and all(isinstance(s, str | os.PathLike) for s in sources)
    if sources is None:
        return {}
    named: dict[str, Any] = {}
    for source in sources if listed and not isinstance(sources, str) else [sources]:
        name = source_name(source)
        named[f"{name}-{len(named) + 1}" if name in named else name] = source
    return named
