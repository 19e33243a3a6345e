"""FGT's propagation: colour gradients are carried along the flow, and a Poisson solve turns them into colour."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_fill_holes

from pixmend.ops.colour import to_float
from pixmend.ops.fill import poisson_fill
from pixmend.ops.flow import length
from pixmend.ops.warp import inside, sample
from pixmend.tasks.inpaint.holes.plates import Box, Patch, Plate, shifted
from pixmend.tasks.inpaint.motion.chains import ERROR, LOST, OFFSET, STEPS, gather, hand_on, inherit, unsourced

MOST_MISS = 5.0
"""Pixels by which a step's round trip may miss."""
SHARPNESS = 0.1
"""The error, in pixels, that costs a direction a factor e of its weight."""
_UNKNOWN_WEIGHT = 1e-6


@dataclass(frozen=True)
class Carried:
    """On a plate's box: x then y gradients (h, w, 2C), and each one's error, which is infinite if it is missing."""

    gradients: np.ndarray
    error: np.ndarray


def _touching(hole: np.ndarray) -> np.ndarray:
    """Where a forward difference would read the hole."""
    touched = hole.copy()
    touched[:-1] |= hole[1:]
    touched[:, :-1] |= hole[:, 1:]
    return touched


def _own_gradients(plate: Plate, box: Box) -> np.ndarray:
    """Forward differences on any box, zero where they would read the hole."""
    larger = np.s_[box.top : box.bottom + 1, box.left : box.right + 1]
    colours = to_float(plate.pixels[larger])
    across, down = np.diff(colours, axis=1, append=colours[:, -1:]), np.diff(colours, axis=0, append=colours[-1:])
    gradients = np.concatenate([across, down], 2) * ~_touching(plate.hole[larger])[..., None]
    return np.ascontiguousarray(gradients[: box.size[0], : box.size[1]])


def _read(plate: Plate, carried: Patch | None, positions: np.ndarray) -> np.ndarray:
    """A plate's gradients, with those that were `carried` into its hole."""
    (left, top), (right, bottom) = np.floor(positions.min(0)).astype(int), np.floor(positions.max(0)).astype(int)
    box = Box(top, left, bottom + 1, right + 1).grown(1, plate.size)
    own = sample(_own_gradients(plate, box), shifted(positions, -box.corner), border="zero")
    return own + carried.at(positions, "linear") if carried else own


def _within(positions: np.ndarray, plate: Plate) -> np.ndarray:
    return inside(np.rint(positions), (plate.size[0] - 1, plate.size[1] - 1), margin=0)


def _sweep(plates: Sequence[Plate], backwards: bool) -> list[Carried | None]:
    results: list[Carried | None] = []
    filled: list[Patch | None] = []
    earlier = None
    for index, plate in enumerate(plates):
        if plate.box is None:
            earlier = None
            results.append(None)
            filled.append(None)
            continue
        points, unknown = plate.box.points(), _touching(plate.hole[plate.box.slices])
        source = plates[index - 1]
        there, back = (plate.onward, source.backward) if backwards else (plate.backward, source.onward)
        chains = unsourced(plate.box, errors=2)
        if index and there and back:
            flow = there.at(points)[0]
            miss = flow + back.at(points + flow)[0]
            chains = inherit(earlier, points + flow, flow, errors=2, drift_free=False)
            chains[ERROR] = np.maximum(chains[ERROR], np.abs(miss))
            usable = (
                (length(miss) < MOST_MISS) & _within(points + flow, plate) & _within(points + chains[OFFSET], plate)
            )
            chains[STEPS][~usable] = LOST
        earlier, found = hand_on(chains, unknown, plate.box), unknown & (chains[STEPS] < LOST)

        def read(steps: int, positions: np.ndarray, index: int = index) -> np.ndarray:
            return _read(plates[index - steps], filled[index - steps], positions)

        gradients = gather(chains, points, found, read, np.zeros((*found.shape, 2 * plate.pixels.shape[2]), np.float32))
        filled.append(Patch(gradients, plate.box))
        results.append(Carried(gradients, np.where(found, length(chains[ERROR]), np.inf)))
    return results


def fused_gradients(plates: Sequence[Plate], targets: range) -> list[tuple[np.ndarray, np.ndarray] | None]:
    """For each target that has a hole: the (h, w, 2C) gradients on its box, and where they are missing."""
    pasts = _sweep(plates[: targets.stop], backwards=False)[targets.start :]
    futures = _sweep(plates[targets.start :][::-1], backwards=True)[::-1]
    fused: list[tuple[np.ndarray, np.ndarray] | None] = []
    for plate, past, future in zip(plates[targets.start :], pasts, futures, strict=False):
        if not (plate.box and past and future):
            fused.append(None)
            continue
        least = np.minimum(past.error, future.error)
        found = np.isfinite(least)
        weights = [np.exp((np.where(found, least, 0) - way.error) / SHARPNESS)[..., None] for way in (past, future)]
        carried = (past.gradients * weights[0] + future.gradients * weights[1]) / np.maximum(sum(weights), 1)
        fused.append((_own_gradients(plate, plate.box) + carried, _touching(plate.hole[plate.box.slices]) & ~found))
    return fused


def _reached(known: np.ndarray, leaves: np.ndarray, enters: np.ndarray) -> np.ndarray:
    """What right and down steps reach from `known` pixels, leaving and entering only those that allow it."""
    reached, columns = known.copy(), np.arange(known.shape[1])
    for row in range(len(known)):
        if row:
            reached[row] |= reached[row - 1] & leaves[row - 1] & enters[row]
        blocked = np.r_[True, ~(leaves[row, :-1] & enters[row, 1:])]
        last_start, last_block = (np.maximum.accumulate(np.where(m, columns, -1)) for m in (reached[row], blocked))
        reached[row] = last_start >= last_block
    return reached


def integrate(plate: Plate, gradients: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Paint a plate from its fused gradients. Returns what remains of its hole, on its box."""
    assert plate.box
    hole = plate.hole[plate.box.slices]
    if hole.all():
        return hole
    usable = ~np.asarray(binary_fill_holes(missing))
    # Each end of a step that lies in the hole gives one equation.
    ends = hole.astype(np.float32) + np.stack([np.roll(hole, -1, axis) for axis in (1, 0)])
    steps = np.stack(np.split(gradients * usable[..., None], 2, axis=2))
    plate.paint(poisson_fill(plate.colours(), hole, steps, np.where(usable, ends, _UNKNOWN_WEIGHT)))
    anywhere = np.ones_like(hole)
    forwards, backwards = (
        _reached(~hole, usable, anywhere),
        np.flip(_reached(np.flip(~hole), anywhere, np.flip(usable))),
    )
    return ~(forwards | backwards)
