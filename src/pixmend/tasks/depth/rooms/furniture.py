"""Furniture. Each piece fills x from 0 to `wide` and y from 0 to `deep`, with its back at y = 0."""

import math
from collections.abc import Callable
from typing import NamedTuple

from pixmend.tasks.depth.rooms.decor import Decor
from pixmend.tasks.depth.rooms.scene import (
    BALL,
    BOX,
    CUSHION,
    CYLINDER,
    POT,
    ROUNDED,
    SHADE,
    Material,
    Place,
    Span,
)


def _legs(at: Place, wide: float, deep: float, high: float, thick: float, material: Material, inset: float = 0) -> None:
    for x in (inset + thick, wide - inset - thick):
        for y in (inset + thick, deep - inset - thick):
            at.post(x, y, thick, (0, high), material, BOX)


def _fronts(at: Place, rng: Decor, wide: float, deep: float, z: Span, board: Material) -> None:
    """A carcass with a row of doors."""
    at.add((0, wide), (0, deep - 0.02), z, board)
    count, front, handle = max(round(wide / rng.uniform(0.4, 0.8)), 1), rng.front(board), rng.metal()
    grip = min(max(1.05, z[0] + 0.1), z[1] - 0.12)
    for left in (wide * door / count for door in range(count)):
        at.add((left + 0.005, left + wide / count - 0.005), (deep - 0.02, deep), (z[0] + 0.03, z[1] - 0.01), front)
        at.post(left + 0.06, deep + 0.015, 0.012, (grip - 0.07, grip + 0.07), handle, BOX)


def _foliage(at: Place, rng: Decor, radius: float, high: float) -> None:
    leaf = rng.textured("plaster", rng.colour(leaf=8, vivid=1), 0.9, 0.4)
    for _ in range(rng.randint(6, 16)):
        size, y, z = radius * rng.uniform(0.25, 0.6), radius * rng.uniform(0.1, 0.7), high * rng.uniform(0.15, 0.9)
        branch = at.at(0, 0, yaw=rng.uniform(0, math.tau))
        branch.add((-size / 2, size / 2), (y - size, y + size), (z, z + size / 2), leaf, BALL, rng.uniform(-0.4, 1.4))
    at.post(0, 0, 0.012, (0, high * 0.8), leaf)


def clutter(at: Place, rng: Decor, wide: float, deep: float, most: int, tallest: float = 0.4) -> None:
    """Small things, standing on z = 0."""
    for _ in range(rng.randint(0, most)):
        spot = at.at(wide * rng.uniform(0.1, 0.9), deep * rng.uniform(0.25, 0.75), yaw=rng.gauss(0, 0.5))
        x, y, high = rng.scale(0.03, 0.17), rng.scale(0.03, 0.13), rng.scale(0.03, tallest)
        spot.add((-x, x), (-y, y), (0, high), rng.anything(), rng.choice([BOX, BOX, CYLINDER, POT, BALL, CUSHION]))
        if tallest >= 0.4 and rng.chance(0.08):
            _foliage(spot.at(0, 0, high), rng, 0.2, 0.35)


def _lamp(at: Place, rng: Decor, high: float) -> None:
    metal, shade, radius = rng.metal(), rng.lit(), rng.uniform(0.1, 0.22)
    at.post(0, 0, radius * 0.7, (0, 0.03), metal)
    at.post(0, 0, rng.scale(0.01, 0.04), (0, high - 0.1), metal)
    at.post(0, 0, radius, (high - radius * 1.4, high), shade, rng.choice([SHADE, SHADE, CYLINDER, BALL]))
    if shade.glow:
        at.lamp(0, 0, high + 0.1, 0.15)


def floor_lamp(at: Place, rng: Decor, wide: float, deep: float) -> None:
    _lamp(at.at(wide / 2, deep / 2), rng, rng.uniform(1.3, 1.85))


def plant(at: Place, rng: Decor, wide: float, deep: float) -> None:
    high = rng.uniform(0.25, 0.55)
    at.post(wide / 2, deep / 2, wide * 0.3, (0, high), rng.board(), rng.choice([POT, CYLINDER, BOX]))
    _foliage(at.at(wide / 2, deep / 2, high), rng, wide * 0.8, rng.uniform(0.5, 1.4))


