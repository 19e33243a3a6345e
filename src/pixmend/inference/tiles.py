"""Cutting a frame into regions."""

import itertools
import math

from pixmend.contracts import Footprint, Region
from pixmend.media.frame import Size
from pixmend.ops.resize import round_up


def _spans(length: int, out_length: int, footprint: Footprint, wrap: bool) -> list[tuple[range, range]]:
    """(input, output) spans along one axis. The output is divided first, so fractional scales never drift.

    All input spans have one length, so that a back end plans once and a GPU can take them as a batch.
    """
    halo, multiple = footprint.halo, footprint.multiple
    count = min(math.ceil(length / (footprint.tile or length)), out_length)
    spare = 0 if wrap else min(halo, length // 4)  # an outer tile has one halo less, so it predicts that much more
    inner = (spare + (length - 2 * spare) * i // count for i in range(1, count))
    boxes = list(itertools.pairwise(sorted({0, out_length, *(round(edge * out_length / length) for edge in inner)})))
    starts, side = [], footprint.minimum
    for first, last in boxes:
        start, stop = first * length // out_length - halo, -(-last * length // out_length) + halo
        if not wrap:  # at a true border the network's own padding must apply, as it does untiled
            start, stop = max(start, 0), min(stop, length)
        starts.append(start - start % multiple)
        side = round_up(max(side, stop - starts[-1]), multiple)
    if not wrap:
        starts = [max(min(start, round_up(length, multiple) - side), 0) for start in starts]
    return [(range(start, start + side), range(*box)) for start, box in zip(starts, boxes, strict=True)]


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
