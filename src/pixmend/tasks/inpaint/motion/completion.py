"""Completing flow with a LAFC network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from pixmend.contracts import Network
from pixmend.ops.fill import laplace_fill
from pixmend.ops.flow import resize_flow
from pixmend.ops.resize import size_within
from pixmend.tasks.inpaint.holes.plates import Plate, dilate, resize_mask
from pixmend.tasks.inpaint.motion.measuring import Motion

INTERVAL = 3
"""Frames between the flows that the three-flow network reads."""
GUARD = 8 / 432
"""How far beyond the hole the network's flow replaces the measured one, as a share of the longer side."""


@dataclass
class Holed:
    """A flow with its (H, W) hole, and both as a network that works on so many `pixels` reads them."""

    flow: np.ndarray
    hole: np.ndarray
    pixels: int

    @cached_property
    def inputs(self) -> tuple[np.ndarray, np.ndarray]:
        size = size_within(self.hole.shape, self.pixels, multiple=4)
        hole = resize_mask(self.hole, size)
        return laplace_fill(resize_flow(self.flow, size), hole).transpose(2, 0, 1), hole[None].astype(np.float32)


def reflected(index: int, count: int) -> int:
    period = max(2 * count - 2, 1)
    return min(index % period, -index % period)


class Completer:
    REACH = INTERVAL

    def __init__(self, network: Network, sizes: dict[str, Any]) -> None:
        self._run = network.eager("forward" if sizes is network.architecture else "completer")
        self._offsets = (0,) if sizes["flows"] == 1 else (-INTERVAL, 0, INTERVAL)
        self.pixels = sizes["size"][0] * sizes["size"][1]
        self._holed: WeakKeyDictionary[Motion, Holed] = WeakKeyDictionary()
        self._done: WeakSet[Motion] = WeakSet()

    @classmethod
    def of(cls, network: Network | None) -> Completer | None:
        """The model itself if it is a LAFC, or the one that an FGT model holds."""
        if network is None:
            return None
        sizes = network.architecture if network.architecture["name"] == "lafc" else network.architecture["completer"]
        return cls(network, sizes) if sizes else None

    def complete(self, flows: Sequence[Holed], index: int) -> np.ndarray:
        """One of consecutive flows, with the network's answer in its hole."""
        own = flows[index]
        if not own.hole.any():
            return own.flow
        inputs = zip(*(flows[reflected(index + offset, len(flows))].inputs for offset in self._offsets), strict=True)
        [flow] = self._run(*(np.stack(arrays)[None] for arrays in inputs))
        # Only its change to the Laplace fill is resized, so a small network loses no detail at the hole's edge.
        change = resize_flow((flow - own.inputs[0]).transpose(1, 2, 0), own.hole.shape)
        return laplace_fill(own.flow, own.hole) + change * own.hole[..., None]

    def complete_motion(self, plates: Sequence[Plate], ends_scene: bool) -> int:
        """Complete, once, each whole-frame motion whose neighbours are known. Returns how many plates that covers."""
        ready = len(plates) if ends_scene else len(plates) - self.REACH
        for motions in ([(p.onward, p) for p in plates[:-1]], [(p.backward, p) for p in plates[1:]]):
            flows = [self._as_measured(motion, plate) for motion, plate in motions if motion]
            for index, (motion, _) in enumerate(motions[: ready - 1]):
                if motion and motion not in self._done:
                    motion.flow = self.complete(flows, index)
                    self._done.add(motion)
        return ready

    def _as_measured(self, motion: Motion, plate: Plate) -> Holed:
        if motion not in self._holed:
            cells = motion.misfit.shape
            self._holed[motion] = Holed(
                motion.flow, dilate(resize_mask(plate.hole, cells), GUARD * max(cells)), self.pixels
            )
        return self._holed[motion]
