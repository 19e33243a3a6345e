"""The coordinates by which SR-iTMO is asked for Q output pixels.

`corners` is (4, Q, 4): for each of the four input pixels around a query, its flat index in the features, the
query's offset from it (down and right, in half pixels), and its weight. `angles` is (Q, 2): θ, then φ.
`cell` is (2,): the height and width of an output pixel, in half input pixels. All are float32.
"""

from dataclasses import dataclass

import numpy as np

from pixmend.media.frame import Size


@dataclass(frozen=True)
class Taps:
    """Along one axis, the two input pixels beside each of N output pixels. Each field is (2, N)."""

    index: np.ndarray
    offset: np.ndarray
    weight: np.ndarray

    @staticmethod
    def at(outputs: np.ndarray, length: int, out_length: int, wrap: bool = False) -> Taps:
        """With `wrap`, indices may be -1 and `length`; otherwise they stop at the edge."""
        before, rest = np.divmod((2 * outputs.astype(np.int64) + 1) * length - out_length, 2 * out_length)
        share = rest / (2 * out_length)
        index = np.stack([before, before + 1])
        index = index if wrap else index.clip(0, length - 1)
        offset, weight = 2 * (before + share - index), np.stack([1 - share, share])
        return Taps(index, offset.astype(np.float32), weight.astype(np.float32))


def corners(rows: Taps, cols: Taps, top: int, left: int, width: int) -> np.ndarray:
    """For features `width` wide that start at input pixel (`top`, `left`)."""
    table = np.empty((2, 2, rows.index.shape[1], 4), np.float32)
    table[..., 0] = (rows.index[:, None] - top) * width + (cols.index - left)
    table[..., 1], table[..., 2] = rows.offset[:, None], cols.offset
    table[..., 3] = rows.weight[:, None] * cols.weight
    return table.reshape(4, -1, 4)


def corners_in_whole(rows: np.ndarray, cols: np.ndarray, size: Size, out_size: Size) -> np.ndarray:
    """For the output pixels at `rows` and `cols`, and the features of a whole input of `size`."""
    return corners(Taps.at(rows, size[0], out_size[0]), Taps.at(cols, size[1], out_size[1]), 0, 0, size[1])


def angles(rows: np.ndarray, cols: np.ndarray, size: Size, published: bool) -> np.ndarray:
    """Only published weights get θ, since it jumps at the seam and ties the result to the camera's heading."""
    theta = np.pi * (2 * cols / max(size[1] - 1, 1) - 1) * published
    return np.stack([theta, np.pi / 2 * (2 * rows / max(size[0] - 1, 1) - 1)], axis=-1, dtype=np.float32)


def cell(size: Size, out_size: Size) -> np.ndarray:
    return (2 * np.divide(size, out_size)).astype(np.float32)
