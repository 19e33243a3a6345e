"""Cutting a frame into regions."""

import itertools
import math

from pixmend.contracts import Footprint, Region
from pixmend.media.frame import Size
from pixmend.ops.resize import round_up


def _spans(length: int, out_length: int, footprint: Footprint, wrap: bool) -> list[tuple[range, range]]:
    """(input, output) spans along one axis. The output is divided first, so fractional scales never drift."""
    count = min(math.ceil(length / (footprint.tile or length)), out_length)
    edges = [round(length * i // count * out_length / length) for i in range(count + 1)]
    spans = []
    for first, last in itertools.pairwise(sorted(set(edges))):
        start = first * length // out_length - footprint.halo
        stop = -(-last * length // out_length) + footprint.halo
        if not wrap:  # at a true border the network's own padding must apply, as it does untiled
            start, stop = max(start, 0), min(stop, length)
        start -= start % footprint.multiple
        side = round_up(max(stop - start, footprint.minimum), footprint.multiple)
        spans.append((range(start, start + side), range(first, last)))
    return spans


def plan_regions(size: Size, out_size: Size, footprint: Footprint) -> list[Region]:
    """Regions whose output boxes cover the output exactly once."""
    regions = []
    for (rows, out_rows), (cols, out_cols) in itertools.product(
        _spans(size[0], out_size[0], footprint, wrap=False),
        _spans(size[1], out_size[1], footprint, footprint.wrap),
    ):
        if footprint.square:
            side = max(len(rows), len(cols))
            rows, cols = range(rows.start, rows.start + side), range(cols.start, cols.start + side)
        regions.append(Region(rows, cols, out_rows, out_cols, size, out_size, footprint.wrap))
    return regions
