"""Running a network on any display picture: any depth, grey or colour, with or without alpha."""

import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pixmend.contracts import Architecture, Footprint, Network, Predictor, Region, Window, require_finite
from pixmend.errors import PixmendError
from pixmend.media.clip import Clip
from pixmend.media.frame import Frame, Size
from pixmend.media.tags import wraps_around
from pixmend.ops.colour import quantise, split_alpha, studio_luma, to_float, to_grey, to_rgb
from pixmend.ops.fill import nearest_fill
from pixmend.ops.resize import resize
from pixmend.tasks.upscale.predictors.inputs import STANDARD, as_input, from_clip

log = logging.getLogger(__name__)

_BICUBIC_HALO = 2
_APPROXIMATE_HALO = 64
_GPU_TILE = 1024
_GPU_FRAMES = 16


def size_rules(architecture: Architecture) -> Footprint:
    return Footprint(**{key: architecture[key] for key in ("multiple", "minimum", "square") if key in architecture})


def _footprint(network: Network, clip: Clip) -> Footprint:
    """Tiles that fit the processor's cache for a local network, and else the whole frame while memory allows."""
    architecture, pixels = network.architecture, clip.size[0] * clip.size[1]
    chunk = min(max(_GPU_TILE**2 // pixels, 1), _GPU_FRAMES) if network.on_gpu else 1
    footprint = replace(size_rules(architecture), chunk=chunk, wrap=wraps_around(clip.first.tags))
    if architecture["halo"] is not None:
        halo = max(architecture["halo"], _BICUBIC_HALO)
        # A tile keeps one core busy, so all but the smallest pictures are at least halved.
        tile = min(384 if halo < 24 else 512, max(-(-max(clip.size) // 2), 12 * halo, 192))
        return replace(footprint, halo=halo, tile=_GPU_TILE if network.on_gpu else tile)
    side = 2048 if architecture["name"] == "srconvnet" else 1024
    if pixels <= side**2:
        return replace(footprint, halo=_APPROXIMATE_HALO)
    log.info("%s is too large for this network at once, so it is done in overlapping tiles.", clip.name)
    return replace(footprint, halo=_APPROXIMATE_HALO, tile=side)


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
        self.footprint = _footprint(network, clip)
        self.network = network
        # Only a built-in model's loss under int8 is known; any other is checked on the clip itself.
        self.int8 = STANDARD if network.built_in and int8 is not False else None
        if int8 and not network.built_in:
            self.int8 = from_clip(clip, self.colors, self.footprint)
        self.pixels = clip.size[0] * clip.size[1] * (clip.count or clip.estimate or 100)
        self._functions: dict[bool, Callable[..., np.ndarray]] = {}
        # Asked for now, not by a tile's thread, so that a folder's first file always sets int8's ranges.
        if clip.first.pixels.dtype == np.uint8:
            self._functions[True] = self._function(True, self.colors == 3)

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
        tiles = [split_alpha(region.take(window.frames[index].pixels)) for index in window.targets]
        results: list[np.ndarray] = []
        for depth, alike in itertools.groupby((colour for colour, _ in tiles), lambda colour: colour.dtype):
            batch = self._enlarge(np.stack([as_input(colour, self.colors) for colour in alike]), depth)
            # A whole frame outlives the back end's buffer.
            results.extend(batch.copy() if (len(region.out_rows), len(region.out_cols)) == region.out_size else batch)
        return [self._complete(result, *tile, region) for result, tile in zip(results, tiles, strict=True)]

    def finish(self, result: Frame) -> Frame:
        assert result.source is not None
        size = self.output_size(result.source.size)
        return result if size == result.size else replace(result, pixels=resize(result.pixels, size, "area"))

    def _enlarge(self, inputs: np.ndarray, depth: np.dtype) -> np.ndarray:
        """(B, H, W, colors) results. Input deeper than 8 bits keeps all of float32's precision."""
        shallow, eight_bit = depth == np.uint8, inputs.dtype == np.uint8
        if shallow not in self._functions:  # each request counts the whole job's pixels
            self._functions[shallow] = self._function(shallow, eight_bit)
        results = self._functions[shallow](inputs)
        return results if eight_bit else results.transpose(0, 2, 3, 1)

    def _function(self, shallow: bool, eight_bit: bool) -> Callable[..., np.ndarray]:
        architecture = self.network.architecture
        half = shallow and architecture.get("half", architecture["name"] not in ("spandrel", "custom"))
        if architecture["name"] == "srconvnet":  # a trace can hold neither its FFTs nor its strips
            return self.network.eager(half=half, eight_bit=eight_bit)
        return self.network.compiled(
            pixels=self.pixels,
            tiled=architecture["halo"] is not None,
            half=half,
            eight_bit=eight_bit,
            int8=self.int8 if shallow else None,
            padding=size_rules(architecture),
        )

    def _complete(self, result: np.ndarray, colour: np.ndarray, alpha: np.ndarray | None, region: Region) -> np.ndarray:
        """A tile's result with its input's channels and depth."""
        size = self.canvas_size((len(region.rows), len(region.cols)))
        if self.colors == 1:
            smooth = resize(to_rgb(to_float(colour)), size, "cubic")
            result = smooth + (result - studio_luma(smooth)) * (255 / 219)
        result = region.trim(result)
        if result.dtype != np.uint8:
            require_finite(result)
        result = quantise(to_grey(to_float(result).clip(0, 1)) if colour.shape[2] == 1 else result, colour.dtype)
        if alpha is None:
            return result
        return np.dstack([result, quantise(region.trim(resize(to_float(alpha), size, "cubic")), alpha.dtype)])