def bed(at: Place, rng: Decor, wide: float, deep: float) -> None:
    frame, cover, sheet, high = (
        rng.choice([rng.board, rng.fabric])(),
        rng.fabric(),
        rng.fabric(),
        rng.uniform(0.42, 0.7),
    )
    at.add((0, wide), (0, 0.09), (0, rng.uniform(0.85, 1.4)), frame)
    at.add((0.03, wide - 0.03), (0, deep - 0.02), (rng.choice([0, 0.12]), high - 0.2), frame)
    at.add((0.04, wide - 0.04), (0.09, deep - 0.04), (high - 0.2, high), sheet)
    hem = rng.uniform(0.05, high - 0.15)
    at.add((0, wide), (rng.uniform(0.5, 0.9), deep), (hem, high + 0.04), cover)
    if rng.chance(0.5):
        at.add((-0.02, wide + 0.02), (deep - 0.7, deep - 0.15), (hem + 0.05, high + 0.06), rng.fabric())
    count = 1 + (wide > 1.3)
    for row in range(rng.randint(1, 2)):
        pillow, lean, y = rng.choice([sheet, cover, rng.fabric()]), rng.uniform(0.3, 1.3), 0.2 + 0.2 * row
        for x in (wide * (index + 0.5) / count for index in range(count)):
            at.add((x - 0.33, x + 0.33), (y, y + 0.17), (high - 0.07, high + 0.38), pillow, CUSHION, lean)
    for x in (-0.5, wide + 0.05):
        if rng.chance(0.7):
            _fronts(at.at(x, 0), rng, 0.45, 0.4, (0.05, 0.52), frame._replace(bevel=0.004))
            if rng.chance(0.6):
                _lamp(at.at(x + 0.22, 0.2, 0.52), rng, rng.uniform(0.35, 0.65))


def sofa(at: Place, rng: Decor, wide: float, deep: float) -> None:
    cloth, seat, back = rng.fabric(), rng.uniform(0.4, 0.5), rng.uniform(0.7, 1)
    foot, arm, elbow = rng.choice([0.02, 0.1, 0.18]), rng.uniform(0.08, 0.25), rng.uniform(0.52, 0.72)
    shape = rng.choice([BOX, CUSHION])
    _legs(at, wide, deep, foot, 0.025, rng.metal(), 0.04)
    at.add((0, wide), (0, deep - 0.03), (foot, seat - 0.13), cloth)
    at.add((0, wide), (0, 0.18), (foot, back - 0.08), cloth)
    for x in (0, wide - arm):
        at.add((x, x + arm), (0, deep), (foot, elbow), cloth, shape)
    count = max(round(wide / 0.85), 1)
    step, chaise = (wide - 2 * arm) / count, count > 2 and rng.chance(0.4)
    for index in range(count):
        x = arm + index * step, arm + (index + 1) * step
        long = chaise and index == 0
        at.add(x, (0.15, deep + 0.6 * long), (foot if long else seat - 0.17, seat), cloth, shape)
        at.add(x, (0.13, 0.33), (seat - 0.03, back), cloth, shape, 0.2)
        if rng.chance(0.6):
            spot = at.at(rng.uniform(x[0] + 0.15, x[1] - 0.15), 0.4, seat, rng.gauss(0, 0.3))
            spot.add((-0.22, 0.22), (-0.07, 0.07), (0, 0.4), rng.fabric(), CUSHION, 0.4)


def chair(at: Place, rng: Decor, wide: float, deep: float) -> None:
    frame = rng.choice([rng.board, rng.metal])()
    cover, high, shape = rng.choice([frame, rng.fabric()]), rng.uniform(0.78, 1.1), rng.choice([BOX, ROUNDED, CUSHION])
    _legs(at, wide, deep, 0.42, rng.uniform(0.012, 0.025), frame, 0.02)
    at.add((0, wide), (0, deep), (rng.uniform(0.36, 0.43), 0.47), cover, shape)
    at.add((0, wide), (-0.03, 0.03), (rng.choice([0.45, high - 0.3, high - 0.12]), high), cover, shape, 0.12)
    bars = rng.choice([2, 2, 4])
    for bar in range(bars):
        at.post(0.03 + (wide - 0.06) * bar / (bars - 1), 0.01, 0.016, (0.42, high - 0.05), frame, BOX)


def table(at: Place, rng: Decor, wide: float, deep: float, high: float | None = None) -> None:
    high = high or rng.uniform(0.3, 0.55)
    top, shape = rng.board(), rng.choice([BOX, BOX, BOX, CYLINDER, ROUNDED])
    frame = rng.choice([top, rng.metal()])
    at.add((0, wide), (0, deep), (high - rng.scale(0.025, 0.2), high), top, shape)
    if shape == BOX or rng.chance(0.5):
        _legs(at, wide, deep, high - 0.02, rng.uniform(0.015, 0.04), frame, 0.03 if shape == BOX else 0.17 * deep)
    else:
        at.post(wide / 2, deep / 2, rng.uniform(0.05, 0.3) * deep, (0, high - 0.02), frame, SHADE)
    clutter(at.at(0, 0, high), rng, wide, deep, 5)


