"""`pixmend rooms`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import pixmend


def rooms(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder to fill; rooms already there are kept.")
    ],
    count: Annotated[int, Option(metavar="N", min=1, max=1_000_000, help="How many rooms.")] = 1000,
    seed: Annotated[int, Option(metavar="N", help="Different seeds share no room.")] = 0,
    height: Annotated[int, Option(metavar="N", help="Rows of each panorama.")] = 160,
    photos: Annotated[Path | None, Option(metavar="DIR", help="A folder of pictures for walls and windows.")] = None,
) -> None:
    """Render 360° rooms with their depth, to train and score on."""
    pixmend.write_rooms(output, count, seed=seed, height=height, photos=photos)
