"""Finding the pictures of a data set: a bare folder, paired folders, DIV2K or a benchmark."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pixmend.errors import PixmendError
from pixmend.files import holds_no, list_files, pair_files, subfolders
from pixmend.media.photo import PHOTO

_SHARP = re.compile(r"(.+[_-])?(hr|gt)|high|targets?", re.IGNORECASE)
_SMALL = re.compile(r"(.+[_-])?(lr|lq)([_-].+)?|low|inputs?", re.IGNORECASE)
_ROLE = re.compile(r"[_-](hr|gt|lr|lq)$", re.IGNORECASE)
_SCALE = re.compile(r"x\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    """A sharp picture, and its input unless that is to be made."""

    name: str
    sharp: Path
    small: Path | None = None


def _one(folders: list[Path], prefer: Callable[[str], bool]) -> Path:
    if len(folders) > 1:
        folders = [folder for folder in folders if prefer(folder.name.lower())] or folders
    if len(folders) > 1:
        names = " or ".join(folder.name for folder in folders)
        raise PixmendError(f"Cannot tell whether to use {names} in {folders[0].parent}. Keep one there.")
    return folders[0]


def _small_folder(sharp: Path, scale: int) -> Path | None:
    """The inputs that go with the folder `sharp`, or None if they are to be made by bicubic."""
    folders = [folder for folder in subfolders(sharp.parent) if _SMALL.fullmatch(folder.name)]
    prefix = sharp.name.lower().removesuffix("hr").removesuffix("gt")
    if sharp.name.lower() != prefix:  # DIV2K_train_HR goes with DIV2K_train_LR_bicubic
        folders = [folder for folder in folders if folder.name.lower().startswith(prefix)]
    if not folders:
        return None
    folder = _one(folders, lambda name: name.endswith(("bicubic", f"x{scale}")))
    by_scale = {child.name.lower(): child for child in subfolders(folder) if _SCALE.fullmatch(child.name)}
    if not by_scale:
        return folder
    if f"x{scale}" in by_scale or "bicubic" in folder.name.lower():
        return by_scale.get(f"x{scale}")
    raise PixmendError(f"{folder} has inputs for {', '.join(by_scale)}, but none for scale {scale}.")


def find_sources(
    root: Path, scale: int, validation: bool, exclude: Sequence[str] = ()
) -> tuple[list[Source], list[str]]:
    """The pictures under `root`, and a complaint for each that lacks its partner."""

    def pictures(folder: Path) -> list[Path]:
        paths = list_files(folder, PHOTO.suffixes, recursive=True)
        if not paths:
            raise holds_no(folder, "pictures")
        return [path for path in paths if not any(fnmatchcase(path.name, pattern) for pattern in exclude)]

    root = next((folder for folder in subfolders(root) if folder.name == "DIV2K"), root)
    candidates = [folder for folder in subfolders(root) if _SHARP.fullmatch(folder.name)]
    sharp = _one(candidates, lambda name: ("valid" if validation else "train") in name) if candidates else root
    small = _small_folder(sharp, scale) if candidates else None
    paths = pictures(sharp)
    if small is None:
        for folder in {parent for path in paths for parent in path.relative_to(sharp).parents}:
            if _SMALL.fullmatch(folder.name):  # inputs must never be taken for sharp pictures
                raise PixmendError(
                    f"{sharp / folder} looks like the inputs of a paired set. Name the one folder that holds "
                    "both them and the sharp pictures, as LR and HR."
                )
        return [Source(path.relative_to(sharp).as_posix(), path) for path in paths], []

    stems = {_ROLE.sub("", path.stem) for path in paths}

    def key(path: Path) -> str:
        stem = _ROLE.sub("", path.stem)
        if stem not in stems:  # 0001x4 goes with 0001, but box4 with box4
            stem = _ROLE.sub("", re.sub(r"[_-]?[xX]\d\d?$", "", stem))
        return (path.relative_to(sharp if path.is_relative_to(sharp) else small).parent / stem).as_posix()

    pairs, problems = pair_files(paths, pictures(small), key)
    return [Source(high.relative_to(sharp).as_posix(), high, low) for high, low in pairs], problems