def _seat(at: Place, rng: Decor, seed: float) -> None:
    """One of a set of chairs, which share a `seed`."""
    chair(at.at(0, rng.uniform(-0.1, 0.15), yaw=rng.gauss(0, 0.15)).at(-0.22, 0), Decor(seed), 0.45, 0.45)


def dining(at: Place, rng: Decor, wide: float, deep: float) -> None:
    table(at.at(0, 0.3), rng, wide, deep - 0.6, rng.uniform(0.72, 0.78))
    count, seed = max(int(wide / 0.6), 1), rng.random()
    for x in (wide * (index + 0.5) / count for index in range(count)):
        _seat(at.at(x, 0), rng, seed)
        _seat(at.at(x, deep, yaw=math.pi), rng, seed)


def _screen(at: Place, rng: Decor, wide: float) -> None:
    at.add((-wide / 2, wide / 2), (0, 0.04), (0.1, 0.1 + wide * 0.57), rng.screen())
    at.add((-0.1, 0.1), (-0.03, 0.02), (0, 0.12), rng.metal())


def desk(at: Place, rng: Decor, wide: float, deep: float) -> None:
    table(at, rng, wide, deep, 0.75)
    if rng.chance(0.5):
        _fronts(at, rng, 0.42, deep - 0.03, (0, 0.7), rng.board())
    if rng.chance(0.6):
        _screen(at.at(wide / 2, 0.15, 0.75), rng, rng.uniform(0.4, 0.65))
    _seat(at.at(wide * 0.6, deep + 0.35, yaw=math.pi), rng, rng.random())


def sideboard(at: Place, rng: Decor, wide: float, deep: float) -> None:
    board, foot, high = rng.board(), rng.choice([0, 0, 0.15]), rng.uniform(0.4, 1.2)
    _legs(at, wide, deep, foot, 0.02, board, 0.03)
    _fronts(at, rng, wide, deep, (foot, high), board)
    clutter(at.at(0, 0, high), rng, wide, deep, 6)
    if high < 0.85 and rng.chance(0.6):
        _screen(at.at(wide / 2, 0.08, high + rng.choice([0, 0.3])), rng, min(wide, rng.uniform(0.9, 1.6)))


def wardrobe(at: Place, rng: Decor, wide: float, deep: float) -> None:
    _fronts(at, rng, wide, deep, (0, rng.uniform(1.7, 2.7)), rng.board())


def shelves(at: Place, rng: Decor, wide: float, deep: float) -> None:
    board, step, count = rng.board(), rng.uniform(0.3, 0.42), rng.randint(2, 6)
    if rng.chance(0.7):
        at.add((0, wide), (0, 0.02), (0, step * count), board._replace(light=board.dark))
    bays = max(round(wide / 0.7), 1)
    for bay in range(bays + 1):
        at.add(((wide - 0.03) * bay / bays, (wide - 0.03) * bay / bays + 0.03), (0, deep), (0, step * count), board)
    for z in (level * step + 0.03 for level in range(count + 1)):
        at.add((0, wide), (0, deep), (z - 0.03, z), board)
        if z < step * count and rng.chance(0.55):
            books = rng.textured("books", (0.7, 0.7, 0.7), 1, 1.1)
            at.add((wide * rng.uniform(0, 0.4), wide * rng.uniform(0.5, 1)), (0, deep - 0.05), (z, z + 0.23), books)
        clutter(at.at(0, 0, z), rng, wide, deep, 3, 0.26)


def counter(at: Place, rng: Decor, wide: float, deep: float, board: Material | None = None) -> None:
    top = rng.textured(
        rng.among(marble=2, plaster=1, grain=1), rng.colour(white=2, black=1, beige=1, grey=1), 0.5, 1, 1
    )
    at.add((0, wide), (0, deep - 0.08), (0, 0.1), rng.metal())
    _fronts(at, rng, wide, deep - 0.03, (0.1, 0.87), board or rng.board())
    at.add((0, wide), (0, deep), (0.87, 0.91), top)
    for _ in range(rng.randint(0, 2)):  # a hob or a sink, with an oven below
        x, metal = rng.uniform(0, wide - 0.6), rng.metal()
        at.add((x, x + 0.58), (0.08, deep - 0.08), (0.9, 0.92), metal)
        at.add((x, x + 0.58), (0.1, deep), (rng.choice([0.15, 0.75]), 0.85), metal)
    clutter(at.at(0, 0, 0.91), rng, wide, deep, 8)


