"""Rays from the origin against solids. Each solid meets only the rays of its own box of the panorama."""

from itertools import product

import numpy as np

from pixmend.ops.sphere import pixel_positions, rays
from pixmend.tasks.depth.rooms.scene import Solids

_CORNERS = np.array(list(product((-1, 1), repeat=3)))


def _pixel_boxes(solids: Solids, height: int) -> np.ndarray:
    """(N, 4): top, bottom, left and right, which passes the width where a solid crosses the seam."""
    corners = solids.centres[:, None] + (_CORNERS * solids.halves[:, None]) @ solids.axes
    low, high = corners.min(axis=1), corners.max(axis=1)
    nearest = np.linalg.norm(np.maximum(np.maximum(low, -high)[:, :2], 0), axis=1)
    furthest = np.linalg.norm(corners[..., :2], axis=2).max(axis=1)
    top = np.arctan2(high[:, 2], np.where(high[:, 2] > 0, nearest, furthest))
    bottom = np.arctan2(low[:, 2], np.where(low[:, 2] < 0, nearest, furthest))
    rows = (0.5 - np.stack([top, bottom]) / np.pi) * height - 0.5

    width = 2 * height
    middle = pixel_positions(solids.centres.T, height)[0][:, None]
    cols = middle + (pixel_positions(corners.transpose(2, 0, 1), height)[0] - middle + height) % width - height
    left, right = np.ceil(cols.min(axis=1)), np.floor(cols.max(axis=1)) + 1
    around = np.ptp(cols, axis=1) >= height - 1  # it lies over or under the eye
    left, span = np.where(around, 0, left % width), np.where(around, width, right - left)
    return np.stack([np.ceil(rows[0]), np.floor(rows[1]) + 1, left, left + span], axis=1).astype(int)


def _entry(origin: np.ndarray, steps: np.ndarray, shape: np.ndarray | None) -> np.ndarray:
    """Distances at which rays from `origin` (3, 1) along `steps` (3, M) enter a unit solid; infinite for a miss."""
    reach = 1 / steps
    middle, reach = -origin * reach, np.abs(reach)
    near, far = (middle - reach).max(axis=0), (middle + reach).min(axis=0)
    if shape is not None:
        squares, slope, start = shape[:3], shape[3], origin[:, 0]
        a = squares @ (steps * steps)
        b = (squares * start) @ steps + slope / 2 * steps[2]
        root = np.sqrt(b * b - a * (squares @ start**2 + slope * start[2] - 1))  # NaN for a miss
        near, far = np.maximum(near, (-b - root) / a), np.minimum(far, (root - b) / a)
    return np.where((near <= far) & (near > 0), near, np.inf)


def cast(solids: Solids, height: int) -> tuple[np.ndarray, np.ndarray]:
    """(H, 2H) distances to the nearest solid, infinite where there is none, and its index."""
    width, unit = 2 * height, rays(height)
    depth, index = np.full((height, width), np.inf, np.float32), np.zeros((height, width), np.intp)
    to_cube = (solids.axes / solids.halves[..., None]).astype(np.float32)
    origins = (solids.origin() / solids.halves).astype(np.float32)[..., None]
    shapes, curved = solids.shapes.astype(np.float32), np.count_nonzero(solids.shapes, axis=1)
    clearance, boxes = solids.clearance(), _pixel_boxes(solids, height).tolist()
    with np.errstate(divide="ignore", invalid="ignore"):
        for solid in np.argsort(clearance).tolist():  # near ones first, so that hidden ones are skipped
            top, bottom, left, right = boxes[solid]
            for cols in (slice(left, right), slice(0, right - width))[: 1 + (right > width)]:
                seen = depth[top:bottom, cols]
                if not seen.size or seen.max() < clearance[solid]:
                    continue
                steps = to_cube[solid] @ unit[:, top:bottom, cols].reshape(3, -1)
                entry = _entry(origins[solid], steps, shapes[solid] if curved[solid] else None).reshape(seen.shape)
                index[top:bottom, cols][entry < seen] = solid
                np.minimum(seen, entry, out=seen)
    return depth, index
