"""The flags of every task whose results can be video."""

from dataclasses import dataclass

from pixmend.contracts import option
from pixmend.media.video.formats import CODEC_NAMES, DEFAULT_FPS, DEFAULT_QUALITY


@dataclass(frozen=True)
class VideoFlags:
    fps: str | None = option(None, f"Frames a second, for a video made from a folder. Default: {DEFAULT_FPS}.")
    codec: str | None = option(None, f"One of {', '.join(CODEC_NAMES)}. Default: what suits the file and the frames.")
    quality: int | None = option(
        None, f"Of a video, from 1 to 100 (best). Default: {DEFAULT_QUALITY}, visually lossless."
    )
    lossless: bool = option(False, "Write a video that gives back exactly the frames.")
    drop_tracks: bool = option(False, "Leave out sound or subtitle tracks that the video cannot hold.")
