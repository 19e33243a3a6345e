"""What is built into a room: walls, doors, windows, ceilings and lights."""

import math
from dataclasses import dataclass

from pixmend.tasks.depth.rooms.decor import Decor
from pixmend.tasks.depth.rooms.furniture import clutter
from pixmend.tasks.depth.rooms.plans import Cell, Opening
from pixmend.tasks.depth.rooms.scene import ARCHED, BALL, BOX, CYLINDER, DISC, SHADE, Material, Place, Scene, Span

ROOF = 8
"""Walls and ceilings reach this high, so that no light leaks between rooms of different heights."""
Band = tuple[Span, float, Material]
"""Skirting, panelling or a cornice: its heights, and how far it stands out."""


@dataclass(frozen=True)
class Style:
    wall: Material
    floor: Material
    ceiling: Material
    trim: Material
    door: Material
    height: float
    thickness: float
    bands: list[Band]


def draw_style(rng: Decor, height: float, thickness: float) -> Style:
    trim, ceiling = rng.paint(white=1) if rng.chance(0.55) else rng.board(), rng.ceiling()
    bands: list[Band] = [((0, rng.uniform(0.05, 0.16)), 0.02, trim)] * rng.chance(0.8)
    if rng.chance(0.13):
        bands.append(((0, rng.uniform(0.7, 1.5)), 0.012, rng.choice([rng.wall, rng.board])()))
    if rng.chance(0.35):
        bands.append(((height - rng.uniform(0.06, 0.2), height), rng.uniform(0.03, 0.1), rng.choice([trim, ceiling])))
    door = rng.front(trim if rng.chance(0.6) else rng.board())
    return Style(rng.wall(), rng.floor(), ceiling, trim, door, height, thickness, bands)


def _frame(at: Place, x: Span, y: Span, z: Span, wide: float, material: Material) -> None:
    for edge in ((x[0] - wide, x[0] + 0.01), (x[1] - 0.01, x[1] + wide)):
        at.add(edge, y, z, material)
    for edge in ((z[1] - 0.01, z[1] + wide), (z[0] - wide, z[0] + 0.01))[: 1 + (z[0] > 0)]:
        at.add((x[0] - wide, x[1] + wide), y, edge, material)


def _leaf(at: Place, rng: Decor, wide: float, high: float, style: Style) -> None:
    at.add((0, wide), (-0.02, 0.02), (0.01, high), style.door)
    at.add((wide - 0.17, wide - 0.05), (-0.06, 0.06), (1, 1.03), rng.metal())


def _curtain(at: Place, rng: Decor, x: Span, z: Span, cloth: Material) -> None:
    count = max(round((x[1] - x[0]) / rng.uniform(0.1, 0.17)), 1)
    at.add(x, (0.08, 0.1), z, cloth)
    for fold in range(count):
        at.post(x[0] + (x[1] - x[0]) * (fold + 0.5) / count, 0.1, rng.uniform(0.04, 0.07), z, cloth)


def _window(at: Place, rng: Decor, x: Span, z: Span, style: Style) -> None:
    """Depth ends at the glass."""
    wide, glass, bars = x[1] - x[0], -style.thickness, rng.choice([style.trim, rng.metal()])
    at.add((x[0] - 0.1, x[1] + 0.1), (glass - 0.05, glass + 0.001), (z[0] - 0.1, z[1] + 0.1), rng.outdoors())
    at.lamp(x[0] + wide / 2, 0.5, (z[0] + z[1]) / 2, 0.5 * math.sqrt(wide * (z[1] - z[0])), daylight=True)
    panes, bar = max(round(wide / rng.uniform(0.45, 1.2)), 1), rng.uniform(0.015, 0.04)
    for pane in range(panes + 1):
        at.post(x[0] + wide * pane / panes, glass + 0.02, bar, z, bars, BOX)
    for level in (*z, *(rng.uniform(*z) for _ in range(rng.randint(0, 2)))):
        at.add(x, (glass, glass + 0.05), (level - bar, level + bar), bars)
    if rng.chance(0.5):
        _frame(at, x, (-0.02, 0.025), z, rng.uniform(0.04, 0.1), style.trim)
    if z[0] > 0.75 and rng.chance(0.3):
        at.add(x, (0.03, 0.12), (0.15, 0.7), rng.textured("stripes", rng.colour(white=1), 0.4, 0.5))
    if rng.chance(0.25):  # a blind or net
        blind = rng.textured("stripes", rng.colour(white=3, beige=1), 0.4, 0.9)._replace(glow=rng.scale(0.1, 2.5))
        at.add(x, (-0.02, 0), (rng.choice([z[0], rng.uniform(*z)]), z[1]), blind)
    if rng.chance(0.5):
        cloth, drawn = rng.fabric(), wide * rng.scale(0.05, 0.5)
        drop = rng.choice([0.03, 0.03, max(z[0] - 0.15, 0.03)]), rng.choice([z[1] + 0.12, style.height])
        _curtain(at, rng, (x[0] - 0.25, x[0] + drawn), drop, cloth)
        _curtain(at, rng, (x[1] - drawn, x[1] + 0.25), drop, cloth)


