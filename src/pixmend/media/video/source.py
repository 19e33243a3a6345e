"""Opening a video file: local media only, and only if it is whole.

FFmpeg ends a cut-off file as if that were its end, so the file's own structure is checked first.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition

from pixmend.errors import PixmendError
from pixmend.files import require_file

# Playlists and scripts (hls, concat, dash) are not here, since they open other files and addresses.
_DEMUXERS = "mov,matroska,avi,asf,flv,mpegts,mpeg,mpegvideo,ogg,mxf,dv,yuv4mpegpipe,gif,h264,hevc,ivf,nut"
_LOCAL_ONLY = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "file"}
_EBML, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"


def damaged(path: Path) -> PixmendError:
    return PixmendError(f"{path} is truncated or damaged. Copy or download it again.")


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    require_file(path)
    with path.open("rb") as file:
        head = file.read(8)
    try:
        # Absolute, so that a name with a colon is not taken for a protocol.
        container = av.open(os.fspath(path.absolute()), "r", container_options=_LOCAL_ONLY)
    except av.FFmpegError as error:
        if head[4:] in (b"ftyp", b"moov", b"mdat", b"wide") or head[:4] in (_EBML, b"RIFF", b"GIF8"):
            raise damaged(path) from error
        raise PixmendError(f"{path} is not a video in a format that we read.") from error
    with container:
        yield container


def main_stream(container: InputContainer, path: Path) -> av.VideoStream:
    """The picture track that a player would show; never cover art."""
    stills = Disposition.attached_pic | Disposition.timed_thumbnails
    streams = [stream for stream in container.streams.video if not stream.disposition & stills]
    if not streams:
        raise PixmendError(f"{path} has no picture track.")
    stream = max(streams, key=lambda stream: bool(stream.disposition & Disposition.default))
    if stream.codec_context is None:
        raise PixmendError(f"{path} is in a codec that we cannot decode.")
    return stream


def _matroska_is_whole(file: BinaryIO, size: int) -> bool:
    """Step over the elements of the segment, and into the clusters of a live recording, which state no length."""
    position, end = 0, size
    while position < end:
        file.seek(position)
        head = file.read(12)
        name = 9 - head[0].bit_length()
        digits = 9 - head[name].bit_length() if name <= 4 and name < len(head) else 9
        if digits > 8:
            return False
        unknown = 2 ** (7 * digits) - 1
        length = int.from_bytes(head[name : name + digits]) & unknown
        position += name + digits
        if length == unknown:
            continue
        if position + length > size:
            return False
        if head[:name] == _SEGMENT:
            end = position + length
        else:
            position += length
    return True


def _movie_is_whole(file: BinaryIO, size: int) -> bool:
    position = 0
    while len(head := file.read(16)) >= 8:
        length = int.from_bytes(head[:4])
        length = int.from_bytes(head[8:]) if length == 1 else length
        if length < 8 or position + length > size:  # 0 means "to the end"; phones append trailers of their own
            return length < 8 or head[4:8] not in (b"moov", b"moof", b"mdat")
        position = file.seek(position + length)
    return True


def _avi_is_whole(file: BinaryIO, size: int) -> bool:
    position = 0
    while (head := file.read(8))[:4] == b"RIFF":
        length = int.from_bytes(head[4:], "little")
        if length == 2**32 - 1:  # written to a pipe
            return True
        position = file.seek(position + 8 + length)
    return position <= size


def check_whole(container: InputContainer, path: Path) -> None:
    """Refuse a file that ends before its headers say. It reads no pictures, so it takes no time."""
    size, kind = path.stat().st_size, container.format.name.split(",")[0]
    with path.open("rb") as file:
        if kind == "mov":
            lasts = [stream.index_entries[-1] for stream in container.streams if len(stream.index_entries)]
            whole = _movie_is_whole(file, size) and all(last.pos + last.size <= size for last in lasts)
        elif kind == "gif":
            file.seek(max(size - 4096, 0))
            whole = file.read().rstrip(b"\0\r\n ").endswith(b"\0;")
        else:
            check = {"matroska": _matroska_is_whole, "avi": _avi_is_whole}.get(kind)
            whole = check is None or check(file, size)
    if not whole:
        raise damaged(path)
