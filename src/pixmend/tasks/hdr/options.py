"""The options of an `hdr` job."""

from dataclasses import dataclass

from pixmend.contracts import RUN_AND_EVAL, Options, option
from pixmend.errors import PixmendError

_RANGES = {"scale": (1, 32), "exposure": (-30, 30), "highlights": (-30, 30), "boost": (0, 30), "balance": (-30, 30)}


@dataclass(frozen=True)
class HdrOptions(Options):
    scale: float = option(1, "How many times larger; fractions work.")
    exposure: float = option(0, "Stops by which to brighten everything.")
    highlights: float = option(0, "Stops by which to strengthen the light above white.")
    sun: float | None = option(None, "The share of all light, below 1, to give the brightest clipped source.")
    wrap: bool | None = option(None, "Whether the left edge continues the right. Default: for 2:1 or tagged photos.")
    preview: bool = option(False, "Also write NAME.preview.png: an exposure strip and three lit balls.")
    ldr: bool = option(False, "Also write NAME.ldr.png: the enlarged photo.")
    boost: float | None = option(None, "SR-iTMO's highlight boost. Default: 4 for published weights.", RUN_AND_EVAL)
    balance: float | None = option(None, "SR-iTMO's darkening. Default: 0.7 for published weights.", RUN_AND_EVAL)

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise PixmendError(f"--{name} should lie between {low} and {high}, not {value:g}.")
        if self.sun is not None and not 0 <= self.sun < 1:
            raise PixmendError(f"--sun is a share of the light from 0 to below 1, such as 0.7, not {self.sun:g}.")

    def extras(self) -> list[str]:
        return ["preview"] * self.preview + ["ldr"] * self.ldr
