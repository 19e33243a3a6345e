"""The motion between two plates: measured around their holes, and completed inside them."""

from dataclasses import dataclass

import cv2
import numpy as np

from pixmend.media.frame import Size
from pixmend.ops.fill import smooth_fill
from pixmend.ops.flow import Estimator, dense_flow, grey, length, resize_flow
from pixmend.ops.resize import resize, size_within
from pixmend.ops.warp import grid, inside, sample, warp
from pixmend.tasks.inpaint.holes.plates import Box, Plate, dilate, resize_mask

MOST_PIXELS = 300_000
"""Larger boxes are reduced to this before their flow is measured."""
SURROUNDINGS = 0.12
"""How far around the holes flow is measured, as a share of the frame's longer side."""
ROUGH_GUARD, FINE_GUARD = 3, 1
"""Cells beside a hole whose flow is not believed, after the first and the second measurement."""
NOISE, MOST_NOISE = 0.75, 5.0
"""The share of the median misfit that is put down to noise, and its limit in grey levels."""
ROUND_TRIP = 0.3
"""The miss, in cells, at which a flow that does not lead back loses most of its trust."""


@dataclass(eq=False)
class Motion:
    """The flow from a frame to a neighbour, on a grid of cells that covers `box`.

    Attributes:
        flow: (h, w, 2), in cells.
        misfit: (h, w): the grey levels, of 255, that this flow leaves unexplained nearby, beyond the noise.
    """

    flow: np.ndarray
    misfit: np.ndarray
    box: Box

    def at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flow, in pixels, and the misfit at (h, w, 2) frame positions."""
        cells = self.box.to_cells(points, self.misfit.shape)
        pixels_per_cell = np.divide(self.box.size, self.misfit.shape)[::-1]
        return cv2.transform(sample(self.flow, cells), np.diag(pixels_per_cell)), sample(self.misfit, cells)


def dominant_flow(flow: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """The affine flow that most of the trusted vectors follow; usually the camera's."""
    step = max(1, round((trust.size / 600) ** 0.5))
    height, width = trust.shape
    centred = np.array([[1 / width, 0, -0.5], [0, 1 / height, -0.5], [0, 0, 1]])
    points = cv2.transform(grid((height, width))[::step, ::step], centred).reshape(-1, 3).astype(np.float64)
    vectors, prior = flow[::step, ::step].reshape(-1, 2), trust[::step, ::step].ravel()
    weights, model = prior, np.zeros((3, 2))
    for _ in range(6):
        weighted = points.T * weights
        model = np.linalg.solve(weighted @ points + 1e-4 * np.eye(3), weighted @ vectors)
        weights = prior / (0.1 + np.square(points @ model - vectors).sum(1)) ** 0.75
    return cv2.transform(grid((height, width)), model.T @ centred)


def _seen_twice(landing: np.ndarray, hole: np.ndarray, other_hole: np.ndarray) -> np.ndarray:
    """Where a pixel is known, and lands on a known one."""
    return ~hole & inside(landing, hole.shape) & (sample(other_hole.view(np.uint8), landing, "nearest") == 0)


def _completed(flows: list[np.ndarray], holes: list[np.ndarray], guard: int) -> list[np.ndarray]:
    """Both flows, with what cannot be believed replaced by the dominant flow, bent to meet the rest."""
    guarded, completed = [dilate(hole, guard) for hole in holes], []
    for this, other in ((0, 1), (1, 0)):
        flow = flows[this]
        landing = grid(flow.shape[:2]) + flow
        miss = length(flow + sample(flows[other], landing)) / ROUND_TRIP
        trust = _seen_twice(landing, guarded[this], guarded[other]) / (1 + miss**2) ** 2
        dominant = dominant_flow(flow, trust)
        completed.append(dominant + smooth_fill(flow - dominant, trust))
    return completed


def _refined(
    flow: np.ndarray, source: np.ndarray, target: np.ndarray, hole: np.ndarray, other_hole: np.ndarray
) -> np.ndarray:
    """Measure again what `flow` leaves over. The pictures are made to agree in the holes, whose edges then
    no longer drag the flow beside them."""
    size, cells = source.shape, flow.shape[:2]
    landing = grid(size) + resize_flow(flow, size)
    aligned = np.where(_seen_twice(landing, hole, other_hole), sample(target, landing), source)
    rest = resize_flow(dense_flow(source, aligned, shift=(0, 0)), cells)
    return rest + warp(flow, rest)


def _misfit(
    flow: np.ndarray, source: np.ndarray, target: np.ndarray, hole: np.ndarray, other_hole: np.ndarray
) -> np.ndarray:
    landing = grid(hole.shape) + flow
    change = np.subtract(source, sample(target, landing), dtype=np.float32)
    difference = np.abs(change - np.median(change[::3, ::3]))[..., None]  # a change of exposure is no misfit
    seen = _seen_twice(landing, hole, other_hole)
    nearby = cv2.blur(smooth_fill(difference, seen), (5, 5))
    # What is left everywhere is noise, which does not make a long chain any less right.
    return np.maximum(nearby - min(NOISE * float(np.median(nearby[::3, ::3])), MOST_NOISE), 0)


def _measured_box(first: Plate, second: Plate, whole: bool) -> Box | None:
    size: Size = first.size
    if whole:
        return Box(0, 0, *size)
    boxes = [plate.box for plate in (first, second) if plate.box]
    return boxes[0].joined(boxes[-1]).grown(round(SURROUNDINGS * max(size)), size) if boxes else None


def measure(first: Plate, second: Plate, estimator: Estimator | None = None, whole: bool = False) -> None:
    """Give two consecutive plates their motion to each other, by DIS unless there is an `estimator`.

    It covers the surroundings of their holes, if they have any, or else the `whole` frame.
    """
    if not (box := _measured_box(first, second, whole)):
        return
    size = size_within(box.size, MOST_PIXELS)
    cells = -(-size[0] // 2), -(-size[1] // 2)  # DIS resolves no more
    pictures = [resize(plate.pixels[box.slices], size, "area") for plate in (first, second)]
    greys = [grey(picture) for picture in pictures]
    holes = [resize_mask(plate.hole[box.slices], size) for plate in (first, second)]
    cell_greys, cell_holes = [resize(g, cells, "area") for g in greys], [resize_mask(h, cells) for h in holes]
    ways = (0, 1), (1, 0)

    rough = [estimator(pictures[a], pictures[b]) if estimator else dense_flow(greys[a], greys[b]) for a, b in ways]
    flows = _completed([resize_flow(flow, cells) for flow in rough], cell_holes, ROUGH_GUARD)
    if not estimator:
        flows = [_refined(flows[a], greys[a], greys[b], holes[a], holes[b]) for a, b in ways]
        flows = _completed(flows, cell_holes, FINE_GUARD)
    first.onward, second.backward = (
        Motion(flows[a], _misfit(flows[a], cell_greys[a], cell_greys[b], cell_holes[a], cell_holes[b]), box)
        for a, b in ways
    )
