"""Finding recorded pairs: BS-RSCD and Fastec-RS, as pictures or as LMDB."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pixmend.data.cache import Cached, cached_photo
from pixmend.data.checks import load_all
from pixmend.errors import PixmendError
from pixmend.files import list_files, subfolders
from pixmend.media.frame import Size, show_size
from pixmend.media.photo import PHOTO
from pixmend.tasks.unroll.footage.databases import Record, index_path, read_sequences, truth_folder

_SPLITS = ("train", "valid", "val", "test")
_FASTEC_NAME = re.compile(r"(\d+)_(rolling|global_middle)", re.IGNORECASE)
_READOUT_FILE = "readout.txt"

Picture = Cached | Record


@dataclass(frozen=True)
class Recording:
    """Consecutive frames numbered from `first`, and the truth for some of them, by their index in `inputs`."""

    name: str
    first: int
    inputs: Sequence[Picture]
    truths: Mapping[int, Picture]
    readout: float | None
    files: Sequence[Path]


def _is_database(folder: Path) -> bool:
    return (folder / "data.mdb").exists()


def choose_split(root: Path, wanted: Sequence[str]) -> Path:
    """The first of the `wanted` splits that `root` has, or `root` itself if it is not divided."""
    folders = subfolders(root)
    splits = {folder.name.lower(): folder for folder in folders if folder.name.lower() in _SPLITS}
    if not splits:
        packs = [root, *(folder for folder in folders if folder.name.endswith("_lmdb"))]
        databases = [f for pack in packs for f in subfolders(pack) if _is_database(f) and not f.name.endswith("_gt")]
        splits = {folder.name.rpartition("_")[2]: folder for folder in databases}
        if len(splits) < len(databases):
            raise PixmendError(f"{root} holds several LMDB sets. Name one, such as {databases[0].parent}.")
    for split in wanted:
        if split in splits:
            return splits[split]
    if splits:
        raise PixmendError(f"{root} has no {wanted[0]} split. Name the one to use: {next(iter(splits.values()))}.")
    return root


def _stated_readout(folders: Sequence[Path]) -> float | None:
    """The ratio in the first of these folders that has a `readout.txt`."""
    for path in (folder / _READOUT_FILE for folder in folders):
        if path.is_file():
            text = path.read_text("utf-8-sig", errors="replace").strip()
            if not (re.fullmatch(r"\d*\.?\d+", text) and float(text) <= 1):
                raise PixmendError(f"{path} should hold one number between 0 and 1.")
            return float(text)
    return None


def _place(path: Path, root: Path) -> tuple[Path, int, bool] | None:
    """A picture's sequence below `root`, its frame number and whether it is a truth. None if it is no pair's."""
    folder = path.parent.relative_to(root)
    if named := _FASTEC_NAME.fullmatch(path.stem):
        return folder, int(named[1]), named[2].lower() != "rolling"
    for depth, part in enumerate(folder.parts):
        if part.lower() in ("rolling", "global"):
            if not (number := re.search(r"(\d+)\D*$", path.stem)):
                raise PixmendError(f"{path} has no frame number in its name.")
            return Path(*folder.parts[:depth], *folder.parts[depth + 1 :]), int(number[1]), part.lower() == "global"
    return None


def _unbroken(numbers: Sequence[int]) -> Iterator[list[int]]:
    for _, run in itertools.groupby(enumerate(sorted(numbers)), lambda entry: entry[1] - entry[0]):
        yield [number for _, number in run]


def _from_pictures(root: Path) -> list[Recording]:
    found: dict[Path, tuple[dict[int, Path], dict[int, Path]]] = defaultdict(lambda: ({}, {}))
    problems = []
    for path in list_files(root, PHOTO.suffixes, recursive=True):
        if place := _place(path, root):
            sequence, number, is_truth = place
            if (twin := found[sequence][is_truth].setdefault(number, path)) != path:
                problems.append(f"{twin} and {path} have the same frame number; keep one.")
    if found and not any(truths for _, truths in found.values()):
        raise PixmendError(f"{root} has rolling-shutter frames, but no truth (NNN_global_middle, or a global folder).")
    for inputs, truths in found.values():
        problems += [f"{path} has no rolling-shutter frame." for number, path in truths.items() if number not in inputs]
    paths = [path for inputs, truths in found.values() if truths for path in (*inputs.values(), *truths.values())]
    pictures = dict(zip(paths, load_all(paths, cached_photo, problems), strict=True))

    def recording(job: tuple[Path, list[int]]) -> Recording:
        sequence, numbers = job
        inputs = [found[sequence][0][number] for number in numbers]
        truths = {index: path for index, number in enumerate(numbers) if (path := found[sequence][1].get(number))}
        files, shape = [*inputs, *truths.values()], pictures[inputs[0]].shape
        for path in files:
            if pictures[path].shape != shape:
                raise PixmendError(
                    f"{path} is {show_size(pictures[path].shape)}, but {inputs[0]} is {show_size(shape)}."
                )
        folders = [folder for folder in inputs[0].parents if folder.is_relative_to(root)]
        return Recording(
            sequence.as_posix() if sequence.parts else root.resolve().name,
            numbers[0],
            [pictures[path] for path in inputs],
            {index: pictures[path] for index, path in truths.items()},
            _stated_readout([*folders, root.resolve().parent]),
            files,
        )

    # A gap in the numbers divides a sequence, so that no window spans it.
    runs = [(sequence, run) for sequence, (inputs, _) in found.items() for run in _unbroken(list(inputs))]
    return load_all([(name, run) for name, run in runs if not found[name][1].keys().isdisjoint(run)], recording)


def _from_database(folder: Path, size: Size) -> list[Recording]:
    files = [index_path(folder), folder / "data.mdb", truth_folder(folder) / "data.mdb"]
    readout = _stated_readout([folder.parent])
    if readout is None and folder.name.startswith("fastec"):
        readout = 1
    recordings = [
        Recording(name, 0, inputs, dict(enumerate(truths)), readout, files)
        for name, inputs, truths in read_sequences(folder, size)
        if inputs
    ]
    if not recordings:
        raise PixmendError(f"{files[0]} lists no frames.")
    return recordings


def find_recordings(folder: Path, lmdb_size: Size) -> list[Recording]:
    """The checked pairs in one split, or none if the folder is not laid out as pairs."""
    if _is_database(folder):
        return _from_database(folder.resolve(), lmdb_size)
    if folder.name.lower() == "rolling" or folder.resolve().parent.name.lower() == "rolling":
        raise PixmendError(f"{folder} holds the inputs of a paired set. Name the folder with both rolling and global.")
    return _from_pictures(folder)
