"""Rendered rooms: an endless, seeded supply of panoramas with their depth."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pixmend.data.checks import load_all
from pixmend.errors import PixmendError
from pixmend.files import atomic, list_files
from pixmend.media.depth import DEPTH, resize_depth
from pixmend.media.frame import Frame
from pixmend.media.photo import PHOTO
from pixmend.media.radiance import RADIANCE
from pixmend.media.samples import sample_photos
from pixmend.ops.resize import resize
from pixmend.ops.sphere import rotation
from pixmend.progress import progress
from pixmend.tasks.depth.rooms.casting import cast
from pixmend.tasks.depth.rooms.decor import Decor
from pixmend.tasks.depth.rooms.flats import draw_scene
from pixmend.tasks.depth.rooms.scene import Scene
from pixmend.tasks.depth.rooms.shading import shade, surface
from pixmend.tasks.depth.rooms.textures import texture_sheet

_ROOMS_PER_SHEET = 250
_MAX_HEIGHT = 2048
_ELBOW_ROOM = 0.3
"""Metres around the camera that are kept free."""


def render(scene: Scene, turn: np.ndarray, rng: Decor, sheet: np.ndarray, height: int) -> tuple[np.ndarray, np.ndarray]:
    """uint8 (H, 2H, 3) and float32 metres (H, 2H, 1), for a camera whose axes are the rows of `turn`."""
    eye = np.array(scene.eye)
    solids = scene.solids().seen_from(eye, turn)
    clear = solids.clearance() > _ELBOW_ROOM
    solids, materials = solids.only(clear), np.array([(*m.dark, *m.light, *m[2:]) for m in scene.materials])[clear]
    depth, index = cast(solids, height * 3 // 2)  # finer than the picture, to smooth its edges
    depth[np.isinf(depth)] = 0
    lamps = [lamp._replace(position=tuple(turn @ (lamp.position - eye))) for lamp in scene.lamps]
    picture = shade(rng, solids, lamps, surface(solids, materials, sheet, np.maximum(depth, 0.01), index), height)
    return picture, resize_depth(depth, (height, 2 * height))[..., None]


def _photo(path: Path) -> np.ndarray:
    content = RADIANCE if path.suffix.lower() in RADIANCE.suffixes else PHOTO
    pixels = content.preview(content.read(path).pixels)
    shrink = max(min(pixels.shape[:2]) / 512, 1)
    return resize(pixels, (round(pixels.shape[0] / shrink), round(pixels.shape[1] / shrink)), "area")


class Rooms:
    """`rooms[i]` is a picture and its depth, as `render` gives them: a pure function of `i` and these settings.

    `photos` hang on walls and show through windows, beside the package's own samples.
    """

    def __init__(self, seed: int = 0, height: int = 160, photos: Sequence[Path] = ()) -> None:
        if not 16 <= height <= _MAX_HEIGHT:
            raise PixmendError(f"--height should lie between 16 and {_MAX_HEIGHT}, not {height}.")
        if seed < 0:
            raise PixmendError(f"--seed should be 0 or more, not {seed}.")
        self.seed, self.height = seed, height
        self._photos = load_all([*sample_photos().values(), *photos], _photo)
        self._sheets: dict[int, np.ndarray] = {}

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        batch = index // _ROOMS_PER_SHEET
        if batch not in self._sheets:
            self._sheets = {batch: texture_sheet(np.random.default_rng([self.seed, batch]), self._photos)}
        rng = Decor(f"{self.seed}/{index}")
        wobble = np.radians(rng.choice([0.1, 0.3, 0.6, 2]))
        # Walls stay square to the picture, so that training can stretch the room along them before it turns it.
        turn = rotation(rng.randrange(4) * np.pi / 2, rng.gauss(0, wobble), rng.gauss(0, wobble))
        return render(draw_scene(rng), turn, rng, self._sheets[batch], self.height)


def write_rooms(folder: Path, count: int, seed: int = 0, height: int = 160, photos: Path | None = None) -> None:
    """Write `SEED-INDEX_rgb.jpg` and `_depth.png` pairs. Those that exist are kept, so a second call continues."""
    paths = list_files(photos, {*PHOTO.suffixes, *RADIANCE.suffixes}, recursive=True) if photos else []
    if photos and not paths:
        raise PixmendError(f"{photos} holds no pictures.")
    rooms = Rooms(seed, height, paths)
    with progress("Rendering", count) as advance:
        for index in range(count):
            targets = [folder / f"{seed}-{index:06d}_{role}" for role in ("rgb.jpg", "depth.png")]
            if not all(target.exists() for target in targets):
                for content, pixels, target in zip((PHOTO, DEPTH), rooms[index], targets, strict=True):
                    if not target.exists():
                        with atomic(target) as draft:
                            content.write(Frame(pixels), draft)
            advance()
