"""Following an object's mask from frame to frame, by its motion and its colours."""

import logging

import cv2
import numpy as np

from pixmend.media.frame import Frame
from pixmend.ops.colour import quantise, to_rgb
from pixmend.ops.flow import dense_flow
from pixmend.ops.resize import resize, size_within
from pixmend.ops.warp import warp
from pixmend.tasks.inpaint.holes.plates import Box, dilate, resize_mask
from pixmend.tasks.inpaint.motion.measuring import dominant_flow

log = logging.getLogger(__name__)

VIEW_PIXELS = 60_000
"""The object's surroundings are reduced to this many pixels."""
BINS = 16
REACH = 12
"""Pixels of that view by which the object may stray from where the flow puts it."""
PRIOR, RELUCTANCE = 2.0, 0.3
"""Log odds that the flow's word is worth, and those against any pixel, which keep a mask from spreading."""
LEARNING_RATE = 0.1


def _view(pixels: np.ndarray, box: Box) -> np.ndarray:
    return resize(quantise(to_rgb(pixels[box.slices])), size_within(box.size, VIEW_PIXELS), "area")


def _surroundings(mask: np.ndarray) -> Box | None:
    box = Box.around(mask)
    return box and box.grown(max(max(box.size) // 3, max(mask.shape) // 12), mask.shape)


def _in_frame(mask: np.ndarray, box: Box, like: np.ndarray) -> np.ndarray:
    whole = np.zeros(like.shape, bool)
    whole[box.slices] = resize_mask(mask, box.size)
    return whole


def _object_within(pixels: np.ndarray, boxed: np.ndarray) -> np.ndarray:
    """The object in the rectangle `boxed`, by GrabCut, or all of it if none stands out."""
    if not (box := _surroundings(boxed)):
        return boxed
    view = _view(pixels, box)
    inner = resize_mask(boxed[box.slices], view.shape[:2])
    if min(inner.sum(), (~inner).sum()) < 25:
        return boxed
    labels = np.where(inner, cv2.GC_PR_FGD, cv2.GC_BGD).astype(np.uint8)
    cv2.setRNGSeed(0)
    cv2.grabCut(view, labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 3, cv2.GC_INIT_WITH_MASK)
    # GrabCut drops thin limbs, so colours that are rare outside the box count too.
    bins = _colour_bins(view)
    odds = cv2.GaussianBlur(_log_odds(_histogram(bins[inner]), _histogram(bins[~inner]))[bins], (0, 0), 1)
    found = (labels == cv2.GC_PR_FGD) | (inner & (odds > 1.5))
    return _in_frame(found, box, boxed) if found.sum() > 0.03 * inner.sum() else boxed


def _colour_bins(view: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(view // (256 // BINS), 2, 0).astype(np.intp)
    return (red * BINS + green) * BINS + blue


def _histogram(bins: np.ndarray) -> np.ndarray:
    """The share of each colour, spread a little to its neighbours."""
    counts = np.bincount(bins, minlength=BINS**3).reshape(BINS, BINS, BINS).astype(np.float32)
    for axis in range(3):
        padded = np.moveaxis(counts, axis, 0)[[0, *range(BINS), -1]]
        counts = np.moveaxis(4 * padded[1:-1] + padded[:-2] + padded[2:], 0, axis)
    return counts.ravel() / max(counts.sum(), 1)


def _log_odds(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    return np.log((inside + 1e-4) / (outside + 1e-4)).clip(-3, 3)


class Tracker:
    """A pixel is the object's if the flow brings it from there, if its colour is the object's rather than the
    surroundings', and if the background's own motion does not explain it."""

    def __init__(self, pixels: np.ndarray, mask: np.ndarray) -> None:
        self._pixels, self._mask = pixels, mask
        self._first_colours: np.ndarray | None = None
        self._colours = np.zeros(BINS**3, np.float32)

    def follow(self, frame: Frame) -> np.ndarray:
        """The (H, W) mask on the next frame. It stays empty once the object is lost, as it is at a cut."""
        if box := _surroundings(self._mask):
            self._mask = np.zeros_like(self._mask) if frame.cut else self._step(frame.pixels, box)
            self._pixels = frame.pixels
            if not self._mask.any():
                cause = "a new scene starts" if frame.cut else "the object was lost"
                log.warning(
                    "Tracking ends at frame %d, where %s. Later frames keep what they show.", frame.index, cause
                )
        return self._mask

    def _step(self, pixels: np.ndarray, box: Box) -> np.ndarray:
        before, now = _view(self._pixels, box), _view(pixels, box)
        was = resize(self._mask[box.slices].astype(np.float32), now.shape[:2], "area")
        flow = dense_flow(now, before, "fine")
        carried = warp(was, flow, border="zero")
        prior = cv2.GaussianBlur(carried, (0, 0), 4)
        near = dilate(carried > 0.5, REACH)

        # Where the last frame showed background, a change means that something has moved in front.
        camera = dominant_flow(flow, (~near).astype(np.float32))
        change = cv2.absdiff(now, warp(before, camera)).max(axis=2).astype(np.float32)
        usual = 2 * np.median(change) + 4
        moved = np.log((change + 1) / usual).clip(-1.5, 1) * (1 - warp(was, camera))

        evidence = self._colour_odds(before, was > 0.5, now) + moved
        odds = cv2.GaussianBlur(evidence.astype(np.float32), (0, 0), 1) + PRIOR * (2 * prior - 1) - RELUCTANCE
        _, parts = cv2.connectedComponents(((odds > 0) & near).view(np.uint8))
        kept = np.isin(parts, np.unique(parts[carried > 0.5])) & (parts > 0)
        return _in_frame(kept, box, self._mask)

    def _colour_odds(self, before: np.ndarray, was: np.ndarray, now: np.ndarray) -> np.ndarray:
        """Log odds of object against surroundings. The first frame's colours always count, against drift."""
        bins = _colour_bins(before)
        latest = _histogram(bins[was])
        if self._first_colours is None:
            self._first_colours = self._colours = latest
        self._colours = self._colours + LEARNING_RATE * (latest - self._colours)
        inside, outside = (self._first_colours + self._colours) / 2, _histogram(bins[~dilate(was, 2)])
        return _log_odds(inside, outside)[_colour_bins(now)]


class BoxTracker(Tracker):
    """Moves a rectangle with the object in it, so that parts which do not stand out stay covered too."""

    def __init__(self, pixels: np.ndarray, boxed: np.ndarray) -> None:
        found = _object_within(pixels, boxed)
        super().__init__(pixels, found)
        self._boxed, self._start = boxed.view(np.uint8), np.median(np.nonzero(found), axis=1)

    def follow(self, frame: Frame) -> np.ndarray:
        found = super().follow(frame)
        if not found.any():
            return found
        down, across = np.median(np.nonzero(found), axis=1) - self._start
        shift = np.array([[1, 0, across], [0, 1, down]])
        return found | cv2.warpAffine(self._boxed, shift, found.shape[::-1], flags=cv2.INTER_NEAREST).view(bool)
