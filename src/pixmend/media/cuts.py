"""Finding scene cuts.

Differences between frames cannot tell a cut from a fast pan or a flash. So we look for the patches of each
frame in the one before, by a correlation that ignores brightness and contrast: at a cut, few are found.
"""

import itertools
from collections import deque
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
_FLASH_FRAMES, _FLASH_RISE = 3, 0.2
"""How long a flash may hide the scene, and how much brighter it is at least."""


class _Look:
    """A grey thumbnail without its broad shading, which any two pictures share."""

    def __init__(self, pixels: np.ndarray) -> None:
        import cv2

        scale = (_AREA / (pixels.shape[0] * pixels.shape[1])) ** 0.5
        size = max(round(pixels.shape[0] * scale), _PATCH), max(round(pixels.shape[1] * scale), _PATCH)
        samples = resize(pixels, (4 * size[0], 4 * size[1]), "linear")  # the cost is then the same for any frame
        colour, _ = split_alpha(resize(to_float(samples), size, "area"))
        grey = (colour if colour.shape[2] == 1 else to_grey(colour))[..., 0]
        self.brightness = float(grey.mean())
        self.detail = detail = cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 2.5)
        self.contrast = float(np.sqrt(np.mean(detail**2)))
        starts = (np.linspace(0, side - _PATCH, round(side / _PATCH), dtype=int).tolist() for side in size)
        self.corners = [
            (y, x) for y, x in itertools.product(*starts) if detail[y : y + _PATCH, x : x + _PATCH].std() > _BLANK
        ]
        self.blank = not self.corners

    def matches(self, other: np.ndarray) -> Iterator[float]:
        """The best correlation that each patch finds nearby in the `other` detail."""
        import cv2

        for y, x in self.corners:
            nearby = other[max(y - _REACH, 0) : y + _PATCH + _REACH, max(x - _REACH, 0) : x + _PATCH + _REACH]
            patch = self.detail[y : y + _PATCH, x : x + _PATCH]
            yield float(cv2.matchTemplate(nearby, patch, cv2.TM_CCORR_NORMED).max())

    def shows(self, other: _Look) -> bool:
        """Whether both show one scene."""
        if self.blank or other.blank:
            return False
        if np.mean(self.detail * other.detail) > _STILL * self.contrast * other.contrast:
            return True

        def found(turns: int) -> float:
            pairs = ((self, other), (other, self))
            return float(np.quantile([m for a, b in pairs for m in a.matches(np.rot90(b.detail, turns).copy())], 0.7))

        if (match := found(0)) > _CERTAIN:
            return True
        chance = found(2)  # upside down, a picture has the same kinds of edges and none of the content
        return match > chance + _ABOVE_CHANCE * (1 - chance)

    def fading(self, neighbour: _Look) -> bool:
        """Whether this picture, beside a blank frame, is on its way there from its other `neighbour`."""
        return self.contrast < max(0.8 * neighbour.contrast, 3 * _BLANK)


def mark_cuts(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The same frames, with `cut` set on each that starts a new scene. It reads up to three frames ahead.

    A flash is no cut, and a fade is one only where it comes back as another scene.
    """
    source = ((frame, _Look(frame.pixels)) for frame in frames)
    waiting: deque[tuple[Frame, _Look]] = deque()
    recent: deque[_Look] = deque(maxlen=2)
    scene = None  # the latest look that was not blank

    def coming(count: int) -> list[_Look]:
        waiting.extend(itertools.islice(source, max(count - len(waiting), 0)))
        return [look for _, look in waiting][:count]

    while coming(1):
        frame, look = waiting.popleft()
        if recent and not look.shows(last := recent[-1]):
            glare = look.blank or look.brightness > last.brightness + _FLASH_RISE
            if glare and any(map(last.shows, coming(_FLASH_FRAMES))):
                yield frame
                continue
            if look.blank:
                frame.cut |= not (last.blank or last.fading(recent[0]))
            elif last.blank and look.fading([*coming(1), look][0]):
                frame.cut |= scene is not None and not look.shows(scene)
            else:
                frame.cut = True
        recent.append(look)
        scene = scene if look.blank else look
        yield frame
