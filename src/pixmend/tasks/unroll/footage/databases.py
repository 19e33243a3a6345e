"""Sets in the LMDB form of JCD's authors: `NAME_SPLIT` and `NAME_SPLIT_gt`, beside `NAME_info_SPLIT.pkl`."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from pixmend.errors import PixmendError, first_line, import_extra
from pixmend.files import require_file
from pixmend.media.frame import Size, show_size


@cache  # a process may open each database only once
def _database(folder: Path) -> Any:
    lmdb = import_extra("lmdb", "lmdb")
    require_file(folder / "data.mdb")
    try:
        database = lmdb.open(str(folder), readonly=True, lock=False, readahead=False)
    except lmdb.Error as error:
        raise PixmendError(f"{folder} is not an LMDB database: {first_line(error)}") from error
    # Reading past the end of a mapped file would kill the process.
    if (database.info()["last_pgno"] + 1) * database.stat()["psize"] > (folder / "data.mdb").stat().st_size:
        database.close()
        raise PixmendError(f"{folder / 'data.mdb'} is truncated.")
    return database


@dataclass(frozen=True)
class Record:
    """A handle on one frame, which is stored as bare BGR bytes."""

    path: Path
    key: str
    shape: tuple[int, int, int]

    @property
    def array(self) -> np.ndarray:
        """uint8 RGB."""
        with _database(self.path).begin() as reader:
            return np.frombuffer(reader.get(self.key.encode()), np.uint8).reshape(self.shape)[..., ::-1]


def _record(folder: Path, key: str, size: Size) -> Record:
    with _database(folder).begin(buffers=True) as reader:
        stored = reader.get(key.encode())
        if stored is None:
            raise PixmendError(f"{folder} lacks the frame {key}, which its index lists.")
        if len(stored) != 3 * size[0] * size[1]:
            raise PixmendError(
                f"Frame {key} of {folder} has {len(stored) // 3} pixels, so it is not {show_size(size)}. "
                "Give its size as data.lmdb_size=[HEIGHT,WIDTH], or to eval as --lmdb-size WIDTHxHEIGHT."
            )
    return Record(folder, key, (*size, 3))


def _read_index(path: Path) -> list[tuple[str, int]]:
    """The name and length of each sequence."""

    class PlainData(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> NoReturn:
            raise PixmendError(f"{path} carries code ({module}.{name}), so it was refused unrun.")

    require_file(path)
    try:
        with path.open("rb") as file:
            index = PlainData(file).load()
        return [(str(index[number]["seq"]), int(index[number]["length"])) for number in range(index["num"])]
    except PixmendError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise PixmendError(f"{path} is not the index of an LMDB set, or is damaged.") from error


def index_path(folder: Path) -> Path:
    name, _, split = folder.name.rpartition("_")
    return folder.with_name(f"{name}_info_{split}.pkl")


def truth_folder(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}_gt")


def read_sequences(folder: Path, size: Size) -> Iterator[tuple[str, list[Record], list[Record]]]:
    """The name, inputs and truths of each sequence in the database `folder`, which is an absolute path."""
    if folder.name.endswith("_gt"):
        raise PixmendError(f"{folder} holds the truths. Name {folder.name.removesuffix('_gt')}, beside it.")
    for number, (name, length) in enumerate(_read_index(index_path(folder))):
        inputs, truths = (
            [_record(side, f"{number:03d}_{frame:08d}", size) for frame in range(length)]
            for side in (folder, truth_folder(folder))
        )
        # Names become folders when results are saved, so one that could lead elsewhere gives way to its number.
        yield (name if name == Path(name).name and name.strip(".") else f"{number:03d}"), inputs, truths
