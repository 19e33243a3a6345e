"""The options of a `depth` job."""

import math
from dataclasses import dataclass

from pixmend.contracts import RUN_AND_EVAL, Options, option
from pixmend.errors import PixmendError

DEFAULT_MAX_DEPTH = 10.0


@dataclass(frozen=True)
class DepthOptions(Options):
    camera_height: float | None = option(
        None, "Metres from the floor to the lens, to set the scale. Without it the model guesses.", RUN_AND_EVAL
    )
    preview: bool = option(False, "Also write the depth in colour, as NAME.preview.png.")
    units_per_metre: float | None = option(
        None, "Of a PNG to write (default 1000), or of depth files to score that record no unit.", RUN_AND_EVAL
    )
    max_depth: float = option(DEFAULT_MAX_DEPTH, "Metres beyond which true depth counts as missing.", ("eval",))
    list_file: str | None = option(None, "The pairs to score, relative to the data folder.", ("eval",))

    def __post_init__(self) -> None:
        if self.camera_height is not None and not 0.01 <= self.camera_height <= 30:
            raise PixmendError(f"--camera-height is in metres, between 0.01 and 30, not {self.camera_height:g}.")
        if self.units_per_metre is not None and not 1e-6 <= self.units_per_metre <= 1e9:
            raise PixmendError(f"--units-per-metre should lie between 1e-6 and 1e9, not {self.units_per_metre:g}.")
        if not 1 <= self.max_depth < math.inf:
            raise PixmendError(f"--max-depth should be at least 1 m, not {self.max_depth:g}.")

    def extras(self) -> list[str]:
        return ["preview"] if self.preview else []