def _fill(at: Place, rng: Decor, opening: Opening, style: Style) -> None:
    kind, x, z = opening
    if kind == "window":
        _window(at, rng, x, z, style)
    elif kind == "door" or (kind == "arch" and rng.chance(0.4)):
        _frame(at, x, (-style.thickness, 0.025), z, rng.uniform(0.05, 0.1), style.trim)
    if kind == "door" and rng.chance(0.4):
        _leaf(at.at(x[0], 0, yaw=rng.choice([0, rng.uniform(1.2, 1.9), 1.57])), rng, x[1] - x[0], z[1], style)


def _hang(at: Place, rng: Decor, wide: float, style: Style) -> None:
    """Something on a stretch of bare wall, from x = 0 to `wide`."""
    kind = rng.among(
        picture=7, mirror=1, screen=1, shelf=1, box=1.2, door=2.5 * (wide > 0.7), panel=1, pier=1, lamp=0.8
    )
    middle, half = rng.uniform(1.35, 1.8), min(wide * rng.uniform(0.3, 0.7), 0.6)
    x, z = (0, wide), (middle - half, middle + half)
    match kind:
        case "picture" | "mirror":
            shape, edge = rng.choice([BOX] * 6 + [DISC, ARCHED]), rng.uniform(0.015, 0.1)
            face = rng.picture() if kind == "picture" else rng.paint(grey=1)._replace(gloss=6)
            at.add((-edge, wide + edge), (0, 0.03), (z[0] - edge, z[1] + edge), rng.board(), shape)
            at.add(x, (0, 0.035), z, face, shape)
        case "screen":
            at.add(x, (0.02, 0.07), (1, 1 + wide * 0.57), rng.screen())
        case "shelf":
            at.add(x, (0, 0.22), (middle - 0.04, middle), rng.board())
            clutter(at.at(0, 0, middle), rng, wide, 0.22, 5)
        case "box":
            top = rng.uniform(1.9, style.height)
            at.add(x, (0, rng.uniform(0.15, 0.35)), (top - rng.uniform(0.25, 0.6), top), rng.front(rng.board()))
        case "door":
            _frame(at, (0, min(wide, 0.95)), (0, 0.04), (0, 2.03), 0.07, style.trim)
            _leaf(at.at(0, 0.005), rng, min(wide, 0.95), 2.03, style)
        case "panel":
            at.add(x, (0, 0.026), (0, style.height), rng.choice([rng.wall, rng.board])())
        case "pier":
            at.add(x, (0, rng.uniform(0.1, 0.5)), (0, ROOF), rng.choice([style.wall, style.wall, rng.wall()]))
        case _:
            at.post(0, 0.1, 0.08, (1.75, 1.95), rng.lit(), rng.choice([SHADE, BALL, BOX]))
            at.lamp(0, 0.25, 2, 0.1)


def build_wall(scene: Scene, rng: Decor, cell: Cell, side: int, style: Style) -> None:
    at, length = cell.side(scene, side).at(0, style.thickness), cell.length(side)
    material, y = rng.wall() if rng.chance(0.12) else style.wall, (-style.thickness - 0.001, 0)
    openings = sorted(cell.openings[side], key=lambda opening: opening.x)
    for opening in openings:
        at.add(opening.x, y, (0, opening.z[0]), material)
        at.add(opening.x, y, (min(opening.z[1], ROOF), ROOF), material)
        _fill(at, rng, opening, style)
    edges = [0, *(edge for opening in openings for edge in opening.x), length]
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        at.add((start - 0.001, stop + 0.001), y, (-0.1, ROOF), material)
        x = start + rng.uniform(0.2, 1.5)
        while x + (wide := rng.scale(0.3, 1.6)) < stop - 0.2:
            if rng.chance(0.6):
                _hang(at.at(x, 0), rng, wide, style)
            x += wide + rng.scale(0.2, 1.5)
        if stop - start > 0.5 and rng.chance(0.4):  # a switch or socket
            at.post(rng.uniform(start, stop), -0.03, 0.045, rng.choice([(0.3, 0.38), (1.15, 1.24)]), style.trim, BOX)
    for z, proud, band in style.bands:
        cuts = [edge for o in openings if o.z[0] < z[1] and z[0] < o.z[1] for edge in o.x]
        for start, stop in zip([0, *cuts[1::2]], [*cuts[::2], length], strict=True):
            if stop - start > style.thickness + 0.01:
                at.add((start, stop), (0, proud), z, band)


