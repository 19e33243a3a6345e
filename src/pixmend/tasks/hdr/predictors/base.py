"""What is the same for every model: reading the photo, and the artist's controls on the result."""

import logging
from dataclasses import replace

import numpy as np

from pixmend.contracts import Predictor
from pixmend.errors import PixmendError
from pixmend.media.clip import Clip
from pixmend.media.frame import MAX_OUTPUT_PIXELS, Frame, Size, show_size
from pixmend.media.photo import to_srgb
from pixmend.media.tags import wraps_around
from pixmend.ops.colour import quantise, split_alpha, to_float, to_rgb
from pixmend.ops.resize import resize
from pixmend.ops.sphere import is_full_sphere, resize_around
from pixmend.ops.strips import strips
from pixmend.tasks.hdr.options import HdrOptions
from pixmend.tasks.hdr.predictors.preview import contact_sheet
from pixmend.tasks.hdr.predictors.sun import set_sun_share

log = logging.getLogger(__name__)


class Relighter(Predictor):
    """After `prepare` a frame is sRGB with three channels. Subclasses leave the enlarged photo in its note `photo`."""

    def __init__(self, options: HdrOptions, clip: Clip) -> None:
        self.options, self.name = options, clip.name
        looks_whole = is_full_sphere(clip.size) or wraps_around(clip.first.tags)
        self.wrap = looks_whole if options.wrap is None else options.wrap
        self.sphere = self.wrap and is_full_sphere(clip.size)
        size = self.output_size(clip.size)
        if size[0] * size[1] > MAX_OUTPUT_PIXELS // 4:  # twelve bytes a pixel, where a photo has three
            limit = MAX_OUTPUT_PIXELS // 4 // 10**6
            raise PixmendError(f"{clip.name} would become {show_size(size)}, above the limit of {limit} megapixels.")

    def output_size(self, size: Size) -> Size:
        height, width = (round(length * self.options.scale) for length in size)
        return (height, 2 * height) if size[1] == 2 * size[0] else (height, width)

    def prepare(self, frame: Frame) -> Frame:
        colour, alpha = split_alpha(to_srgb(frame))
        if alpha is not None:  # over black: what is not there gives no light
            colour = quantise(to_float(colour) * to_float(alpha), colour.dtype)
        return replace(frame, pixels=to_rgb(quantise(colour, colour.dtype)), tags={})

    def enlarged(self, photo: np.ndarray, size: Size) -> np.ndarray:
        """Bicubic, and across the seam where there is one."""
        if size == photo.shape[:2]:
            return photo
        return quantise((resize_around if self.wrap else resize)(photo, size, "cubic"), photo.dtype)

    def complete(self, light: np.ndarray, source: Frame) -> None:
        """The model's own whole-picture work, in place, ahead of the controls."""

    def finish(self, result: Frame) -> Frame:
        assert result.source is not None
        light, source, options = result.pixels, result.source, self.options
        with np.errstate(over="ignore", invalid="ignore"):
            self.complete(light, source)
            for rows in strips(light.shape) if options.highlights else ():
                light[rows] = np.minimum(light[rows], 1) + (light[rows] - 1).clip(min=0) * 2**options.highlights
            if options.sun is not None and np.isfinite(light.max()):
                remark = set_sun_share(light, source.pixels, options.sun, self.wrap, self.sphere)
                if remark:
                    log.warning("%s: %s", self.name, remark)
            if options.exposure:
                light *= np.float32(2**options.exposure)
        if not np.isfinite(light.max()):
            raise PixmendError(f"The result for {self.name} is not finite: the model is broken, or boosted too far.")
        if options.ldr:
            result.extras["ldr"] = source.notes["photo"]
        if options.preview:
            result.extras["preview"] = contact_sheet(light)
        return result
