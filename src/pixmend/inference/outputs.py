"""Where results go: a picture, a folder of frames or a video. Each appears whole or not at all."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from pixmend.errors import PixmendError
from pixmend.files import atomic, refuse_existing, staging_folder
from pixmend.media.clip import Clip, FileClip
from pixmend.media.frame import Content, Frame, Size
from pixmend.media.photo import PHOTO
from pixmend.media.video import Encoding

if TYPE_CHECKING:
    from pixmend.media.video.reading import VideoClip

log = logging.getLogger(__name__)


def as_video(clip: Clip) -> VideoClip | None:
    """The clip, if it is a video file. Photo jobs ask too, and must not pay for importing PyAV."""
    if clip.count is not None:
        return None
    from pixmend.media.video.reading import VideoClip

    return clip if isinstance(clip, VideoClip) else None


@dataclass(frozen=True)
class Outputs:
    """The writers take lazy `results`, and refuse what they can before asking for the first.

    Attributes:
        content: The kind of result.
        extras: The keys of the pictures that are saved beside each result.
        skip_existing: Leave finished results alone, and do the rest.
    """

    content: Content
    extras: Sequence[str] = ()
    overwrite: bool = False
    skip_existing: bool = False
    encoding: Encoding = field(default_factory=Encoding)

    def __post_init__(self) -> None:
        if self.overwrite and self.skip_existing:
            raise PixmendError("--overwrite and --skip-existing contradict each other. Give one of them.")

    def name(self, picture: Path) -> Path:
        """The name of a picture's result: in its own format, where the content allows."""
        keeps = self.content is PHOTO and picture.suffix.lower() in PHOTO.suffixes
        return picture if keeps else picture.with_suffix(self.content.suffixes[0])

    def claim(self, output: Path, extras_suffix: str = ".png") -> bool:
        """Whether the file `output` is to be written. Refuses to replace it, or its extras, unasked."""
        if self.skip_existing:
            return not output.is_file()
        for path in (output, *self._extra_paths(output, extras_suffix).values()):
            refuse_existing(path, self.overwrite)
        return True

    def picture(self, results: Iterable[Frame], output: Path) -> None:
        [result] = results
        with ExitStack() as drafts:  # the result lands last, so that its presence means that all is done
            self.content.write(result, drafts.enter_context(atomic(output, self.overwrite)))
            for key, path in self._extra_paths(output).items():
                PHOTO.write(Frame(result.extras[key]), drafts.enter_context(self._extra(path)))

    def video(self, results: Iterable[Frame], clip: Clip, size: Size, output: Path) -> None:
        """Extras become silent videos beside it."""
        from pixmend.media.video.writing import VideoWriter

        source = as_video(clip)
        with ExitStack() as stack:
            draft = stack.enter_context(atomic(output, self.overwrite))
            paths = self._extra_paths(output, output.suffix)
            drafts = {key: stack.enter_context(self._extra(path)) for key, path in paths.items()}
            writer = stack.enter_context(VideoWriter(draft, size, clip.first.pixels, self.encoding, source))
            beside: dict[str, VideoWriter] = {}
            for result in results:
                writer.write(result)
                for key, path in drafts.items():
                    extra = Frame(result.extras[key], time=result.time)
                    if key not in beside:
                        opened = VideoWriter(path, extra.size, extra.pixels, self.encoding, source, silent=True)
                        beside[key] = stack.enter_context(opened)
                    beside[key].write(extra)

    def frames(self, results: Iterable[Frame], clip: Clip, size: Size, output: Path) -> None:
        """Frames keep their files' names, or else are numbered. They move into place when all are done."""
        names = (
            distinct({path: self.name(Path(path.name)) for path in clip.paths}) if isinstance(clip, FileClip) else []
        )
        pattern = re.compile(rf"\d{{6,}}{re.escape(self.content.suffixes[0])}")
        earlier = [] if names else [path for path in sorted(output.glob("*")) if pattern.fullmatch(path.name)]
        wanted = [self.claim(path) for path in [output / name for name in names] + earlier]
        if names and not any(wanted):
            return
        for name in {name.suffix: name for name in names or [self._numbered(0)]}.values():
            self.content.check(output / name, size)
        if video := as_video(clip):
            _say_what_frames_lack(video, output)
        with staging_folder(output / "draft" if output.is_dir() else output) as stage:
            draft, count = stage / "frames", 0
            for count, result in enumerate(results, start=1):
                name = names[count - 1] if names else self._numbered(count - 1)
                if self.claim(output / name):
                    self.picture([result], draft / name)
            if not output.exists():
                draft.rename(output)
            for path in sorted(draft.glob("*"), key=lambda path: -len(path.name)):  # extras first
                path.replace(output / path.name)
        if stale := [path for path in earlier if int(path.stem) >= count]:
            log.warning("%s also holds %d frames from before, starting at %s.", output, len(stale), stale[0].name)

    def _numbered(self, index: int) -> Path:
        return Path(f"{index:06d}{self.content.suffixes[0]}")

    def _extra_paths(self, output: Path, suffix: str = ".png") -> dict[str, Path]:
        return {key: output.with_suffix(f".{key}{suffix}") for key in self.extras}

    def _extra(self, path: Path) -> AbstractContextManager[Path]:
        # An interrupted job can leave an extra without its result.
        return atomic(path, self.overwrite or self.skip_existing)


def distinct(targets: dict[Path, Path]) -> list[Path]:
    """The target of each source, once it is sure that no two are the same."""
    claimed: dict[Path, Path] = {}
    for source, target in targets.items():
        if claimed.setdefault(target, source) != source:
            raise PixmendError(f"{claimed[target]} and {source} would both become {target}. Rename one.")
    return list(claimed)


def _say_what_frames_lack(video: VideoClip, output: Path) -> None:
    if video.has_sound:
        log.info("%s gets only the pictures of %s, without sound or subtitles.", output, video.name)
    if video.aspect != 1:
        log.warning(
            "%s has pixels of aspect %s, but its frames in %s will show square.", video.name, video.aspect, output
        )
    if video.colour.hdr:
        log.warning("%s is HDR. Its frames keep that signal without its tags, so they will look pale.", video.name)
