"""Floor plans: rectangles that tile a flat, and the openings between them."""

import math
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from pixmend.tasks.depth.rooms.decor import Decor
from pixmend.tasks.depth.rooms.scene import Place, Scene, Span


class Opening(NamedTuple):
    """A hole in a wall: a `gap` that joins two rectangles into one room, an `arch`, a `door` or a `window`."""

    kind: str
    x: Span
    z: Span


@dataclass(eq=False)
class Cell:
    """A rectangle, measured to the middle of its walls. Sides run anticlockwise from the south one."""

    x: Span
    y: Span
    openings: list[list[Opening]] = field(default_factory=lambda: [[], [], [], []])
    inner: set[int] = field(default_factory=set)
    """The sides that have a neighbour."""
    links: dict[Cell, str] = field(default_factory=dict)

    def length(self, side: int) -> float:
        low, high = (self.x, self.y)[side % 2]
        return high - low

    @property
    def area(self) -> float:
        return self.length(0) * self.length(1)

    def side(self, scene: Scene, side: int) -> Place:
        """Axes with x along that side and y into the room."""
        return Place(scene, self.x[side in (1, 2)], self.y[side > 1], 0, side * math.pi / 2)

    def cut(self, side: int, kind: str, span: Span, z: Span) -> None:
        """Open a side over a `span` of the plan's own x or y."""
        low, high = (self.x, self.y)[side % 2]
        along = (span[0] - low, span[1] - low) if side < 2 else (high - span[1], high - span[0])
        self.openings[side].append(Opening(kind, along, z))

    def is_solid(self, side: int, x: Span, below: float = math.inf) -> bool:
        """Whether that stretch of wall has no opening that starts `below` a height."""
        return not any(o.x[0] < x[1] and x[0] < o.x[1] and o.z[0] < below for o in self.openings[side])


def _divide(rng: Decor, cell: Cell, area: float) -> list[Cell]:
    axis = int(cell.length(1) * rng.scale(0.7, 1.4) > cell.length(0))
    low, high = (cell.x, cell.y)[axis]
    if high - low < 3.8 or cell.area < area * rng.scale(0.6, 1.7):
        return [cell]
    cuts = [low + (high - low) * rng.uniform(0.33, 0.67)]
    if high - low > 6.5 and rng.chance(0.35):  # a corridor
        half = rng.uniform(0.6, 0.95)
        cuts = [cuts[0] - half, cuts[0] + half]
    spans = zip([low, *cuts], [*cuts, high], strict=True)
    parts = [Cell(cell.x, span) if axis else Cell(span, cell.y) for span in spans]
    return [leaf for part in parts for leaf in _divide(rng, part, area)]


def _join(rng: Decor, first: Cell, second: Cell, wall: float, openness: float) -> None:
    """Open the wall between two cells, if they share one."""
    meetings = (
        (first.y[0], second.y[1]),
        (first.x[1], second.x[0]),
        (first.y[1], second.y[0]),
        (first.x[0], second.x[1]),
    )
    for side, (ours, theirs) in enumerate(meetings):
        spans = (first.y, second.y) if side % 2 else (first.x, second.x)
        low, high = max(span[0] for span in spans) + wall, min(span[1] for span in spans) - wall
        if ours != theirs or high <= low:
            continue
        first.inner.add(side)
        second.inner.add((side + 2) % 4)
        kind = rng.among(gap=openness, arch=0.6, door=2, wall=1.3)
        if kind == "wall" or high - low < 1:
            return
        span, z = (low, high), (0, rng.choice([math.inf, math.inf, rng.uniform(2.1, 2.5)]))
        if kind != "gap":
            wide = min(rng.uniform(0.72, 1) if kind == "door" else rng.uniform(1, 3), high - low - 0.16)
            start = low + 0.08 + (high - low - 0.16 - wide) * rng.choice([0, 1, rng.random()])
            sill = 0.95 * (kind == "arch" and rng.chance(0.12))
            span, z = (start, start + wide), (sill, rng.uniform(1.98, 2.15 if kind == "door" else 2.4))
        first.cut(side, kind, span, z)
        second.cut((side + 2) % 4, kind, span, z)
        first.links[second] = second.links[first] = kind


def _glaze(rng: Decor, cell: Cell, side: int, ceiling: float) -> None:
    count = rng.randint(1, max(int(cell.length(side) / 2.2), 1))
    bay = cell.length(side) / count
    wide = min(rng.scale(0.7, 3.4), bay - 0.5)
    z = rng.choice([0.06, rng.uniform(0.4, 1.1), 0.9]), max(ceiling - rng.uniform(0.15, 0.7), 2)
    shift = rng.uniform(-0.5, 0.5) * (bay - wide - 0.5)
    for middle in ((index + 0.5) * bay + shift for index in range(count)):
        cell.openings[side].append(Opening("window", (middle - wide / 2, middle + wide / 2), z))


def draw_plan(rng: Decor, size: float, wall: float, ceiling: float) -> list[Cell]:
    """A flat whose rooms are `size` times as long as a home's, with walls `wall` thick on each side."""
    whole = Cell((0, size * rng.uniform(5, 12)), (0, size * rng.uniform(4, 10)))
    cells = _divide(rng, whole, size**2 * rng.scale(13, 38))
    openness = rng.scale(0.3, 2.5)
    for first, second in combinations(cells, 2):
        _join(rng, first, second, wall, openness)
    for cell in cells:
        for side in sorted({0, 1, 2, 3} - cell.inner):
            if rng.chance(0.55):
                _glaze(rng, cell, side, ceiling)
    return cells
