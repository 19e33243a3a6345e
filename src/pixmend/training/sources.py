"""A run's data: opening all of it before the first step, and recording what it was."""

import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pixmend.contracts import Dataset, Training
from pixmend.data.checks import load_all
from pixmend.data.own import OwnDataset
from pixmend.errors import PixmendError, raise_all
from pixmend.files import digest
from pixmend.training.processes import Team


@dataclass(frozen=True)
class OpenData:
    training: Dataset
    validation: dict[str, Dataset]
    test: dict[str, Dataset]
    summary: str
    init_digest: str | None

    def fingerprint(self) -> dict[str, str]:
        """A digest of each input, under names that stay the same when a folder is moved."""
        named: dict[str, Path] = {}
        for role, dataset in {"data": self.training, **self.validation}.items():
            if dataset.files:
                root = os.path.commonpath([path.absolute().parent for path in dataset.files])
                named |= {f"{role}/{path.absolute().relative_to(root).as_posix()}": path for path in dataset.files}
        digests = dict(zip(named, load_all(list(named.values()), digest), strict=True))
        return digests | ({"--init": self.init_digest} if self.init_digest else {})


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
        summary = source_name(self.data) + (f", {len(dataset.files)} files" if dataset.files else "")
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
    named: dict[str, Any] = {}
    for source in sources if listed and not isinstance(sources, str) else [sources]:
        name = source_name(source)
        named[f"{name}-{len(named) + 1}" if name in named else name] = source
    return named


def environment(team: Team) -> dict[str, Any]:
    versions = {name: version(name) for name in ("pixmend", "torch", "numpy")}
    return {
        **versions,
        "python": platform.python_version(),
        "device": str(team.device),
        "processes": team.size,
    }
