"""Finding clips: YouTube-VOS, DAVIS, or any folder of videos and frame folders."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from pixmend.errors import PixmendError
from pixmend.files import holds_no, list_files, subfolders
from pixmend.media.clip import Clip, FileClip, open_clip
from pixmend.media.flow import FLOW
from pixmend.media.photo import PHOTO
from pixmend.media.video import VIDEO_SUFFIXES

_FRAME_FOLDERS = "youtubevos_frames", "JPEGImages/480p", "JPEGImages", "train/JPEGImages"
_MASK_FOLDER = "rectMask_96"


@dataclass(frozen=True)
class Source:
    """One video file or the pictures of one folder, with the `.flo` files and masks that came with them."""

    name: str
    paths: tuple[Path, ...]
    is_video: bool = False
    flows: Path | None = None
    masks: Path | None = None

    def clip(self) -> Clip:
        return open_clip(self.paths[0]) if self.is_video else FileClip(self.paths)

    def flow_files(self) -> list[list[Path]]:
        """The forward files and the backward ones, or nothing."""
        if self.flows is None:
            return []
        ways, needed = [], len(self.paths) - 1
        for folder in (self.flows / "forward_flo", self.flows / "backward_flo"):
            ways.append(list_files(folder, FLOW.suffixes))
            if len(ways[-1]) != needed:
                raise PixmendError(f"{folder} has {len(ways[-1])} flows, but {needed + 1} frames need {needed}.")
        return ways


def _beside(folders: list[Path], name: str, marker: str = "") -> Path | None:
    return next((folder / name for folder in folders if (folder / name / marker).is_dir()), None)


def find_sources(root: Path) -> list[Source]:
    """Every clip under `root`, which may also be a single video or a single folder of frames."""
    if root.is_file():
        return [Source(root.stem, (root,), is_video=True)]
    subfolders(root)
    frames = next((root / name for name in _FRAME_FOLDERS if (root / name).is_dir()), root)
    # A known frame folder may be named directly; its flows and masks then lie further up.
    depth = next((len(Path(name).parts) for name in _FRAME_FOLDERS if frames.resolve().match(name)), 0)
    homes = list(frames.resolve().parents)[:depth] if depth else []
    flow_folders = [folder for home in homes for folder in subfolders(home) if "flow" in folder.name.lower()]
    mask_folders = [home / _MASK_FOLDER for home in homes]

    files = list_files(frames, {*PHOTO.suffixes, *VIDEO_SUFFIXES}, recursive=True)
    videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
    sources = [Source(path.relative_to(frames).as_posix(), (path,), is_video=True) for path in videos]
    pictures = (path for path in files if path.suffix.lower() not in VIDEO_SUFFIXES)
    for folder, group in itertools.groupby(pictures, lambda path: path.parent):
        if videos and folder in {video.parent for video in videos}:  # thumbnails, not frames
            continue
        name = folder.resolve().name if folder == frames else folder.relative_to(frames).as_posix()
        flows, masks = _beside(flow_folders, name, "forward_flo"), _beside(mask_folders, name)
        sources.append(Source(name, tuple(group), flows=flows, masks=masks))
    if not sources:
        raise holds_no(root, "videos or folders of frames")
    return sources
