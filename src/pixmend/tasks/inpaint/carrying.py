"""The default fill: colour is carried along the flow from frames that show it, and the rest is filled smoothly."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pixmend.ops.colour import to_float
from pixmend.ops.fill import smooth_fill
from pixmend.ops.warp import inside, sample
from pixmend.tasks.inpaint.chains import LOST, OFFSET, STEPS, gather, hand_on, inherit, unsourced
from pixmend.tasks.inpaint.plates import Patch, Plate

DOUBT, AGE = np.s_[..., 3], np.s_[..., 4]
"""A chain's errors: the sum of the misfits along it, and its length, which unlike `STEPS` spans chunks."""
ERRORS = 2
TOLERANCE = 35.0
"""The doubt at which carried colour and the smooth fill weigh the same."""
AGE_DOUBT = 1.0
"""What a frame of distance counts for when two sources compete."""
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
        earlier = hand_on(chains, plate.hole[plate.box.slices], plate.box)
        yield chains


def _softened(weight: np.ndarray) -> np.ndarray:
    """Fades out towards lower weights, so that no edge shows where one source takes over from another."""
    return np.minimum(weight, cv2.blur(weight, (5, 5)))


def _draft(plates: Sequence[Plate], index: int, past: np.ndarray, future: np.ndarray) -> Draft:
    plate = plates[index]
    assert plate.box
    own, hole, points = plate.colours(), plate.hole[plate.box.slices], plate.box.points()
    reach = cv2.dilate(hole.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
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

    def paint(self, plates: Sequence[Plate], count: int, each: Callable[..., Iterator[Draft]]) -> None:
        """Paint the first `count` of `plates`, which follow those of the last call. `each` maps in parallel."""
        if len(plates) == 1 and self._last is None:  # a photo has only its smooth fill
            return
        targets = plates[:count]
        sweep = enumerate(_sweep(plates[::-1], backwards=True))
        futures = [chains for index, chains in sweep if index >= len(plates) - count][::-1]
        pasts = list(_sweep(targets, backwards=False, earlier=self._inheritance))
        sources = [self._relay or plates[0], *plates]
        holed = [index for index, plate in enumerate(targets) if plate.box]
        drafts = list(each(lambda i: _draft(sources, i + 1, pasts[i], futures[i]), holed))  # pyright: ignore[reportArgumentType]
        for index, draft in zip(holed, drafts, strict=True):
            targets[index].paint(_steadied(draft, targets[index], targets[index - 1] if index else self._last))
        self._last = self._relay = last = targets[-1]
        self._inheritance = None
        if last.box and (chains := pasts[-1]) is not None and count < len(plates):
            self._relay = Plate(last.pixels, last.hole)
            self._relay.paint(drafts[-1].past)
            chains[OFFSET] = 0
            chains[STEPS][chains[STEPS] < LOST] = 0
            self._inheritance = hand_on(chains, last.hole[last.box.slices], last.box)
