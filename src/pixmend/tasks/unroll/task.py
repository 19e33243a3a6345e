"""The `unroll` task and its options."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pixmend.contracts import (
    Architecture,
    Demo,
    Network,
    Options,
    Predictor,
    Protocol,
    Start,
    Task,
    Tensors,
    option,
)
from pixmend.errors import PixmendError, suggest
from pixmend.media.clip import Clip
from pixmend.media.frame import Size
from pixmend.tasks.unroll.scan import SCANS, Scan, sensor_scan

if TYPE_CHECKING:
    from torch import nn

    from pixmend.contracts import Training
    from pixmend.tasks.unroll.config import UnrollRecipe

log = logging.getLogger(__name__)

_BOTH = ("run", "eval")


@dataclass(frozen=True)
class UnrollOptions(Options):
    readout: float | None = option(None, "Readout time ÷ frame interval, 0 to 1. Default: estimated.", _BOTH)
    scan: Scan | None = option(None, "The way the readout moves. Default: the sensor's.", _BOTH)  # noqa: RUF009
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
        self.lmdb_frame()

    def lmdb_frame(self) -> Size:
        if not (sides := re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", str(self.lmdb_size))):
            raise PixmendError(f"--lmdb-size should look like 640x480, not {self.lmdb_size}.")
        return int(sides[2]), int(sides[1])


class Unroll(Task):
    name = "unroll"
    options = UnrollOptions
    temporal = True

    def predictor(self, network: Network | None, options: UnrollOptions, clip: Clip) -> Predictor:
        from pixmend.tasks.unroll.readout import guess_readout

        scan, readout = options.scan or sensor_scan(clip.rotation), options.readout
        if network is None:
            from pixmend.tasks.unroll.solver import Solver, check_size

            check_size(clip)
            return Solver(clip, guess_readout(clip, scan) if readout is None else readout, scan)
        from pixmend.tasks.unroll.predictor import Restorer

        told = network.architecture.get("readout")
        if readout is None:
            readout = guess_readout(clip, scan) if told else 1
        elif told is False and readout != 1:
            log.warning(
                "This model has learnt one camera's readout ratio, so %g is taken as a share of that camera's.", readout
            )
        return Restorer(network, readout, scan, clip)

    def protocols(self) -> list[Protocol]:
        from pixmend.tasks.unroll.scoring import Benchmark

        return [Benchmark("all"), Benchmark("interior"), Benchmark("published")]

    def build(self, architecture: Architecture, weights: Tensors) -> nn.Module:
        from pixmend.tasks.unroll.networks import build

        return build(architecture)

    def recognise(self, tensors: Tensors) -> tuple[Architecture, Tensors] | None:
        from pixmend.tasks.unroll.networks import recognise

        return recognise(tensors)

    def recipe_type(self) -> type[UnrollRecipe]:
        from pixmend.tasks.unroll.config import UnrollRecipe

        return UnrollRecipe

    def training(self, recipe: UnrollRecipe, start: Start | None) -> Training:
        from pixmend.tasks.unroll.training import UnrollTraining

        return UnrollTraining(recipe, start)

    def demo(self, folder: Path) -> Demo:
        from pixmend.tasks.unroll.demo import write_demo

        return write_demo(folder)
