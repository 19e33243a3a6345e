"""The options of `inpaint`."""
# ruff: noqa: RUF009 - `option` returns a field

import re
from dataclasses import dataclass
from pathlib import Path

from pixmend.contracts import RUN_AND_EVAL, Options, option
from pixmend.errors import PixmendError
from pixmend.media.frame import parse_size


@dataclass(frozen=True)
class InpaintOptions(Options):
    """In Python `mask` may also be arrays, and `box` four numbers or a list of such."""

    mask: Path | None = option(
        None,
        "What to remove, marked on black: a picture, a folder with one for each frame, or a video.",
        RUN_AND_EVAL,
    )
    box: list[str] | None = option(None, "A rectangle to remove, as LEFT,TOP,WIDTH,HEIGHT in pixels; may be repeated.")
    track: bool = option(False, "Follow what the mask or box marks in the first frame.")
    dilate: int | None = option(None, "Pixels by which the mask grows. Default: 4, more for large frames and --track.")
    extend: float = option(1.0, "Make the frame this many times larger, such as 1.2, and fill the new border.")
    save_mask: bool = option(False, "Also write the mask that was used, as NAME.mask.png or NAME.mask.mp4.")
    flow: str = option("dis", "dis, raft (downloads torchvision's weights), or a file of those weights.", RUN_AND_EVAL)
    propagate: bool = option(True, "Whether an FGT model first takes what other frames show.", RUN_AND_EVAL)
    frames: int = option(40, "How many frames of each clip to score; 0 is all.", ("eval",))
    size: str = option("432x240", "The WIDTHxHEIGHT to which larger clips are reduced for scoring.", ("eval",))
    of_flow: bool = option(False, "The clip holds flows to complete, as in the flow protocol.", ())

    def __post_init__(self) -> None:
        if self.dilate is not None and not 0 <= self.dilate <= 1000:
            raise PixmendError(f"--dilate should lie between 0 and 1000 pixels, not {self.dilate}.")
        if not 1 <= self.extend <= 4:
            raise PixmendError(f"--extend should lie between 1 and 4, not {self.extend:g}.")
        if self.frames < 0:
            raise PixmendError(f"--frames should be 0 or more, not {self.frames}.")
        if isinstance(self.mask, str | Path) and re.fullmatch(r"\d+(,\d+){3}", str(self.mask)):
            raise PixmendError(f"--mask takes a picture, a folder or a video. For a rectangle, use --box {self.mask}")
        self.boxes()
        parse_size(self.size, "--size")

    def extras(self) -> list[str]:
        return ["mask"] if self.save_mask else []

    def boxes(self) -> list[list[int]]:
        """Each box as left, top, width and height."""
        given = self.box or []
        lone = isinstance(given, str) or not all(isinstance(box, str | list | tuple) for box in given)
        boxes = []
        for box in [given] if lone else given:
            text = box if isinstance(box, str) else ",".join(map(str, box))
            numbers = re.fullmatch(r"(-?\d+),(-?\d+),([1-9]\d*),([1-9]\d*)", text.replace(" ", ""))
            if not numbers:
                raise PixmendError(
                    f"--box should be LEFT,TOP,WIDTH,HEIGHT in whole pixels, such as 20,10,200,80, not {text}."
                )
            boxes.append([int(number) for number in numbers.groups()])
        return boxes
