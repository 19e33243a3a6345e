"""`write_rooms`."""

from pathlib import Path

from pixmend.api.models import StrPath


def write_rooms(out: StrPath, count: int, *, seed: int = 0, height: int = 160, photos: StrPath | None = None) -> Path:
    """Render rooms to train and score `depth` on. Rooms that are already in `out` are kept.

    Args:
        out: The folder for `SEED-INDEX_rgb.jpg` and `SEED-INDEX_depth.png`.
        count: How many rooms of this `seed` it should hold. Different seeds share no room and no texture.
        height: Rows of each panorama.
        photos: A folder of pictures to hang on walls and show through windows.
    """
    from pixmend.tasks.depth import rooms

    rooms.write_rooms(Path(out), count, seed, height, None if photos is None else Path(photos))
    return Path(out)
