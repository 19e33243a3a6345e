"""From the user's mask, boxes and options to the hole of each frame."""

import logging
from collections.abc import Iterator
from functools import reduce

import numpy as np

from pixmend.errors import PixmendError
from pixmend.media.clip import Clip
from pixmend.media.frame import Frame, Size, show_size
from pixmend.media.mask import open_masks
from pixmend.tasks.inpaint.holes.plates import dilate, resize_mask
from pixmend.tasks.inpaint.holes.tracking import BoxTracker, Tracker
from pixmend.tasks.inpaint.options import InpaintOptions

log = logging.getLogger(__name__)

ASPECT_TOLERANCE = 0.02
"""Enough for the 432x240 masks that are made for 854x480 clips."""


def frame_count(clip: Clip) -> int:
    """A video's header may be wrong, and decoding it costs little beside inpainting it."""
    return sum(1 for _ in clip) if clip.count is None else clip.count


def _checked_masks(options: InpaintOptions, clip: Clip) -> tuple[Clip, bool]:
    """The masks, and whether each frame has its own."""
    masks = open_masks(options.mask, clip.size)
    if abs(masks.size[0] * clip.size[1] / (masks.size[1] * clip.size[0]) - 1) > ASPECT_TOLERANCE:
        raise PixmendError(
            f"{masks.name} is {show_size(masks.size)}, but {clip.name} is {show_size(clip.size)}. "
            "A mask may have another size, but needs the same aspect ratio."
        )
    if (share := masks.first.pixels.mean()) > 0.5:
        log.warning(
            "%s marks %.0f%% of the frame. Is it inverted, or drawn on the picture? Only what should go is white.",
            masks.name,
            100 * share,
        )
    if options.track or (count := frame_count(masks)) == 1:
        return masks, False
    if count != (frames := frame_count(clip)):
        raise PixmendError(
            f"{masks.name} has {count} masks, but {clip.name} has {frames} frame{'s' * (frames != 1)}. "
            "Give one mask for each frame, or a single one, which --track can follow."
        )
    return masks, True


def _rectangle(box: list[int], clip: Clip) -> np.ndarray:
    left, top, width, height = box
    boxed = np.zeros(clip.size, bool)
    boxed[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)] = True
    if not boxed.any():
        raise PixmendError(
            f"--box {','.join(map(str, box))} lies outside {clip.name}, which is {show_size(clip.size)}."
        )
    (rows, cols) = clip.size
    if left < width <= cols and top < height <= rows and (left + width > cols or top + height > rows):
        log.warning("--box %d,%d,%d,%d reaches beyond the frame. It ends in a width and height, not a corner.", *box)
    return boxed


def default_dilation(size: Size, tracked: bool) -> int:
    return max(4, min(size) // 120) * (2 if tracked else 1)


class Holes:
    """Call it on each frame in order, for that frame's dilated (H, W) mask. Faults are raised when it is made."""

    def __init__(self, options: InpaintOptions, clip: Clip) -> None:
        boxes = [_rectangle(box, clip) for box in options.boxes()]
        if options.mask is None and not boxes and (options.extend == 1 or options.track):
            raise PixmendError("Say what to remove, with --mask or --box, or enlarge the frame with --extend.")
        self._radius = default_dilation(clip.size, options.track) if options.dilate is None else options.dilate
        self._fixed = reduce(np.logical_or, boxes, np.zeros(clip.size, bool))
        self._masks: Iterator[Frame] | None = None
        self._trackers: list[Tracker] = []
        self._started = False
        name = "--box"
        if options.mask is not None:
            masks, moving = _checked_masks(options, clip)
            if moving:
                self._masks = iter(masks)
                return
            marked, name = resize_mask(masks.first.pixels[..., 0], clip.size), masks.name
            if options.track and not marked.any():
                raise PixmendError(f"{name} marks nothing in the first frame, so there is nothing to track.")
            if not marked.any():
                log.warning("%s marks nothing. Paint what should go in white, on black.", name)
            self._fixed |= marked
            self._trackers += [Tracker(clip.first.pixels, marked)] * options.track
        self._fixed = dilate(self._fixed, self._radius)
        if self._fixed.all():
            raise PixmendError(
                f"{name}, dilated by {self._radius}, covers all of {clip.name}. Mark only what should go."
            )
        self._trackers += [BoxTracker(clip.first.pixels, boxed) for boxed in boxes if options.track]

    @property
    def still(self) -> np.ndarray | None:
        """The mask, if all frames have the same one."""
        return None if self._masks or self._trackers else self._fixed

    def __call__(self, frame: Frame) -> np.ndarray:
        if self._masks:
            return dilate(resize_mask(next(self._masks).pixels[..., 0], frame.size) | self._fixed, self._radius)
        if self._trackers and self._started:
            return dilate(reduce(np.logical_or, [tracker.follow(frame) for tracker in self._trackers]), self._radius)
        self._started = True
        return self._fixed
