"""Filling the unknown pixels of an (H, W, C) array from the known ones."""

import numpy as np

_SWEEPS = 4


def nearest_fill(pixels: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Give each pixel of the boolean (H, W) `unknown` the value of a nearest known pixel."""
    if unknown.all() or not unknown.any():
        return pixels
    import cv2

    _, labels = cv2.distanceTransformWithLabels(
        np.ascontiguousarray(unknown).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    # OpenCV numbers the known pixels from one, in row order.
    return pixels[~unknown][labels - 1]


def smooth_fill(values: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """A membrane through float32 `values`, close to `laplace_fill` but in linear time, from a pyramid.

    `trust` is (H, W): 1 keeps a pixel, 0 ignores it, and a value between blends it with its surroundings.
    With no trust anywhere the result is zero.
    """
    import cv2

    def solve(held: np.ndarray, weight: np.ndarray) -> np.ndarray:
        height, width = weight.shape[:2]
        if height == width == 1:
            return held / np.maximum(weight, 1e-30)
        half = (width + 1) // 2, (height + 1) // 2
        coarse, share = (cv2.resize(part, half, interpolation=cv2.INTER_LINEAR) for part in (held, weight))
        # A cell that is half known is trusted fully, which keeps the hole's edge in place at every level.
        gain = 1 / np.maximum(share, 0.5)
        result, free = cv2.resize(solve(coarse * gain, share * gain), (width, height)), 1 - weight
        for sweep in range(_SWEEPS):
            if sweep:
                result = cv2.blur(result, (3, 3), borderType=cv2.BORDER_REPLICATE)
            result *= free
            result += held
        return result

    weight = cv2.merge([trust.astype(np.float32, copy=False)] * values.shape[2])
    return solve(values.reshape(weight.shape) * weight, weight).reshape(values.shape)


def poisson_fill(values: np.ndarray, unknown: np.ndarray, steps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The float32 picture whose differences best match `steps` at the `unknown` pixels, by least squares.

    Args:
        unknown: (H, W) bool. Some pixel must be known.
        steps: (2, H, W, C): what to add to a pixel to reach its right neighbour, and its lower one.
        weights: (2, H, W), positive: how much each of those steps counts.
    """
    from scipy import sparse
    from scipy.sparse.linalg import splu

    flat = np.where(unknown[..., None], 0, values).reshape(unknown.size, -1).astype(np.float64)
    count, width = int(unknown.sum()), unknown.shape[1]
    if count:
        touching = np.zeros((2, *unknown.shape), bool)
        touching[0, :, :-1], touching[1, :-1] = unknown[:, :-1] | unknown[:, 1:], unknown[:-1] | unknown[1:]
        axis, start = np.nonzero(touching.reshape(2, -1))
        end, edges = start + np.where(axis, width, 1), np.arange(len(start))
        entries = np.repeat([-1.0, 1.0], len(edges)), (np.tile(edges, 2), np.concatenate([start, end]))
        differences = sparse.csc_array(entries, (len(edges), unknown.size))[:, unknown.ravel()]
        weighted = differences.T @ sparse.diags_array(weights[touching].astype(np.float64))
        system = splu((weighted @ differences).tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        flat[unknown.ravel()] = system.solve(weighted @ (steps[touching] - flat[end] + flat[start]))
    return flat.reshape(values.shape).astype(np.float32)


def laplace_fill(values: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """float32, with each `unknown` pixel exactly the mean of its four neighbours. Zero if none is known."""
    if unknown.all():
        return np.zeros(values.shape, np.float32)
    no_steps = np.broadcast_to(np.float32(0), (2, *values.shape))
    return poisson_fill(values, unknown, no_steps, np.ones((2, *unknown.shape), np.float32))
