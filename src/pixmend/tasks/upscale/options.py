"""The options of an `upscale` job."""

from dataclasses import dataclass

from pixmend.contracts import RUN_AND_EVAL, Options, option
from pixmend.errors import PixmendError


@dataclass(frozen=True)
class UpscaleOptions(Options):
    scale: float | None = option(None, "How many times larger. Default: 4, or the model's own.", RUN_AND_EVAL)
    int8: bool | None = option(
        None, "Faster 8-bit arithmetic on the CPU. Default: only for built-in models on 8-bit input.", RUN_AND_EVAL
    )

    def __post_init__(self) -> None:
        if self.scale is not None and not 1 <= self.scale <= 64:
            raise PixmendError(f"--scale should lie between 1 and 64, not {self.scale:g}.")
