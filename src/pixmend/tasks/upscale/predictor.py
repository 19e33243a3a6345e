"""Running a network on any display picture: any depth, grey or colour, with or without alpha."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pixmend.contracts import Footprint, Network, Predictor, Region, Window, require_finite
from pixmend.errors import PixmendError
from pixmend.media.clip import Clip
from pixmend.media.frame import Frame, Size
from pixmend.media.tags import wraps_around
from pixmend.ops.colour import quantise, split_alpha, studio_luma, to_float, to_grey, to_rgb
from pixmend.ops.fill import nearest_fill
from pixmend.ops.resize import matlab_bicubic, resize
from pixmend.tasks.upscale.inputs import STANDARD, as_input, from_clip

log = logging.getLogger(__name__)

_BICUBIC_HALO = 2
_APPROXIMATE_HALO = 64


def _footprint(network: Network, clip: Clip) -> Footprint:
    """Tiles that fit the processor's cache for a local network, and else the whole frame while memory allows."""
    architecture = network.architecture
    padding = {key: architecture[key] for key in ("multiple", "minimum", "square") if key in architecture}
    wrap = wraps_around(clip.first.tags)
    if architecture["halo"] is not None:
        halo = max(architecture["halo"], _BICUBIC_HALO)
        return Footprint(tile=384 if halo < 24 else 512, halo=halo, wrap=wrap, **padding)
    side = 2048 if architecture["name"] == "srconvnet" else 1024
    if clip.size[0] * clip.size[1] <= side**2:
        return Footprint(halo=_APPROXIMATE_HALO, wrap=wrap, **padding)
    log.info("%s is too large for this network at once, so it is done in overlapping tiles.", clip.name)
    return Footprint(tile=side, halo=_APPROXIMATE_HALO, wrap=wrap, **padding)


class Upscaler(Predictor):
    """A `scale` below the network's own is reached by shrinking its result."""

    def __init__(self, network: Network, scale: float | None, int8: bool | None, clip: Clip) -> None:
        architecture = network.architecture
        self.own_scale: int = architecture["scale"]
        self.scale = scale or self.own_scale
        if self.scale > self.own_scale:
            raise PixmendError(
                f"This model enlarges {self.own_scale} times, so --scale {self.scale:g} is beyond it. "
                "Name another --model, or upscale the result again."
            )
        self.colors: int = architecture["colors"]
        self.has_eight_bit = architecture["name"] == "spanf-residual" and self.colors == 3
        self.footprint = _footprint(network, clip)
        self.network = network
        # Only a built-in model's loss under int8 is known; any other is checked on the clip itself.
        self.int8 = STANDARD if network.built_in and int8 is not False else None
        if int8 and architecture["halo"] is None:
            log.warning("This network sees the whole frame and runs in PyTorch, so --int8 does not apply.")
        elif int8 and not network.built_in:
            self.int8 = from_clip(clip, self.colors, self.footprint)
        self.pixels = clip.size[0] * clip.size[1] * (clip.count or 100)
        self._functions: dict[tuple[str, bool], Callable[..., np.ndarray]] = {}

    def output_size(self, size: Size) -> Size:
        return round(size[0] * self.scale), round(size[1] * self.scale)

    def canvas_size(self, size: Size) -> Size:
        return size[0] * self.own_scale, size[1] * self.own_scale

    def prepare(self, frame: Frame) -> Frame:
        colour, alpha = split_alpha(frame.pixels)
        if alpha is None:
            return frame
        # Whatever hides under full transparency would bleed into the visible edge.
        return replace(frame, pixels=np.dstack([nearest_fill(colour, alpha[..., 0] == 0), alpha]))

    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        pixels = region.take(window.frame.pixels)
        shallow = pixels.dtype == np.uint8
        if shallow and pixels.shape[2] == 3 and self.has_eight_bit:
            return [region.trim(self._function("eight_bit", shallow)(as_input(pixels, 3))[0]).copy()]
        enlarge = self._function("forward", shallow)
        size = self.canvas_size((len(region.rows), len(region.cols)))
        colour, alpha = split_alpha(to_float(pixels))
        result = enlarge(as_input(colour, self.colors))[0].transpose(1, 2, 0)
        if self.colors == 1:
            smooth = resize(to_rgb(colour), size, "cubic")
            result = smooth + (result - studio_luma(smooth)) * (255 / 219)
        result = region.trim(result)
        require_finite(result, window.frame.name or "this picture")
        if colour.shape[2] == 1:
            result = to_grey(result.clip(0, 1))
        if alpha is not None:
            result = np.dstack([result, region.trim(resize(alpha, size, "cubic"))])
        return [quantise(result, pixels.dtype)]

    def finish(self, result: Frame) -> Frame:
        assert result.source is not None
        size = self.output_size(result.source.size)
        return result if size == result.size else replace(result, pixels=resize(result.pixels, size, "area"))

    def _function(self, method: str, shallow: bool) -> Callable[..., np.ndarray]:
        # With free sizes, OpenVINO gets the pooling and attention of whole-frame networks wrong, or crashes.
        if self.network.architecture["halo"] is None:
            return self.network.eager(method)
        if (method, shallow) not in self._functions:  # each request counts the whole job's pixels
            int8 = self.int8 if shallow else None
            self._functions[method, shallow] = self.network.compiled(method, pixels=self.pixels, tiled=True, int8=int8)
        return self._functions[method, shallow]


class Bicubic(Predictor):
    """The benchmarks' baseline."""

    def __init__(self, scale: int) -> None:
        self.scale = scale

    def output_size(self, size: Size) -> Size:
        return size[0] * self.scale, size[1] * self.scale

    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        return [matlab_bicubic(window.frame.pixels, region.out_size)]
