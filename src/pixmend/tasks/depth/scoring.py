"""The scoring rules of 360° depth benchmarks."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from pixmend.contracts import Architecture, Example, Item, Predictor, Protocol
from pixmend.media.frame import Frame
from pixmend.ops.sphere import row_areas
from pixmend.tasks.depth import metrics
from pixmend.tasks.depth.data import load_pairs
from pixmend.tasks.depth.layouts import find_sources
from pixmend.tasks.depth.options import DEFAULT_MAX_DEPTH, DepthOptions
from pixmend.tasks.depth.predictors import BlindGuess

log = logging.getLogger(__name__)


class Benchmark(Protocol):
    """`align` scales each result to its truth's median; `spherical` weighs pixels by their area, as Pano3D does."""

    def __init__(self, name: str, align: bool = False, spherical: bool = False) -> None:
        self.name, self.align, self.spherical = name, align, spherical
        self.thresholds = (metrics.FINE_THRESHOLD if spherical else {}) | metrics.THRESHOLDS
        self.metrics = {
            name: "lower" if name in metrics.ERRORS else "higher" for name in (*metrics.ERRORS, *self.thresholds)
        }
        self.baselines = ("blind guess",)

    def examples(self, data: Path, architecture: Architecture | None, options: DepthOptions) -> list[Example]:
        listing = Path(options.list_file) if options.list_file else None
        found = find_sources(data, "test", listing, options.units_per_metre)
        method = architecture["resize"] if architecture else "area"
        pairs = load_pairs(found, None, method, options.max_depth, any_scale=self.align)
        return [pair.example(options.max_depth) for pair in pairs]

    def baseline(self, name: str, example: Example) -> Predictor:
        return BlindGuess()

    def score(self, example: Example, results: Iterable[Frame]) -> Iterator[Item]:
        [frame] = results
        size, max_depth = frame.size, example.options.get("max_depth", DEFAULT_MAX_DEPTH)
        maps = frame.pixels.reshape(size), example.truth.first.pixels.reshape(size)
        result, truth, valid = metrics.prepare(*maps, max_depth, self.align)
        if not valid.any():
            log.warning("Left out %s, which has no depth within %g m.", example.name, max_depth)
            return
        shown = [depth.astype(np.float32)[..., None] for depth in (result, np.where(valid, truth, 0))]
        areas = np.broadcast_to(row_areas(size[0])[..., 0], size)[valid] if self.spherical else None
        scores = metrics.errors(result[valid], truth[valid], areas)
        if self.spherical:
            result, truth, valid = map(metrics.at_vertices, (result, truth, valid))
        if valid.any():
            scores |= metrics.accuracies(result[valid], truth[valid], self.thresholds)
        yield Item(example.name, scores, (example.clip.first.pixels, shown[0], shown[1]))


PROTOCOLS = (
    Benchmark("plain"),
    Benchmark("median", align=True),
    Benchmark("weighted", spherical=True),
    Benchmark("weighted-median", align=True, spherical=True),
)
