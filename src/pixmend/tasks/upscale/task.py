"""The `upscale` task."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pixmend.contracts import Architecture, Demo, Network, Predictor, Protocol, Signature, Start, Task, Tensors
from pixmend.media.clip import Clip
from pixmend.tasks.upscale.options import UpscaleOptions
from pixmend.tasks.upscale.predictors.network import Upscaler, size_rules

if TYPE_CHECKING:
    from torch import nn

    from pixmend.contracts import Training
    from pixmend.tasks.upscale.config import UpscaleRecipe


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
        from pixmend.tasks.upscale.demo import write_demo

        return write_demo(folder)
