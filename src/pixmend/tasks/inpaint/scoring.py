"""The scoring rules of video inpainting. Each clip is one item, averaged over its frames."""

import itertools
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import cv2
import numpy as np

from pixmend.contracts import Architecture, Example, Item, Predictor, Protocol, Region, Window
from pixmend.errors import PixmendError
from pixmend.media.clip import ArrayClip
from pixmend.media.flow import FLOW
from pixmend.media.frame import Frame, Size, parse_size
from pixmend.media.mask import open_masks
from pixmend.media.photo import PHOTO
from pixmend.metrics.fidelity import SSIM_MARGIN, psnr, ssim_map
from pixmend.ops.colour import quantise, to_float
from pixmend.ops.fill import laplace_fill
from pixmend.ops.flow import dense_flow, length, resize_flow
from pixmend.ops.warp import grid, inside, sample
from pixmend.tasks.inpaint.footage.shapes import paint_outlines, random_outlines
from pixmend.tasks.inpaint.footage.shots import at_size
from pixmend.tasks.inpaint.holes.plates import resize_mask
from pixmend.tasks.inpaint.layouts import Source, find_sources
from pixmend.tasks.inpaint.options import InpaintOptions
from pixmend.tasks.inpaint.predictors.flow import FlowCompletion

_FIDELITY: dict[str, Any] = {"psnr": "higher", "ssim": "higher", "l1": "lower", "l2": "lower"}


def _frames(source: Source, options: InpaintOptions) -> list[np.ndarray]:
    clip, size = source.clip(), parse_size(options.size, "--size")
    size = size if clip.size[0] * clip.size[1] > size[0] * size[1] else clip.size
    return [at_size(frame.pixels, size) for frame in itertools.islice(clip, options.frames or None)]