def _pendant(at: Place, rng: Decor, height: float) -> None:
    """`at` is on the ceiling."""
    kind, shade, metal = rng.among(flush=4, hanging=3, chandelier=2, fan=0.8), rng.lit(), rng.metal()
    drop = 0 if kind == "flush" else rng.uniform(0.1, min(height - 2, 1.2))
    at.lamp(0, 0, -drop - 0.45, 1)
    at.post(0, 0, 0.012, (-drop, 0), metal)
    if kind in ("flush", "hanging"):
        radius, high = rng.scale(0.1, 0.4), rng.uniform(0.03, 0.12) if kind == "flush" else rng.uniform(0.12, 0.35)
        at.post(0, 0, radius, (-drop - high, -drop), shade, rng.choice([CYLINDER, BOX, BALL, SHADE]))
        return
    arms, reach = rng.randint(3, 8), rng.uniform(0.25, 0.6)
    for arm in (at.at(0, 0, -drop, math.tau * index / arms) for index in range(arms)):
        half = 0.06 if kind == "fan" else 0.01
        arm.add((0, reach), (-half, half), (-0.02, 0), metal)
        if kind == "chandelier":
            arm.post(reach, 0, 0.06, (-0.03, 0.1), shade, BALL)


def _shape_ceiling(scene: Scene, rng: Decor, cell: Cell, style: Style) -> None:
    height, first = style.height, rng.randrange(4)
    kind = rng.among(flat=10, tray=3.5 * (height > 2.5), bulkhead=2.5, beams=1.3, slope=0.8, gable=2 * (height > 3))
    drop, wide = rng.uniform(0.1, min(height - 2.1, 0.45)), rng.uniform(0.25, 0.8)
    at, length, across = cell.side(scene, first), cell.length(first), cell.length(first + 1)
    if kind in ("tray", "bulkhead"):
        cove = style.ceiling._replace(glow=rng.uniform(0.5, 2)) if rng.chance(0.25) else None
        for side in range(4) if kind == "tray" else [first]:
            edge, x = cell.side(scene, side), (0.002, cell.length(side) - 0.002)
            edge.add(x, (0.002, wide), (height - drop, height), style.ceiling)
            if cove:
                edge.add(x, (0.002, wide + 0.08), (height - 0.03, height), cove)
    elif kind == "beams":
        beam, count = rng.choice([style.ceiling, rng.board()]), max(round(length / rng.scale(0.6, 3)), 2)
        for x in (length * index / count for index in range(1, count)):
            at.add((x - wide / 6, x + wide / 6), (0, across), (height - drop * 0.7, height), beam)
    elif kind in ("slope", "gable"):
        run = across / 2 if kind == "gable" else across * rng.uniform(0.25, 0.9)
        rise = rng.uniform(0.2, max(height - 2, 0.3))
        half, z = math.hypot(run, rise) / 2, height - rise / 2
        for side in (first, (first + 2) % 4)[: 1 + (kind == "gable")]:
            y = run / 2 - half, run / 2 + half
            cell.side(scene, side).add((0, length), y, (z, z + 0.04), style.ceiling, lean=math.atan2(rise, run))


def build_ceiling(scene: Scene, rng: Decor, cell: Cell, style: Style) -> None:
    x, y = ((low - 0.001, high + 0.001) for low, high in (cell.x, cell.y))
    Place(scene).add(x, y, (style.height, ROOF), style.ceiling)
    _shape_ceiling(scene, rng, cell, style)
    at, wide, deep = Place(scene, cell.x[0], cell.y[0], style.height), cell.length(0), cell.length(1)
    if rng.chance(0.65):
        _pendant(at.at(wide * rng.gauss(0.5, 0.06), deep * rng.gauss(0.5, 0.06)), rng, style.height)
    else:
        at.lamp(wide * rng.uniform(0.3, 0.7), deep * rng.uniform(0.3, 0.7), -0.7, 0.8)
    if rng.chance(0.4):  # downlights or office panels
        lit, step = rng.lit(), rng.uniform(1.2, 2.4)
        radius, shape = (rng.uniform(0.04, 0.08), CYLINDER) if rng.chance(0.8) else (0.3, BOX)
        cols, rows = max(round(wide / step), 1), max(round(deep / step), 1)
        for col, row in (divmod(index, rows) for index in range(cols * rows)):
            at.post(wide * (col + 0.5) / cols, deep * (row + 0.5) / rows, radius, (-0.015, 0), lit, shape)
    if rng.chance(0.3):  # a vent or hatch
        vent = rng.textured("stripes", rng.colour(white=2, grey=1), 0.6, 0.4)
        at.post(
            wide * rng.uniform(0.2, 0.8), deep * rng.uniform(0.2, 0.8), rng.uniform(0.08, 0.3), (-0.02, 0), vent, BOX
        )
