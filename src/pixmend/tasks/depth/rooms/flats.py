"""A whole scene: a plan, built and furnished around a camera."""

import math
from dataclasses import replace

from pixmend.tasks.depth.rooms.decor import Decor
from pixmend.tasks.depth.rooms.fittings import ROOF, Style, build_ceiling, build_wall, draw_style
from pixmend.tasks.depth.rooms.furniture import PIECES, Piece, clutter
from pixmend.tasks.depth.rooms.plans import Cell, draw_plan
from pixmend.tasks.depth.rooms.scene import BOX, CYLINDER, Place, Scene, Span

_USES = {
    "bedroom": "bed wardrobe sideboard desk armchair",
    "living": "sofa sideboard table armchair sofa shelves dining table",
    "kitchen": "kitchen dining counter kitchen sideboard",
    "dining": "dining sideboard shelves armchair",
    "office": "desk shelves desk dining wardrobe desk",
    "bathroom": "counter basin basin wardrobe",
    "hall": "stairs sideboard wardrobe",
}
_SUNDRIES = ["plant", "lamp", "heap", "heap", "chair", "table", "sideboard", "shelves", "armchair"]


def _overlap(first: tuple[Span, Span], second: tuple[Span, Span]) -> bool:
    return all(a[0] < b[1] and b[0] < a[1] for a, b in zip(first, second, strict=True))


def _place(scene: Scene, rng: Decor, cell: Cell, wall: float, piece: Piece, taken: list[tuple[Span, Span]]) -> None:
    """Build a piece where it fits, if a few tries find such a spot."""
    for _ in range(8):
        side, wide, deep = rng.randrange(4), rng.uniform(*piece.wide), rng.uniform(*piece.deep)
        spare_x, spare_y = cell.length(side) - 2 * wall - wide, cell.length(side + 1) - 2 * wall - deep
        if spare_x < 0 or spare_y < 0.6:
            continue
        x, y, yaw = wall + spare_x * min(max(rng.uniform(-0.2, 1.2), 0), 1), wall + 0.03, 0
        if rng.chance(piece.loose):
            x, y = wall + spare_x * rng.uniform(0.15, 0.85), wall + spare_y * rng.uniform(0.2, 0.8)
            yaw = rng.uniform(-1, 1) * rng.chance(0.7 if wide < 1 else 0.1)
        elif not cell.is_solid(side, (x, x + wide), math.inf if piece.tall else 0.05):
            continue
        at = cell.side(scene, side).at(x + wide / 2, y + deep / 2, yaw=yaw).at(-wide / 2, -deep / 2)
        xs, ys, _ = zip(*(at.point(u, v) for u in (0, wide) for v in (0, deep)), strict=True)
        footprint = (min(xs), max(xs)), (min(ys), max(ys))
        if not any(_overlap(footprint, other) for other in taken):
            taken.append(footprint)
            piece.build(at, rng, wide, deep)
            return


def _furnish(scene: Scene, rng: Decor, cell: Cell, style: Style, fullness: float) -> None:
    x, y, _ = scene.eye
    taken = [((x - 0.3, x + 0.3), (y - 0.3, y + 0.3))]
    wide, deep, corner = cell.length(0), cell.length(1), cell.side(scene, 0)
    if min(wide, deep) < 2.2:
        use = rng.among(hall=2, bathroom=1, kitchen=0.6)
    else:
        small = cell.area < 20
        use = rng.among(bedroom=1 + 3 * small, living=4 - 2 * small, kitchen=1.5, dining=1, office=1, hall=0.6)
    names = _USES[use].split() * (1 + int(cell.area / 45)) + rng.choices(_SUNDRIES, k=int(cell.area / 4) + 1)
    for name in names:
        if rng.chance(fullness):
            _place(scene, rng, cell, style.thickness, PIECES[name], taken)
    middle = corner.at(wide * rng.uniform(0.35, 0.65), deep * rng.uniform(0.35, 0.65))
    if rng.chance(0.45 * fullness):
        x, y = min(wide * rng.uniform(0.12, 0.33), 1.8), min(deep * rng.uniform(0.12, 0.33), 1.8)
        middle.add((-x, x), (-y, y), (0, 0.015), rng.fabric()._replace(bevel=0.004), rng.choice([BOX] * 5 + [CYLINDER]))
    if rng.chance(0.3 * fullness):
        clutter(corner, rng, wide, deep, 8)
    if cell.area > 25 and rng.chance(0.2):
        middle.post(0, 0, rng.uniform(0.1, 0.3), (0, ROOF), style.wall, rng.choice([BOX, CYLINDER]))
    if min(wide, deep) > 3 and rng.chance(0.1):  # a corner cut off by a slanting wall
        reach = rng.uniform(0.5, 1.2)
        slant = cell.side(scene, rng.randrange(4)).at(0, 0, yaw=-math.pi / 4)
        slant.add((-reach, reach), (reach - 0.1, reach), (0, ROOF), style.wall)


def draw_scene(rng: Decor) -> Scene:
    grand = rng.chance(0.12)
    size = rng.uniform(1.2, 2) if grand else 1
    height = rng.uniform(2.9, 5) if grand else rng.triangular(2.3, 3.3, 2.55)
    wall = rng.uniform(0.05, 0.14)
    cells = draw_plan(rng, size, wall, height)
    [home] = rng.choices(cells, [cell.area**0.6 for cell in cells])
    x, y = (low + 0.55 + (high - low - 1.1) * rng.betavariate(1.4, 1.4) for low, high in (home.x, home.y))
    scene = Scene((x, y, rng.triangular(1, 1.8, 1.5)))

    common = draw_style(rng, height, wall)
    styles, steps, queue = {home: common}, {home: 0}, [home]
    fullness = rng.choices([0.05, 0.5, 0.8, 1], [1, 2, 4, 4])[0]
    for cell in queue:  # outwards from the camera; rooms that nothing leads to are never built
        style = styles[cell]
        x, y = ((low - 0.001, high + 0.001) for low, high in (cell.x, cell.y))
        Place(scene).add(x, y, (-0.2, 0), style.floor)
        for side in range(4):
            build_wall(scene, rng, cell, side, style)
        build_ceiling(scene, rng, cell, style)
        if steps[cell] < 2:
            _furnish(scene, rng, cell, style, fullness)
        for other, link in cell.links.items():
            if other not in styles:
                own = draw_style(rng, height, wall) if link != "gap" and rng.chance(0.45) else style
                styles[other] = replace(own, height=max(height - 0.3, 2.25)) if rng.chance(0.2) else own
                steps[other] = steps[cell] + (link != "gap")
                queue.append(other)
    return scene
