"""Applying a predictor to a clip."""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np

from pixmend.contracts import Predictor, Region, Window
from pixmend.inference.streaming import ahead
from pixmend.inference.tiles import plan_regions
from pixmend.inference.windows import windows
from pixmend.machine import cores
from pixmend.media.clip import Clip
from pixmend.media.frame import Frame
from pixmend.media.tags import rescaled

MAX_TILE_THREADS = 8


def tile_threads() -> int:
    return min(cores(), MAX_TILE_THREADS)


def _assemble(predictor: Predictor, window: Window, pool: ThreadPoolExecutor) -> list[np.ndarray]:
    size = window.frame.size
    canvas_size = predictor.canvas_size(size)
    regions = plan_regions(size, canvas_size, predictor.footprint)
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

    list(pool.map(paint, regions))
    return canvases


def run(predictor: Predictor, clip: Clip) -> Iterator[Frame]:
    """One result for each frame of `clip`, in order, holding only a window of frames at a time."""
    footprint = predictor.footprint
    with ExitStack() as stack:
        frames: Iterable[Frame] = predictor.scenes(clip)
        if clip.count != 1:
            frames = stack.enter_context(closing(ahead(frames)))
        pool = stack.enter_context(ThreadPoolExecutor(tile_threads()))
        for window in windows(map(predictor.prepare, frames), footprint.context, footprint.chunk):
            for index, pixels in zip(window.targets, _assemble(predictor, window, pool), strict=True):
                source = window.frames[index]
                tags = rescaled(source.tags, source.size, predictor.output_size(source.size))
                yield predictor.finish(replace(source, pixels=pixels, tags=tags, notes={}, source=source, extras={}))
