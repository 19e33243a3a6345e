"""Finding the pairs of a data set: five published layouts with their list files, and a plain folder."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from pixmend.errors import PixmendError, first_line
from pixmend.files import list_files, pair_files, require_file, subfolders
from pixmend.media.depth import READABLE
from pixmend.media.photo import PHOTO

Part = Literal["train", "val", "test"]


class Layout(NamedTuple):
    """`picture` matches the end of a picture's path; replacing it by `depth` gives its partner's."""

    picture: str
    depth: str
    units_per_metre: float


LAYOUTS = {
    "Matterport3D": Layout(r"/pano_skybox_color/([^/]+)\.\w+$", r"/pano_depth/\1.png", 4000),
    # The raw download keeps perspective views in data/rgb.
    "Stanford2D3D": Layout(r"(?<!/data)/rgb_?/([^/]+_domain)_rgb\.png$", r"/depth/\1_depth.png", 512),
    "PanoSUNCG": Layout(r"(\.txt/\d+)_color\.png$", r"\1_depth.png", 25.5),
    "3D60": Layout(r"_color(_0_Left_Down_\d+\.0)\.png$", r"_depth\1.exr", 1),
    "Pano3D": Layout(r"(_spherical_\d+)_emission(_center_\d+)\.png$", r"\1_depth\2.exr", 1),
}
_PLAIN = (
    re.compile(r"(?P<name>.+)_(?P<role>rgb|depth)", re.IGNORECASE),
    re.compile(r"(?P<role>rgb|images?|depths?)/(?P<name>.+)", re.IGNORECASE),
)
_YAW = re.compile(r"(?<=_Left_Down_)\d+(?=\.0\.\w+$)")
_STANFORD_TEST = re.compile(r"area_?5[ab]?/")


@dataclass(frozen=True)
class Source:
    """A pair of files. `units_per_metre` applies unless the depth file records its own.

    A 3D60 list names each view at four angles; `yaw` is that angle in degrees, and the files are those of angle 0.
    """

    name: str
    picture: Path
    depth: Path
    units_per_metre: float | None = None
    yaw: int | None = None


def _layout(picture: Path) -> Layout | None:
    return next((one for one in LAYOUTS.values() if re.search(one.picture, picture.absolute().as_posix())), None)


def _source(name: str, picture: Path, depth: Path | None = None) -> Source:
    layout = _layout(picture)
    if depth is None:
        if layout is None:
            raise PixmendError(f"{picture} is not named as in any of {', '.join(LAYOUTS)}, so its depth is unknown.")
        depth = Path(re.sub(layout.picture, layout.depth, picture.absolute().as_posix()))
    stem = Path(name.replace("../", "")).with_suffix("").as_posix().lstrip("/")
    return Source(stem, picture, depth, layout.units_per_metre if layout else None)


def _text(path: Path) -> str:
    require_file(path)
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise PixmendError(f"{path} is not UTF-8 text. Save it as that.") from error


def _from_lines(root: Path, listing: Path) -> Iterator[Source]:
    for number, line in enumerate(_text(listing).replace("\\", "/").splitlines(), start=1):
        if not (line := line.strip()) or line.startswith("#"):
            continue
        names = re.split(r" *\t\s*" if "\t" in line else r"\s+", line)
        if len(names) != 2:
            raise PixmendError(
                f"{listing}, line {number}: expected a picture and its depth. Put a tab between names that hold spaces."
            )
        picture, depth = (root / _YAW.sub("0", name) for name in names)
        yaw = _YAW.search(names[0])
        yield replace(_source(names[0], picture, depth), yaw=int(yaw[0]) if yaw else None)


def _from_yaml(root: Path, listing: Path) -> Iterator[Source]:
    """Pano3D's lists: each house's picture names. The houses lie in `root` or in one of its folders."""
    from ruamel.yaml import YAML, YAMLError

    try:
        houses = YAML(typ="base").load(_text(listing))  # all as text: a house may be named like a number
    except YAMLError as error:
        raise PixmendError(f"{listing} is not valid YAML: {first_line(error)}") from error
    if not isinstance(houses, dict) or not all(isinstance(names, list) for names in houses.values()):
        raise PixmendError(f"{listing} should map each house to a list of its pictures.")
    parts = [root, *subfolders(root)]
    for house, names in houses.items():
        folders = [part / house for part in parts if (part / house).is_dir()] or [root / house]
        if len(folders) > 1:
            raise PixmendError(f"{house} is in both {folders[0].parent} and {folders[1].parent}. Name one as the data.")
        yield from (_source(f"{house}/{name}", folders[0] / str(name)) for name in names)


def _scan(root: Path, part: Part) -> tuple[list[Source], list[str]]:
    files = list_files(root, {*PHOTO.suffixes, *READABLE}, recursive=True)
    sources = [
        _source(path.relative_to(root).as_posix(), path)
        for path in files
        if _layout(path) and _YAW.sub("0", path.name) == path.name
    ]
    if sources:
        tested = [source for source in sources if _STANFORD_TEST.match(source.name)]
        rest = [source for source in sources if not _STANFORD_TEST.match(source.name)]
        return (rest if part == "train" else tested) or sources, []
    stems = {path: path.relative_to(root).with_suffix("").as_posix() for path in files}
    for pattern in _PLAIN:
        if named := {path: found for path, stem in stems.items() if (found := pattern.fullmatch(stem))}:
            names = {path: found["name"] for path, found in named.items()}
            depths = {path: None for path, found in named.items() if found["role"].lower().startswith("depth")}
            pairs, problems = pair_files((path for path in named if path not in depths), depths, names.__getitem__)
            return [Source(names[picture], picture, depth) for picture, depth in pairs], problems
    return [], []


def own_list(root: Path, part: Part) -> Path | None:
    """The list in `root` that is named like `train.txt` or `matterport3d_val.txt`."""
    pattern = re.compile(rf"(.+[_-])?{'val(id|idation)?' if part == 'val' else part}", re.IGNORECASE)
    lists = [path for path in list_files(root, (".txt", ".yaml", ".yml")) if pattern.fullmatch(path.stem)]
    if len(lists) > 1:
        raise PixmendError(f"Cannot tell whether to use {lists[0]} or {lists[1]}. Name one as the data.")
    return lists[0] if lists else None


def _with_unit(sources: Sequence[Source], unit: float | None) -> list[Source]:
    """Beside PNG files, which need the stated unit, floating-point ones stay in metres."""
    mixed = any(source.depth.suffix.lower() == ".png" for source in sources)
    return [
        replace(source, units_per_metre=unit)
        if unit and (not mixed or source.depth.suffix.lower() == ".png")
        else source
        for source in sources
    ]


def find_sources(data: Path, part: Part, listing: Path | None, unit: float | None) -> tuple[list[Source], list[str]]:
    """The pairs of one part of a data set, and a complaint for each file that lacks its partner.

    Args:
        data: A folder, or a list file that lies in it.
        listing: A list whose names are relative to the folder. Without one, the folder's own list for `part` is
            read, and failing that the folder is searched.
        unit: Units per metre, if the user stated them.
    """
    if data.is_file() and data.suffix.lower() in {*PHOTO.suffixes, *READABLE}:
        raise PixmendError(f"{data} is one picture. Name a folder of photos with their true depth, or a list of them.")
    root, listing = (data.parent, data) if data.is_file() else (data, listing)
    if listing and not listing.exists() and (root / listing).exists():
        listing = root / listing
    listing = listing or own_list(root, part) or (own_list(root, "val") if part == "test" else None)
    if listing:
        read = _from_yaml if listing.suffix.lower() in (".yaml", ".yml") else _from_lines
        sources, problems = list(read(root, listing)), []
    elif others := own_list(root, "test" if part == "train" else "train"):
        raise PixmendError(f"{root} has {others.name}, but no {part} list. Add one, or name a list file as the data.")
    else:
        sources, problems = _scan(root, part)
    if not sources and not problems:
        raise PixmendError(
            f"{listing} lists no pairs."
            if listing
            else f"{root} holds no NAME_rgb and NAME_depth pairs, no rgb and depth folders, nor the layout of "
            f"{', '.join(LAYOUTS)}. `pixmend rooms` renders some pairs."
        )
    return _with_unit(sources, unit), problems
