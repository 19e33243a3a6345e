"""Keeping a photo's XMP true to its pixels."""

import re
from collections.abc import Callable
from typing import Any

from pixmend.media.frame import Size

_XMP = "xmp-data"
_NUMBER = rb"-?\d+(\.\d*)?"


def _field(name: bytes) -> bytes:
    """Pattern for a field written as an attribute or as an element; the groups are lead-in and value."""
    return rb"(" + name + rb"""\s*(?:=\s*["']|>)\s*)([^"'<\s]+)"""


def _value(tags: dict[str, Any], name: bytes) -> bytes | None:
    match = re.search(_field(name), tags.get(_XMP, b""))
    return match[2] if match else None


def _rewrite(tags: dict[str, Any], name: bytes, change: Callable[[float], float]) -> dict[str, Any]:
    def replace(match: re.Match[bytes]) -> bytes:
        if not re.fullmatch(_NUMBER, match[2]):
            return match[0]
        return match[1] + b"%d" % round(change(float(match[2])))

    return {**tags, _XMP: re.sub(_field(name), replace, tags[_XMP])} if _XMP in tags else tags


def upright(tags: dict[str, Any]) -> dict[str, Any]:
    """The tags of a photo whose pixels have been turned upright."""
    return _rewrite(tags, rb"tiff:Orientation", lambda _: 1)


def rescaled(tags: dict[str, Any], old: Size, new: Size) -> dict[str, Any]:
    """The tags of a photo resized from `old` to `new`: 360° viewers place it by these pixel counts."""
    tags = _rewrite(tags, rb"GPano:\w*(?:Height|Top)Pixels", lambda count: count * new[0] / old[0])
    return _rewrite(tags, rb"GPano:\w*(?:Width|Left)Pixels", lambda count: count * new[1] / old[1])


def degrees_covered(tags: dict[str, Any]) -> float:
    """How far around a photo sphere reaches: 360, unless its tags say that it is cropped."""
    full, kept = (_value(tags, rb"GPano:%bWidthPixels" % part) or b"" for part in (b"FullPano", b"CroppedAreaImage"))
    known = re.fullmatch(_NUMBER, full) and re.fullmatch(_NUMBER, kept) and float(full) > 0
    return min(360 * float(kept) / float(full), 360) if known else 360


def wraps_around(tags: dict[str, Any]) -> bool:
    """Whether the tags say that the left edge continues the right one."""
    projected = _value(tags, rb"GPano:ProjectionType") in (b"equirectangular", b"cylindrical")
    return projected and degrees_covered(tags) == 360
