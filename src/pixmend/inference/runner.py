"""Applying a predictor to a clip."""

import logging
import math
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np

from pixmend.contracts import Footprint, Predictor, Region, Window
from pixmend.errors import out_of_memory
from pixmend.inference.streaming import ahead
from pixmend.inference.tiles import plan_regions
from pixmend.inference.windows import windows
from pixmend.machine import cores
from pixmend.media.clip import Clip
from pixmend.media.frame import Frame
from pixmend.media.tags import rescaled

log = logging.getLogger(__name__)

MAX_TILE_THREADS = 8
SMALLEST_TILE = 64


def tile_threads() -> int:
    return min(cores(), MAX_TILE_THREADS)


def _assemble(predictor: Predictor, footprint: Footprint, window: Window, pool: ThreadPoolExecutor) -> list[np.ndarray]:
    size = window.frame.size
    canvas_size = predictor.canvas_size(size)
    regions = plan_regions(size, canvas_size, footprint)
    if len(regions) == 1:
        return list(predictor.predict(window, regions[0]))
    canvases: list[np.ndarray] = []
    lock = threading.Lock()

    def paint(region: Region) -> None:
        tiles = predictor.predict(window, region)
        with lock:
            if not canvases:
                canvases.extend(np.empty((*canvas_size, *tile.shape[2:]), tile.dtype) for tile in tiles)
        rows, cols = region.out_rows, region.out_cols
        for canvas, tile in zip(canvases, tiles, strict=True):
            canvas[rows.start : rows.stop, cols.start : cols.stop] = tile

    jobs = [pool.submit(paint, region) for region in regions]
    try:
        for job in jobs:
            job.result()
    finally:  # after a failure, no tile may still hold memory
        wait([job for job in jobs if not job.cancel()])
    return canvases


class _Tiler:
    """Assembles results, and halves the tiles for good whenever memory runs out."""

    def __init__(self, predictor: Predictor, pool: ThreadPoolExecutor) -> None:
        self.predictor, self.footprint, self.pool = predictor, predictor.footprint, pool

    def __call__(self, window: Window) -> list[np.ndarray]:
        while True:
            footprint, longest = self.footprint, max(window.frame.size)
            tile = math.ceil(min(footprint.tile or longest, longest) / 2)
            try:
                return _assemble(self.predictor, footprint, window, self.pool)
            except (MemoryError, RuntimeError) as error:
                if not (out_of_memory(error) and (footprint.tile or footprint.halo) and tile >= SMALLEST_TILE):
                    raise
            log.warning("Out of memory, so the picture is now done in overlapping tiles of %d pixels.", tile)
            self.footprint = replace(footprint, tile=tile)


def run(predictor: Predictor, clip: Clip) -> Iterator[Frame]:
    """One result for each frame of `clip`, in order, holding only a window of frames at a time."""
    footprint = predictor.footprint
    with ExitStack() as stack:
        frames: Iterable[Frame] = predictor.scenes(clip)
        if clip.count != 1:
            frames = stack.enter_context(closing(ahead(frames)))
        assemble = _Tiler(predictor, stack.enter_context(ThreadPoolExecutor(tile_threads())))
        for window in windows(map(predictor.prepare, frames), footprint.context, footprint.chunk):
            for index, pixels in zip(window.targets, assemble(window), strict=True):
                source = window.frames[index]
                tags = rescaled(source.tags, source.size, predictor.output_size(source.size))
                yield predictor.finish(replace(source, pixels=pixels, tags=tags, notes={}, source=source, extras={}))