def _masks(source: Source, options: InpaintOptions, count: int, size: Size) -> list[np.ndarray]:
    """The named masks, or else the data set's own, or else random ones that depend only on the clip's name."""
    given = source.masks if options.mask is None else options.mask
    if given is None:
        return list(
            paint_outlines(
                random_outlines(np.random.default_rng(zlib.crc32(source.name.encode(errors="replace"))), size, count),
                size,
            )
        )
    if isinstance(given, str | Path) and (Path(given) / source.name).exists():
        given = Path(given) / source.name
    clip = open_masks(given, size)
    masks = [resize_mask(frame.pixels[..., 0], size) for frame in itertools.islice(clip, count)]
    if 1 < len(masks) < count:
        raise PixmendError(
            f"{clip.name} has {len(masks)} masks, but {count} frames of {source.name} are scored. Lower --frames."
        )
    return masks * (count // len(masks))


def example_holes(mask: Any) -> list[np.ndarray]:
    """The (H, W) holes in an example's `mask` option."""
    return [frame.pixels[..., 0] for frame in open_masks(mask)]


def _fidelity(result: np.ndarray, truth: np.ndarray, hole: np.ndarray) -> dict[str, float]:
    """Of 8-bit pictures, over the frame and over the hole. L1 and L2 are means, in levels and squared levels."""
    error, similarity = np.subtract(result, truth, dtype=np.float32), ssim_map(result, truth)
    inner = similarity[SSIM_MARGIN:-SSIM_MARGIN, SSIM_MARGIN:-SSIM_MARGIN]
    scores = {}
    for prefix, errors, similarities in (("", error, inner), ("hole_", error[hole], similarity[hole])):
        if errors.size and similarities.size:
            values = psnr(errors, np.zeros(())), similarities.mean(), np.abs(errors).mean(), np.square(errors).mean()
            scores |= {prefix + name: float(value) for name, value in zip(_FIDELITY, values, strict=True)}
    return scores


def _warp_errors(results: Sequence[np.ndarray], truths: Sequence[np.ndarray], hole: np.ndarray) -> np.ndarray:
    """Squared changes in the hole between two results, along the true frames' flow where that is reliable."""
    forward, backward = (dense_flow(truths[i], truths[1 - i], shift=(0, 0)) for i in (0, 1))
    landing = grid(hole.shape) + forward
    back = sample(backward, landing)
    reliable = length(forward + back) ** 2 < 0.01 * (length(forward) ** 2 + length(back) ** 2) + 0.5
    kept = hole & reliable & inside(landing, hole.shape, margin=0)
    return np.square(to_float(results[0]) - sample(to_float(results[1]), landing))[kept]


def _means(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: fmean(row[name] for row in rows if name in row) for name in names}


class Benchmark(Protocol):
    """A method gets its input with the hole zeroed, and no dilation."""

    fixed_options: dict[str, Any] = {"dilate": 0}

    @abstractmethod
    def truths(self, source: Source, options: InpaintOptions) -> list[np.ndarray]: ...

    def examples(self, data: Path, architecture: Architecture | None, options: Any) -> list[Example]:
        return [self.example(source, options) for source in find_sources(data)]

    def example(self, source: Source, options: InpaintOptions) -> Example:
        """Nothing is read until it is scored, so a large set takes no memory."""
        truths = partial(self.truths, source, options)

        def holes() -> list[np.ndarray]:
            frames = _frames(source, options)
            return [mask[..., None] for mask in _masks(source, options, len(frames), frames[0].shape[:2])]

        def inputs() -> list[np.ndarray]:
            return [truth * ~hole for truth, hole in zip(truths(), holes(), strict=False)]

        settings = {"mask": ArrayClip(holes, f"the masks of {source.name}"), **self.fixed_options}
        return Example(source.name, ArrayClip(inputs, source.name), ArrayClip(truths, source.name), settings)


class PerFrame(Predictor):
    def __init__(self, fill: Callable[[np.ndarray, np.ndarray], np.ndarray], holes: Sequence[np.ndarray]) -> None:
        self.fill, self.holes = fill, holes

    def predict(self, window: Window, region: Region) -> list[np.ndarray]:
        return [self.fill(PHOTO.preview(window.frame.pixels), self.holes[window.frame.index])]


_PER_FRAME = {
    "telea": lambda pixels, hole: cv2.inpaint(pixels, hole.astype(np.uint8), 3, cv2.INPAINT_TELEA),
    "laplace": lambda pixels, hole: quantise(laplace_fill(to_float(pixels), hole)),
}


class FrameBenchmark(Benchmark):
    """8-bit RGB results, over the frame and over the hole, and their steadiness in time."""

    name = "frames"
    metrics = {**{f"hole_{name}": way for name, way in _FIDELITY.items()}, **_FIDELITY, "warp": "lower"}
    baselines = tuple(_PER_FRAME)

    def truths(self, source: Source, options: InpaintOptions) -> list[np.ndarray]:
        return _frames(source, options)

    def baseline(self, name: str, example: Example) -> Predictor:
        return PerFrame(_PER_FRAME[name], example_holes(example.options["mask"]))

    def score(self, example: Example, results: Iterable[Frame]) -> Iterator[Item]:
        ours, truths = ([PHOTO.preview(frame.pixels) for frame in frames] for frames in (results, example.truth))
        holes = example_holes(example.options["mask"])
        scores = _means([_fidelity(*frame) for frame in zip(ours, truths, holes, strict=True)])
        changes = [_warp_errors(ours[i : i + 2], truths[i : i + 2], holes[i]) for i in range(len(ours) - 1)]
        if any(map(len, changes)):
            scores["warp"] = 1000 * float(np.concatenate(changes).mean())
        middle = len(ours) // 2
        scores = {name: scores[name] for name in self.metrics if name in scores}
        yield Item(example.name, scores, (truths[middle] * ~holes[middle][..., None], ours[middle], truths[middle]))


class FlowBenchmark(Benchmark):
    """Completed forward flow against the data set's own, or else DIS's on the true frames.

    `hole_epe` is the mean end-point error in pixels. The other scores are those of the colour renderings.
    """

    name = "flow"
    metrics = {"hole_epe": "lower", **_FIDELITY}
    baselines = ("laplace",)
    fixed_options = {"of_flow": True}

    def truths(self, source: Source, options: InpaintOptions) -> list[np.ndarray]:
        frames = _frames(source, options)
        if len(frames) < 2:
            raise PixmendError(f"{source.name} has one frame, and so no flow to score.")
        if files := source.flow_files():
            return [resize_flow(FLOW.read(path).pixels, frames[0].shape[:2]) for path in files[0][: len(frames) - 1]]
        return [dense_flow(*pair) for pair in itertools.pairwise(frames)]

    def baseline(self, name: str, example: Example) -> Predictor:
        return FlowCompletion(None, example_holes(example.options["mask"]))

    def score(self, example: Example, results: Iterable[Frame]) -> Iterator[Item]:
        rows, pictures = [], None
        for result, truth, hole in zip(results, example.truth, example_holes(example.options["mask"]), strict=False):
            ours, theirs = np.split(FLOW.preview(np.concatenate([result.pixels, truth.pixels])), 2)
            errors = length(result.pixels - truth.pixels)[hole]
            rows.append({"hole_epe": float(errors.mean())} if errors.size else {})
            rows[-1] |= {name: value for name, value in _fidelity(ours, theirs, hole).items() if name in self.metrics}
            pictures = pictures or (theirs * ~hole[..., None], ours, theirs)
        yield Item(example.name, _means(rows), pictures)
