"""How each pixel of a frame moves, from its flow to its neighbours.

Everything lives on the flow's grid. Lengths are in that grid's pixels,
and times are in frame intervals. The motion model is QRSC's (Qu et al., ICCV 2023).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from pixmend.ops.fill import smooth_fill
from pixmend.ops.flow import consistent, dense_flow, global_shift
from pixmend.ops.resize import resize
from pixmend.ops.warp import sample
from pixmend.tasks.unroll.motion.vectors import Vectors, as_complex, as_pairs, own_points, robust_fit

_SLACK, _SHARE = 0.5, 0.05
_BEND_CELL = 16  # grid pixels
_ENOUGH = 0.3  # the share of a frame that must be followed to a far one for that to count
_INVERSIONS = 3


class Field:
    """Vectors on a frame, which continue beyond its border along their overall slope."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        step = max(min(vectors.shape) // 16, 1)
        points, values = own_points(vectors.shape)[::step, ::step].ravel(), vectors[::step, ::step].ravel()
        fit, _ = robust_fit(np.stack([points.real, points.imag, np.ones(len(points))], 1), values, rounds=4)
        self.slopes = fit[:2].astype(np.complex64)

    def at(self, points: Vectors) -> Vectors:
        height, width = self.vectors.shape
        x, y = points.real, points.imag
        values = as_complex(sample(as_pairs(self.vectors), as_pairs(points)))
        values += (x - x.clip(0, width - 1)) * self.slopes[0]
        values += (y - y.clip(0, height - 1)) * self.slopes[1]
        return values


@dataclass(frozen=True)
class Match:
    """The flow to a frame that starts `gap` later (earlier, if negative), and where it can be trusted."""

    flow: Vectors
    trusted: np.ndarray
    gap: float

    @cached_property
    def followed(self) -> float:
        """The share of the frame that is trusted."""
        return float(self.trusted.mean())

    @cached_property
    def travel(self) -> float:
        return float(np.abs(self.flow[::4, ::4]).mean())

    def sound_beside(self, other: Self) -> bool:
        """Whether it shows real motion, judged by an adjoining match. One with a flash or a repeated frame does not."""
        repeated = other.followed > _ENOUGH and other.travel > 1 and self.travel < 0.03 * other.travel
        return self.followed > max(0.1, 0.4 * other.followed) and not repeated

    def then(self, onward: Self) -> Match:
        """The match with the frame that `onward` leads to from this one's."""
        landing = as_pairs(own_points(self.flow.shape) + self.flow)
        flow = self.flow + as_complex(sample(as_pairs(onward.flow), landing))
        trusted = self.trusted & sample(onward.trusted.view(np.uint8), landing, "nearest").view(bool)
        return Match(flow, trusted, self.gap + onward.gap)

    def elapsed(self, row_time: float) -> np.ndarray:
        """The time between each pixel's two sightings, which depends on the rows that they fall in."""
        return self.gap * np.maximum(1 + self.flow.imag * (row_time / self.gap), 0.2)


def match_both_ways(earlier: np.ndarray, later: np.ndarray, gap: float) -> tuple[Match, Match]:
    """From one grey picture to the next, and back."""
    x, y = global_shift(earlier, later)
    forward, backward = dense_flow(earlier, later, "fine", (x, y)), dense_flow(later, earlier, "fine", (-x, -y))
    return (
        Match(as_complex(forward), consistent(forward, backward, _SLACK, _SHARE), gap),
        Match(as_complex(backward), consistent(backward, forward, _SLACK, _SHARE), -gap),
    )


def _bends(means: Sequence[np.ndarray], times: Sequence[np.ndarray], matches: Sequence[Match]) -> np.ndarray:
    """(h, w, 2K) on coarse cells: the factors of t, t² and so on in the mean velocity over a time t.

    They are small differences of noisy flows, so they are fitted to the averages of cells.
    """
    cells = tuple(-(-side // _BEND_CELL) for side in means[0].shape)
    changes, spans = [], []
    for mean, time, match in list(zip(means, times, matches, strict=True))[1:]:
        both = matches[0].trusted & match.trusted
        share = resize(both.astype(np.float32), cells, "area")
        change = resize(as_pairs((mean - means[0]) * both), cells, "area") / np.maximum(share, 1e-6)[..., None]
        changes.append(cv2.blur(smooth_fill(change, share), (3, 3)))
        spans.append(float(time[::4, ::4].mean()))
    powers = np.arange(1, len(matches))
    terms = np.array(spans)[:, None] ** powers - float(times[0][::4, ::4].mean()) ** powers
    return np.einsum("km,mhwc->hwkc", np.linalg.pinv(terms, 1e-3), changes).reshape(*cells, -1).astype(np.float32)


class Motion:
    """Each pixel's path around the moment that it was read: a polynomial in time through all its sightings.

    Args:
        near: The matches with the frames beside it, which give each pixel its velocity.
        far: Matches with frames beyond those, which only say how the paths bend.
        row_time: The time from one row of the grid to the next.
    """

    def __init__(self, near: Sequence[Match], far: Sequence[Match], row_time: float) -> None:
        self.row_time, self.size = row_time, near[0].flow.shape
        matches = [*near, *(match for match in far if match.followed > _ENOUGH)]
        times = [match.elapsed(row_time) for match in matches]
        means = [match.flow * (1 / time) for match, time in zip(matches, times, strict=True)]
        self.bends: list[np.ndarray] = []
        if len(matches) > 1:
            pairs = np.split(_bends(means, times, matches), len(matches) - 1, axis=2)
            self.bends = [as_complex(resize(pair, self.size, "linear")) for pair in pairs]
        count = np.sum([match.trusted for match in near], 0, np.float32)
        total = np.sum([(means[i] - _bent(self.bends, times[i])) * match.trusted for i, match in enumerate(near)], 0)
        self.velocity = as_complex(smooth_fill(as_pairs(total * (1 / np.maximum(count, 1))), np.minimum(count, 1)))

    def delay(self, points: Vectors) -> np.ndarray:
        """How long after the middle row these points are read, or would be if the frame went on."""
        return (points.imag - (self.size[0] - 1) / 2) * self.row_time

    def origins(self) -> Vectors:
        """Where in the frame each pixel of the corrected picture was seen."""
        points = wanted = own_points(self.size)
        means = Field(self.velocity + _bent(self.bends, -self.delay(wanted)))
        for _ in range(_INVERSIONS):
            points = wanted + means.at(points) * self.delay(points)
        return points

    def flow(self, match: Match) -> Field:
        """The match's flow, with what cannot be trusted replaced by this motion's."""
        time = match.gap / np.maximum(1 - self.row_time * self.velocity.imag, 0.2)
        mean = self.velocity + _bent(self.bends, time)
        time = match.gap / np.maximum(1 - self.row_time * np.imag(mean), 0.2)
        return Field(np.where(match.trusted, match.flow, mean * time))


def _bent(bends: Sequence[np.ndarray], time: np.ndarray) -> np.ndarray | float:
    """What the bends add to the mean velocity over `time`."""
    total = 0.0
    for bend in reversed(bends):
        total = (total + bend) * time
    return total
