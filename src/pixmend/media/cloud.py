"""Point clouds, as binary PLY files."""

from pathlib import Path

import numpy as np

from pixmend.ops.sphere import direction, latitudes, longitudes

_POINT = np.dtype([("position", "<f4", 3), ("colour", "u1", 3)])
_HEADER = """\
ply
format binary_little_endian 1.0
comment metres, z up, camera at the origin
element vertex {count}
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
end_header
"""


def write_cloud(path: Path, depth: np.ndarray, colours: np.ndarray) -> None:
    """A point for each pixel of a panorama whose (H, W) `depth` is above 0, in the axes of `ops.sphere`.

    `colours` are (H, W, 3) uint8 sRGB.
    """
    level = direction(0, longitudes(depth.shape[1]))
    points = np.empty(depth.shape[1], _POINT)
    with path.open("wb") as file:
        file.write(_HEADER.format(count=np.count_nonzero(depth > 0)).encode())
        for latitude, distances, row in zip(latitudes(len(depth)), depth, colours, strict=True):
            points["position"] = (level * np.cos(latitude) + [0, 0, np.sin(latitude)]) * distances[:, None]
            points["colour"] = row
            file.write(points.compress(distances > 0).tobytes())
