"""`pixmend rooms`."""

from pathlib import Path
from typing import Annotated

from typer import Option


def rooms(
    output: Annotated[Path, Option("--output", "-o", help="The folder to fill; rooms already there are kept.")],
    count: Annotated[int, Option(min=1, max=1_000_000, help="How many rooms.")] = 1000,
    seed: Annotated[int, Option(help="Different seeds share no room.")] = 0,
    height: Annotated[int, Option(help="Rows of each panorama.")] = 160,
    photos: Annotated[Path | None, Option(help="A folder of pictures for walls and windows.")] = None,
) -> None:
    """Render 360° rooms with their depth, to train and score on."""
    from pixmend.api.rooms import write_rooms

    write_rooms(output, count, seed=seed, height=height, photos=photos)
