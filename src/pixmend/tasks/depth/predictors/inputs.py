"""What the networks read of a photo, in training and in use alike."""

import numpy as np

from pixmend.errors import PixmendError
from pixmend.media.frame import Frame, Size, show_size
from pixmend.media.photo import PHOTO, to_srgb
from pixmend.ops.resize import Filter, resize
from pixmend.ops.sphere import is_full_sphere


def require_panorama(name: str, size: Size) -> None:
    if not is_full_sphere(size):
        raise PixmendError(
            f"{name} is {show_size(size)}, but depth needs a full 360° by 180° equirectangular panorama, "
            "which is twice as wide as it is high."
        )


def seen_colours(frame: Frame) -> np.ndarray:
    """(H, W, 3) uint8 sRGB."""
    return PHOTO.preview(to_srgb(frame))


def fit(picture: np.ndarray, height: int, method: Filter) -> np.ndarray:
    return resize(picture, (height, 2 * height), method if len(picture) > height else "cubic")
