"""Finding the scenes in a folder."""

from dataclasses import dataclass
from pathlib import Path

from pixmend.errors import PixmendError
from pixmend.files import list_files, pair_files
from pixmend.media.photo import PHOTO
from pixmend.media.radiance import RADIANCE


@dataclass(frozen=True)
class Source:
    """A scene's radiance file, and its photo if the data set has one."""

    name: str
    light: Path
    photo: Path | None = None


def find_sources(root: Path, validation: bool) -> tuple[list[Source], list[str]]:
    """The scenes under `root`, and a complaint for each file that lacks its partner.

    A root with `train` and `val` or `test` folders gives the part asked for. A part with `ldr` and `calib_hdr`
    folders holds pairs; any other holds panoramas, at any depth. One panorama may stand for a folder.
    """
    if root.is_file() and root.suffix.lower() in RADIANCE.suffixes:
        return [Source(root.stem, root)], []
    parts = ("val", "test") if validation else ("train",)
    root = next((root / part for part in parts if (root / part).is_dir()), root)
    paired = (root / "ldr").is_dir() and (root / "calib_hdr").is_dir()
    lights = list_files(root / "calib_hdr" if paired else root, RADIANCE.suffixes, recursive=not paired)
    if not lights:
        raise PixmendError(
            f"{root} holds no .exr or .hdr panoramas. The photos to learn or score on are made from those."
        )
    if paired:
        pairs, problems = pair_files(lights, list_files(root / "ldr", PHOTO.suffixes), lambda path: path.stem)
        return [Source(light.stem, light, photo) for light, photo in pairs], problems
    names = [path.relative_to(root) for path in lights]
    stems = [name.with_suffix("") for name in names]
    names = stems if len(set(stems)) == len(stems) else names
    return [Source(name.as_posix(), path) for name, path in zip(names, lights, strict=True)], []