def kitchen(at: Place, rng: Decor, wide: float, deep: float) -> None:
    board, low, high = rng.board(), rng.uniform(1.35, 1.6), rng.uniform(2.05, 2.5)
    if wide > 2 and rng.chance(0.6):
        wide -= 0.75
        _fronts(at.at(wide, 0), rng, 0.75, deep + 0.05, (0, rng.choice([1.8, high])), rng.choice([board, rng.metal()]))
    counter(at, rng, wide, deep, board)
    at.add((0, wide), (0, 0.012), (0.9, low), rng.textured("tiles", rng.colour(white=3, beige=1, vivid=1), 0.5, 0.6, 1))
    _fronts(at, rng, wide * rng.choice([1, 1, 0.6]), 0.35, (low, high), board)


def basin(at: Place, rng: Decor, wide: float, deep: float) -> None:
    """A bath, a washbasin or a toilet, by its size."""
    china, high = rng.paint(white=1)._replace(gloss=1, bevel=0.05), rng.uniform(0.42, 0.85 if wide < 1.2 else 0.6)
    at.add((0, wide), (0, deep), (0, high), china, rng.choice([POT, ROUNDED, BOX]))
    at.add((0.07, wide - 0.07), (0.1, deep - 0.07), (high - 0.1, high + 0.004), rng.paint(white=1, grey=1), ROUNDED)
    at.add((0.03, wide - 0.03), (0, 0.16), (0, high + 0.3 * (wide < 0.6)), china)


def stairs(at: Place, rng: Decor, wide: float, deep: float) -> None:
    tread, riser, rail = rng.board(), rng.board(), rng.metal()
    for step in range(int(wide / 0.27)):
        x, z = step * 0.27, (step + 1) * 0.18
        at.add((x, x + 0.27), (0, deep), (0, z - 0.04), riser)
        at.add((x - 0.02, x + 0.27), (0, deep + 0.02), (z - 0.04, z), tread)
        at.post(x + 0.13, deep - 0.04, 0.015, (z, z + 0.9), rail, BOX)
    banister = at.at(wide / 2, deep - 0.04, wide / 3 + 0.95, -math.pi / 2)
    banister.add((-0.03, 0.03), (-0.6 * wide, 0.6 * wide), (-0.03, 0.03), rail, lean=math.atan(2 / 3))


def heap(at: Place, rng: Decor, wide: float, deep: float) -> None:
    """Boxes, bags, stools, statues, people: anything that stands on the floor."""
    z = 0
    for _ in range(rng.randint(1, 3)):
        x, y, high = wide * rng.uniform(0.2, 0.5), deep * rng.uniform(0.2, 0.5), rng.uniform(0.2, 0.65)
        spot = at.at(wide / 2, deep / 2, z, rng.gauss(0, 0.4))
        spot.add((-x, x), (-y, y), (0, high), rng.anything(), rng.choice([BOX, CUSHION, CYLINDER, POT, SHADE, BALL]))
        z += high * 0.9


class Piece(NamedTuple):
    build: Callable[[Place, Decor, float, float], None]
    wide: Span
    deep: Span
    loose: float
    """The chance that it stands away from the walls."""
    tall: bool = False
    """Whether it would cover a window."""


PIECES = {
    "bed": Piece(bed, (1, 2), (1.95, 2.2), 0),
    "sofa": Piece(sofa, (1.5, 3), (0.8, 1), 0.3),
    "armchair": Piece(sofa, (0.7, 1), (0.7, 0.9), 0.6),
    "chair": Piece(chair, (0.42, 0.55), (0.42, 0.52), 0.5),
    "table": Piece(table, (0.45, 1.3), (0.45, 0.8), 0.8),
    "dining": Piece(dining, (0.9, 2.4), (1.4, 1.7), 1),
    "desk": Piece(desk, (1, 1.9), (0.55, 0.8), 0.2),
    "sideboard": Piece(sideboard, (0.6, 2.4), (0.35, 0.55), 0.03),
    "wardrobe": Piece(wardrobe, (0.7, 3), (0.4, 0.65), 0, tall=True),
    "shelves": Piece(shelves, (0.6, 2.2), (0.26, 0.4), 0.05, tall=True),
    "counter": Piece(counter, (0.9, 2.6), (0.55, 0.95), 0.5),
    "kitchen": Piece(kitchen, (1.5, 4.2), (0.6, 0.66), 0, tall=True),
    "basin": Piece(basin, (0.4, 1.7), (0.5, 0.75), 0),
    "stairs": Piece(stairs, (2, 3.8), (0.8, 1.1), 0, tall=True),
    "plant": Piece(plant, (0.35, 0.7), (0.4, 0.6), 0.15),
    "lamp": Piece(floor_lamp, (0.35, 0.45), (0.4, 0.5), 0.1),
    "heap": Piece(heap, (0.3, 0.9), (0.3, 0.8), 0.35),
}
