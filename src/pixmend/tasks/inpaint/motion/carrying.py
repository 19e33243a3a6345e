"""The default fill: colour is carried along the flow from frames that show it, and the rest is filled smoothly."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np

from pixmend.ops.colour import to_float
from pixmend.ops.fill import smooth_fill
from pixmend.ops.warp import inside, sample
from pixmend.tasks.inpaint.holes.plates import Patch, Plate
from pixmend.tasks.inpaint.motion.chains import LOST, OFFSET, STEPS, gather, hand_on, inherit, unsourced

DOUBT, AGE = np.s_[..., 3], np.s_[..., 4]
"""A chain's errors: the sum of the misfits along it, and its length, which unlike `STEPS` spans chunks."""
ERRORS = 2
CLEARANCE, SEAM = 1, 2
"""Pixels around the hole: where no chain may end, and where a seam is measured."""
TOLERANCE = 35.0
"""The doubt at which carried colour and the smooth fill weigh the same."""
AGE_DOUBT = 1.0
"""What a frame of distance counts for when two sources compete."""
BATCH = 4
"""Frames that are drafted side by side. It is fixed, since later frames may read those already painted."""
STEADINESS = 0.8
"""The share of the last result that is kept where nothing is carried."""
STEADY_DEPTH = 8
"""Pixels into the hole at which that share is reached; at the rim the present frame must win, or a seam opens."""


@dataclass(frozen=True)
class Draft:
    """A plate's box in 0..1, each pixel's share that was invented, and the colours that came from the past."""

    colours: np.ndarray
    invented: np.ndarray
    past: np.ndarray


def _widened(plate: Plate, pixels: int) -> np.ndarray:
    assert plate.box
    return cv2.dilate(plate.hole[plate.box.slices].view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)).view(bool)


def _handed_on(chains: np.ndarray, plate: Plate) -> Patch:
    """Chains end a pixel clear of the hole, since a source is read between pixels."""
    assert plate.box
    return hand_on(chains, _widened(plate, CLEARANCE), plate.box)


def _sweep(plates: Sequence[Plate], backwards: bool, earlier: Patch | None = None) -> Iterator[np.ndarray | None]:
    """The chains of each plate in turn, into those before it. A sweep `backwards` starts from nothing."""
    for index, plate in enumerate(plates):
        if plate.box is None:
            earlier = None
            yield None
            continue
        motion = plate.onward if backwards else plate.backward
        if motion is None or (backwards and index == 0):
            chains = unsourced(plate.box, ERRORS)
        else:
            points = plate.box.points()
            flow, misfit = motion.at(points)
            chains = inherit(earlier, points + flow, flow, ERRORS, drift_free=True)
            chains[DOUBT] += misfit
            chains[AGE] += 1
            chains[STEPS][~inside(points + chains[OFFSET], plate.size)] = LOST
        earlier = _handed_on(chains, plate)
        yield chains


def _softened(weight: np.ndarray) -> np.ndarray:
    """Fades out towards lower weights, so that no edge shows where one source takes over from another."""
    return np.minimum(weight, cv2.blur(weight, (5, 5)))


def _draft(plates: Sequence[Plate], index: int, past: np.ndarray, kept_future: np.ndarray) -> Draft:
    plate = plates[index]
    assert plate.box
    own, hole, points = plate.colours(), plate.hole[plate.box.slices], plate.box.points()
    reach = _widened(plate, SEAM)
    future = np.zeros_like(past)
    future[reach] = kept_future
    colours, ranks, beliefs = [], [], []
    for chains, way in ((past, -1), (future, 1)):
        found = reach & (chains[STEPS] < LOST)

        def read(steps: int, positions: np.ndarray, way: int = way) -> np.ndarray:
            return to_float(sample(plates[index + way * steps].pixels, positions, "cubic"))

        carried = gather(chains, points, found, read, own.copy())
        # The rim is carried like the hole, and what comes out wrong there, such as exposure, is spread inwards.
        colours.append(carried + smooth_fill(own - carried, found & ~hole))
        ranks.append(_softened(found / (1 + chains[DOUBT] + AGE_DOUBT * chains[AGE])) ** 2)
        beliefs.append(found / (1 + (chains[DOUBT] / TOLERANCE) ** 2))
    lead = ranks[0] / (ranks[0] + ranks[1] + np.float32(1e-30))
    belief = np.maximum(beliefs[0], beliefs[1])
    blend = colours[1] + (colours[0] - colours[1]) * lead[..., None]
    blend = own + (blend - own) * (belief * hole)[..., None]
    return Draft(smooth_fill(blend, ~hole | (belief > 0)), (1 - belief) * hole, colours[0])


def _steadied(draft: Draft, plate: Plate, before: Plate | None) -> np.ndarray:
    """Invented colour follows the last result along the flow, so that it does not flicker."""
    if before is None or plate.backward is None or plate.box is None:
        return draft.colours
    points = plate.box.points()
    landing = points + plate.backward.at(points)[0]
    depth = cv2.distanceTransform(plate.hole[plate.box.slices].view(np.uint8), cv2.DIST_L1, 3)
    kept = STEADINESS * draft.invented * inside(landing, plate.size) * np.minimum(depth / STEADY_DEPTH, 1)
    return draft.colours + (to_float(sample(before.pixels, landing)) - draft.colours) * kept[..., None]


class Carrier:
    """Paints the plates of one scene, a chunk at a time.

    The future is seen as far as the plates reach. The past has no limit: at the end of a chunk, all that has
    been carried so far is painted on a relay, which the next chunk takes for the frame before its first.
    """

    def __init__(self) -> None:
        self._last: Plate | None = None
        self._relay: Plate | None = None
        self._inheritance: Patch | None = None

    def paint(self, plates: Sequence[Plate], count: int, pool: Executor) -> None:
        """Paint the first `count` of `plates`, which follow those of the last call."""
        if len(plates) == 1 and self._last is None:  # a photo has only its smooth fill
            return
        # Only the chains in and around each hole are kept, since its box may be most of the frame.
        futures = {
            index: chains[_widened(plates[index], SEAM)]
            for index, chains in zip(reversed(range(len(plates))), _sweep(plates[::-1], backwards=True), strict=True)
            if index < count and chains is not None
        }
        sweep = enumerate(_sweep(plates[:count], backwards=False, earlier=self._inheritance))
        pasts = ((index, chains) for index, chains in sweep if chains is not None)
        sources = [self._relay or plates[0], *plates]
        self._relay, self._inheritance = plates[count - 1], None
        while batch := list(islice(pasts, BATCH)):
            drafts = list(pool.map(lambda job: _draft(sources, job[0] + 1, job[1], futures.pop(job[0])), batch))
            for (index, chains), draft in zip(batch, drafts, strict=True):
                plates[index].paint(_steadied(draft, plates[index], plates[index - 1] if index else self._last))
                if index == count - 1:
                    self._hand_over(plates[index], chains, draft)
        self._last = plates[count - 1]

    def _hand_over(self, plate: Plate, chains: np.ndarray, draft: Draft) -> None:
        self._relay = Plate(plate.pixels.copy(), plate.hole, plate.box)
        self._relay.paint(draft.past)
        chains[OFFSET] = 0
        chains[STEPS][chains[STEPS] < LOST] = 0
        self._inheritance = _handed_on(chains, plate)
