"""Finding scene cuts.

Differences between frames cannot tell a cut from a fast pan or a flash. So we look for the patches of each
frame in the one before, by a correlation that ignores brightness and contrast: at a cut, few are found.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from pixmend.media.frame import Frame
from pixmend.ops.colour import split_alpha, to_float, to_grey
from pixmend.ops.resize import resize

_AREA = 96 * 54
"""Pixels in a thumbnail, whatever the frame's size and shape."""
_PATCH = 20
_REACH = 24
"""Thumbnail pixels that a patch may move: a quarter of a wide frame."""
_BLANK = 0.002
"""The deviation, in 0..1, below which a patch has no detail to match."""
_STILL, _CERTAIN = 0.6, 0.85
"""Correlations that need no second look: of whole frames in place, and of patches."""
_ABOVE_CHANCE = 0.2
"""The share of the way from a chance match to a perfect one that the patches must reach."""


def _detail(pixels: np.ndarray) -> np.ndarray:
    """A grey thumbnail without its broad shading, which any two pictures share."""
    import cv2

    scale = (_AREA / (pixels.shape[0] * pixels.shape[1])) ** 0.5
    size = max(round(pixels.shape[0] * scale), _PATCH), max(round(pixels.shape[1] * scale), _PATCH)
    samples = resize(pixels, (4 * size[0], 4 * size[1]), "linear")  # the cost is then the same for any frame
    colour, _ = split_alpha(resize(to_float(samples), size, "area"))
    grey = (colour if colour.shape[2] == 1 else to_grey(colour))[..., 0]
    return cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 2.5)


def _patches(detail: np.ndarray) -> list[tuple[int, int]]:
    """The top left corners of the patches that have detail."""
    tops, lefts = (np.linspace(0, side - _PATCH, round(side / _PATCH), dtype=int).tolist() for side in detail.shape)
    return [(y, x) for y in tops for x in lefts if detail[y : y + _PATCH, x : x + _PATCH].std() > _BLANK]


def _matches(detail: np.ndarray, other: np.ndarray) -> list[float]:
    """The best correlation that each patch of `detail` finds nearby in `other`."""
    import cv2

    return [
        cv2.matchTemplate(
            other[max(y - _REACH, 0) : y + _PATCH + _REACH, max(x - _REACH, 0) : x + _PATCH + _REACH],
            detail[y : y + _PATCH, x : x + _PATCH],
            cv2.TM_CCORR_NORMED,
        ).max()
        for y, x in _patches(detail)
    ]


def _continues(before: np.ndarray, after: np.ndarray) -> bool:
    if np.vdot(before, after) > _STILL * np.linalg.norm(before) * np.linalg.norm(after):
        return True

    def found(turns: int) -> float:
        pairs = ((before, after), (after, before))
        return float(np.quantile([m for a, b in pairs for m in _matches(a, np.rot90(b, turns).copy())], 0.7))

    if (match := found(0)) > _CERTAIN:
        return True
    chance = found(2)  # upside down, a picture has the same kinds of edges and none of the content
    return match > chance + _ABOVE_CHANCE * (1 - chance)


def mark_cuts(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The same frames, with `cut` set on each that starts a new scene. It reads no frame ahead.

    Blank frames, as in a flash or at the bottom of a fade, are passed over: the pictures around them are compared.
    """
    before = None
    for frame in frames:
        detail = _detail(frame.pixels)
        if _patches(detail):
            if before is not None and not _continues(before, detail):
                frame.cut = True
            before = detail
        yield frame
