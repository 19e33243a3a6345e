"""The `upscale` task and its options."""

from __future__ import annotations

import shutil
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
    Signature,
    Start,
    Task,
    Tensors,
    option,
)
from pixmend.errors import PixmendError
from pixmend.media.clip import Clip
from pixmend.media.samples import sample_photos
from pixmend.tasks.upscale.predictor import Upscaler, size_rules

if TYPE_CHECKING:
    from torch import nn

    from pixmend.contracts import Training
    from pixmend.tasks.upscale.config import UpscaleRecipe


@dataclass(frozen=True)
class UpscaleOptions(Options):
    scale: float | None = option(None, "How many times larger. Default: 4, or the model's own.", ("run", "eval"))
    int8: bool | None = option(
        None, "Faster 8-bit arithmetic on the CPU. Default: only for built-in models on 8-bit input.", ("run", "eval")
    )

    def __post_init__(self) -> None:
        if self.scale is not None and not 1 <= self.scale <= 64:
            raise PixmendError(f"--scale should lie between 1 and 64, not {self.scale:g}.")


class Upscale(Task):
    name = "upscale"
    options = UpscaleOptions

    def default_model(self, options: UpscaleOptions) -> str:
        return next((f"x{scale}" for scale in (2, 3) if options.scale and options.scale <= scale), "x4")

    def predictor(self, network: Network | None, options: UpscaleOptions, clip: Clip) -> Predictor:
        assert network is not None
        return Upscaler(network, options.scale, options.int8, clip)

    def protocols(self) -> list[Protocol]:
        from pixmend.tasks.upscale.scoring import Benchmark

        return [Benchmark("luma"), Benchmark("rgb")]

    def build(self, architecture: Architecture, weights: Tensors) -> nn.Module:
        from pixmend.tasks.upscale.networks import build

        return build(architecture, weights)

    def recognise(self, tensors: Tensors) -> tuple[Architecture, Tensors] | None:
        from pixmend.tasks.upscale.networks import recognise

        return recognise(tensors)

    def describe(self, module: nn.Module) -> Architecture:
        from pixmend.tasks.upscale.networks.probe import describe

        return describe(module)

    def signatures(self, architecture: Architecture) -> list[Signature]:
        rules = size_rules(architecture)
        sizes = (
            rules.padded((rules.minimum + 42, rules.minimum + 70)),
            rules.padded((rules.minimum + 139, rules.minimum + 106)),
        )
        return [Signature(lambda height, width: {"image": (1, architecture["colors"], height, width)}, sizes=sizes)]

    def recipe_type(self) -> type[UpscaleRecipe]:
        from pixmend.tasks.upscale.config import UpscaleRecipe

        return UpscaleRecipe

    def training(self, recipe: UpscaleRecipe, start: Start | None) -> Training:
        from pixmend.tasks.upscale.training import UpscaleTraining

        return UpscaleTraining(recipe, start)

    def demo(self, folder: Path) -> Demo:
        from pixmend.media.frame import Frame
        from pixmend.media.photo import PHOTO
        from pixmend.tasks.upscale.degrade import shrink

        photos = sample_photos()
        for name, path in photos.items():
            part = folder / ("val" if name == "astronaut" else "train")
            part.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, part / path.name)
        sample = folder / "small.png"
        PHOTO.write(Frame(shrink(PHOTO.read(photos["astronaut"]).pixels, 4)), sample)
        overrides = {"steps": 600, "validate_every": 200}
        return Demo("upscale/quick", folder / "train", folder / "val", sample, "upscaled.png", overrides)
