"""Jobs from paths to paths: what a source becomes, given the name of its output."""

import logging
import re
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pixmend.contracts import Predictor
from pixmend.errors import PixmendError
from pixmend.files import holds_no, list_files, sweep_drafts
from pixmend.inference.batch import Work, run_batch
from pixmend.inference.outputs import Outputs, as_video, distinct
from pixmend.inference.runner import run
from pixmend.inference.streaming import ahead
from pixmend.media.clip import Clip, open_clip
from pixmend.media.frame import Frame
from pixmend.media.photo import PHOTO
from pixmend.media.video import VIDEO_SUFFIXES, is_video
from pixmend.media.video.formats import CONTAINERS, container_for
from pixmend.progress import progress

log = logging.getLogger(__name__)

Form = Literal["picture", "video", "frames"]

_WHOLE_FRAME_WEIGHT = 16
"""A network that sees a whole frame at once holds many times its pixels."""


@dataclass(frozen=True)
class Job:
    """How to turn inputs into files.

    Attributes:
        predictor: Makes the predictor for a clip.
        temporal: Whether a folder of pictures is one clip.
        to_folder: The output is a folder, whatever its name looks like.
        shard: (rank, size) of this process among several that were given the same job. They split the
            files of a batch; a lone clip falls to the first.
    """

    predictor: Callable[[Clip], Predictor]
    outputs: Outputs
    temporal: bool
    to_folder: bool = False
    shard: tuple[int, int] = (0, 1)

    def run(self, source: Path, output: Path) -> None:
        if not 0 <= self.shard[0] < self.shard[1]:
            raise PixmendError(f"There is no rank {self.shard[0]} among {self.shard[1]} processes.")
        if not source.exists():
            raise PixmendError(f"{source} does not exist.")
        if self.to_folder and output.is_file():
            raise PixmendError(f"{output} is a file, not a folder.")
        if source.is_dir():
            self._folder(source, output)
        elif not is_video(source) and self._is_folder(output):
            target = output / self.outputs.name(Path(source.name))
            if target.resolve() == source.resolve():
                raise PixmendError(f"Writing into {output} would replace the original. Name another folder.")
            self.write(open_clip(source), target, "picture")
        else:
            self.write(open_clip(source), output)

    def write(self, clip: Clip, output: Path, form: Form | None = None) -> None:
        """One clip into a picture, a video or a folder of frames, as `output` is named."""
        form = form or self._form(clip, output)
        self._check_flags(to_video=form == "video", from_video=as_video(clip) is not None)
        if self.shard[0] == 0:
            for folder in (output.parent, output):
                sweep_drafts(folder)
            self._work(clip, output, form).do()

    def _is_folder(self, output: Path) -> bool:
        return output.is_dir() or self.to_folder

    def _form(self, clip: Clip, output: Path) -> Form:
        suffix, content = output.suffix.lower(), self.outputs.content
        if self._is_folder(output):
            return "frames"
        if suffix in VIDEO_SUFFIXES or (suffix == ".gif" and clip.count != 1):
            if content is not PHOTO:
                raise PixmendError(f"These results cannot be stored as video. Name a folder of frames, not {output}.")
            container_for(output)
            return "video"
        if clip.count == 1 or (suffix in content.suffixes and not _has_second_frame(clip)):
            return "picture"
        if output.is_file() or re.fullmatch(r"\.[a-z][a-z\d]{2,3}", suffix):
            videos = f" or a video ({' '.join(CONTAINERS)})" if content is PHOTO else ""
            raise PixmendError(f"{clip.name} has several frames, so the output must be a folder{videos}, not {output}.")
        return "frames"

    def _check_flags(self, to_video: bool, from_video: bool) -> None:
        for flag in self.outputs.encoding.given():
            if not to_video:
                raise PixmendError(f"{flag} applies only when the output is a video.")
            if flag == "--fps" and from_video:
                raise PixmendError("--fps applies only to frames without times; a video keeps its own timestamps.")
            if flag == "--drop-tracks" and not from_video:
                raise PixmendError("--drop-tracks applies only when the input is a video.")

    def _work(self, clip: Clip, output: Path, form: Form, show: bool = True) -> Work:
        """Refuse what cannot be done, and return what remains to do."""
        outputs = self.outputs
        if form == "picture":
            outputs.content.check(output)
        if form != "frames" and not outputs.claim(output, output.suffix if form == "video" else ".png"):
            log.info("%s exists, so it is skipped.", output)
            return Work(lambda: None, 0)
        predictor = self.predictor(clip)
        size = predictor.output_size(clip.size)
        for remark in clip.remarks():
            log.info(remark)
        if form == "picture":
            outputs.content.check(output, size)
            canvas = predictor.canvas_size(clip.size)
            held = clip.size[0] * clip.size[1] * (1 if predictor.footprint.tile else _WHOLE_FRAME_WEIGHT)
            return Work(lambda: outputs.picture(run(predictor, clip), output), held + canvas[0] * canvas[1])

        def results() -> Generator[Frame]:
            with progress(output.name, clip.count or clip.estimate, show=show) as advance:
                for result in ahead(run(predictor, clip)):
                    yield result
                    advance()

        def do() -> None:
            with closing(results()) as frames:
                (outputs.video if form == "video" else outputs.frames)(frames, clip, size, output)

        return Work(do)

    def _folder(self, folder: Path, output: Path) -> None:
        suffix = "" if self._is_folder(output) else output.suffix.lower()
        to_video = suffix in VIDEO_SUFFIXES or suffix == ".gif"
        if not to_video and (output.is_file() or suffix in (*PHOTO.suffixes, *self.outputs.content.suffixes)):
            raise PixmendError(f"{folder} is a folder, so the output must be a folder or a video, not {output}.")
        if output.resolve() == folder.resolve():
            raise PixmendError(f"Writing into {folder} would replace the originals. Name another folder.")
        videos = [path for path in list_files(folder, VIDEO_SUFFIXES) if path.resolve() != output.resolve()]
        if to_video or (self.temporal and not all(map(is_video, list_files(folder, PHOTO.suffixes)))):
            clip = open_clip(folder)
            if videos:
                log.warning("The pictures in %s are one clip, of which %s is no part.", folder, videos[0].name)
            self.write(clip, output, None if to_video else "frames")
        else:
            self._batch(folder, output)

    def _batch(self, folder: Path, output: Path) -> None:
        """Separate photos and videos, subfolders included."""
        sources = list_files(folder, (*PHOTO.suffixes, *VIDEO_SUFFIXES), recursive=True)
        if output.resolve().is_relative_to(folder.resolve()):
            sources = [path for path in sources if not path.resolve().is_relative_to(output.resolve())]
        videos = set(filter(is_video, sources))
        if self.temporal and (pictures := [path for path in sources if path not in videos]):
            raise PixmendError(
                f"{folder} holds no frames itself. Name the folder of one clip, like {pictures[0].parent}."
            )
        if not sources:
            raise holds_no(folder, "pictures or videos")
        video_form: Form = "video" if self.outputs.content is PHOTO else "frames"
        self._check_flags(to_video=bool(videos) and video_form == "video", from_video=True)

        def name(path: Path) -> Path:
            if path not in videos:
                return self.outputs.name(path)
            if video_form == "frames":
                return path.with_name(path.name.replace(".", "_"))
            return path if path.suffix.lower() in CONTAINERS else path.with_suffix(".mp4")

        targets = {path: output / name(path).relative_to(folder) for path in sources}
        originals = {path.resolve() for path in sources}
        if clash := next((path for path in distinct(targets) if path.resolve() in originals), None):
            raise PixmendError(f"Writing into {output} would replace the original {clash}. Name another folder.")
        rank, size = self.shard
        # Videos are dealt out apart from photos, since each is worth hundreds of them.
        mine = sorted(sources, key=videos.__contains__)[rank::size]
        for parent in {targets[path].parent for path in mine}:
            sweep_drafts(parent)
        taken = [targets[path] for path in mine if targets[path].exists()]
        if self.outputs.skip_existing:
            mine = [path for path in mine if not targets[path].exists()]
        elif taken and not self.outputs.overwrite:
            raise PixmendError(
                f"{taken[0]} already exists ({len(taken)} of {len(mine)} results do). "
                "Pass --overwrite to replace them, or --skip-existing to do the rest."
            )

        def prepare(path: Path) -> Work:
            return self._work(open_clip(path), targets[path], video_form if path in videos else "picture", rank == 0)

        run_batch(folder.name, mine, prepare, show=rank == 0)


def _has_second_frame(clip: Clip) -> bool:
    return any(frame.index for frame in clip)
