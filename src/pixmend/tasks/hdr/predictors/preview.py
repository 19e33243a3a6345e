"""One picture by which to judge a lighting map: an exposure strip, and balls lit by it."""

import cv2
import numpy as np

from pixmend.metrics.radiance import DIFFUSE, GLOSSY
from pixmend.ops.colour import photograph
from pixmend.ops.light import irradiance
from pixmend.ops.resize import resize
from pixmend.ops.sphere import look_up, pixel_positions

_STOPS = 0, -3, -6, -9
_TILE = 192, 384
_BALL = 256
_ALBEDO = 0.5


def _ball(panorama: np.ndarray, reflecting: bool, side: int) -> np.ndarray:
    """Linear light of a ball seen along `side` times the x axis, which looks up `panorama` by normal or reflection."""
    down, right = (np.indices((2 * _BALL, 2 * _BALL), np.float32) + 0.5 - _BALL) / (0.9 * _BALL)
    facing = np.sqrt((1 - down**2 - right**2).clip(min=0))
    x, y, z = -facing, -right, -down
    if reflecting:
        x, y, z = 1 + 2 * facing * x, 2 * facing * y, 2 * facing * z
    columns, rows = pixel_positions(np.stack([x * side, y * side, z]), len(panorama))
    light = look_up(panorama.astype(np.float32), columns, rows, "linear")
    light[facing == 0] = 0.02
    return resize(light, (_BALL, _BALL), "area")


def _labelled(picture: np.ndarray, text: str) -> np.ndarray:
    bar = np.zeros((22, picture.shape[1], 3), np.uint8)
    cv2.putText(bar, text, (6, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (220, 220, 220), 1, cv2.LINE_AA)
    return np.concatenate([bar, picture])


def contact_sheet(light: np.ndarray) -> np.ndarray:
    """uint8 sRGB: `light` at each of `_STOPS`, above mid-grey diffuse, glossy and mirror balls from both sides."""
    fit = min(_TILE[0] / light.shape[0], _TILE[1] / light.shape[1])
    small = resize(light, (max(round(light.shape[0] * fit), 1), max(round(light.shape[1] * fit), 1)), "area")
    small = np.pad(small, [(0, _TILE[0] - small.shape[0]), (0, _TILE[1] - small.shape[1]), (0, 0)])
    strip = [_labelled(photograph(small, stops), f"{stops} EV") for stops in _STOPS]

    sharp = resize(light, (256, 512), "area")
    coarse = resize(sharp, (64, 128), "area")
    looks = {"diffuse": irradiance(coarse, DIFFUSE, 1), "glossy": irradiance(coarse, GLOSSY, 1), "mirror": sharp}
    balls = [
        _labelled(photograph(_ALBEDO * _ball(panorama, name != "diffuse", side)), f"{name}, {view}")
        for view, side in (("looking ahead", 1), ("looking back", -1))
        for name, panorama in looks.items()
    ]
    return np.concatenate([np.concatenate(strip, axis=1), np.concatenate(balls, axis=1)])
