"""The options of `unroll`."""
# ruff: noqa: RUF009 - `option` returns a field

from dataclasses import dataclass

from pixmend.contracts import RUN_AND_EVAL, Options, option
from pixmend.errors import PixmendError, suggest
from pixmend.media.frame import parse_size
from pixmend.tasks.unroll.motion.scan import SCANS, Scan


@dataclass(frozen=True)
class UnrollOptions(Options):
    readout: float | None = option(None, "Readout time ÷ frame interval, 0 to 1. Default: estimated.", RUN_AND_EVAL)
    scan: Scan | None = option(None, "The way the readout moves. Default: the sensor's.", RUN_AND_EVAL)
    lpips: str | None = option(None, "Score LPIPS too: alex, vgg, or a file of either's weights.", ("eval",))
    lmdb_size: str = option("640x480", "Width and height of the frames in an LMDB set.", ("eval",))

    def __post_init__(self) -> None:
        if self.readout is not None and not 0 <= self.readout <= 1:
            raise PixmendError(
                f"--readout should lie between 0 and 1, not {self.readout:g}. "
                "It is the readout time times the frame rate: 15 ms at 30 frames/s is 0.45."
            )
        if self.scan not in (None, *SCANS):
            raise PixmendError(f"There is no scan direction {self.scan}. {suggest(str(self.scan), SCANS)}")
        parse_size(self.lmdb_size, "--lmdb-size")
