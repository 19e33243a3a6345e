"""The `inpaint` task."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pixmend.contracts import Architecture, Demo, Network, Predictor, Protocol, Signature, Start, Task, Tensors
from pixmend.media.clip import Clip
from pixmend.tasks.inpaint.options import InpaintOptions

if TYPE_CHECKING:
    from torch import nn

    from pixmend.contracts import Training
    from pixmend.tasks.inpaint.config import InpaintRecipe


class Inpaint(Task):
    name = "inpaint"
    options = InpaintOptions
    temporal = True

    def predictor(self, network: Network | None, options: InpaintOptions, clip: Clip) -> Predictor:
        if options.of_flow:
            from pixmend.tasks.inpaint.predictors.flow import FlowCompletion
            from pixmend.tasks.inpaint.scoring import example_holes

            return FlowCompletion(network, example_holes(options.mask))
        if network is None or network.architecture["name"] == "lafc":
            from pixmend.tasks.inpaint.predictors.fill import FlowFill

            return FlowFill(network, options, clip)
        from pixmend.tasks.inpaint.predictors.network import Pipeline

        return Pipeline(network, options, clip)

    def protocols(self) -> list[Protocol]:
        from pixmend.tasks.inpaint.scoring import FlowBenchmark, FrameBenchmark

        return [FrameBenchmark(), FlowBenchmark()]

    def build(self, architecture: Architecture, weights: Tensors) -> nn.Module:
        from pixmend.tasks.inpaint.networks import build

        return build(architecture)

    def recognise(self, tensors: Tensors) -> tuple[Architecture, Tensors] | None:
        from pixmend.tasks.inpaint.networks.published import recognise

        return recognise(tensors)

    def describe(self, module: nn.Module) -> Architecture:
        return {"name": "custom", "size": [240, 432], "signed_flow": False, "completer": None}

    def signatures(self, architecture: Architecture) -> list[Signature]:
        sizes = (200, 308), (52, 44)

        def shapes(length: int, height: int, width: int, **channels: int) -> dict[str, tuple[int, ...]]:
            return {name: (1, length, count, height, width) for name, count in channels.items()}

        def lafc(flows: int, method: str) -> Signature:
            return Signature(partial(shapes, flows, flows=2, holes=1), method, sizes)

        if architecture["name"] == "lafc":
            return [lafc(architecture["flows"], "forward")]
        counts = dict(zip(sizes, (2, 3), strict=True))  # they differ, which leaves the number of frames free
        fgt = Signature(lambda *size: shapes(counts[size], *size, frames=3, holes=1, flows=2), sizes=sizes)
        completer = architecture["completer"]
        return [fgt, lafc(completer["flows"], "completer")] if completer else [fgt]

    def recipe_type(self) -> type[InpaintRecipe]:
        from pixmend.tasks.inpaint.config import InpaintRecipe

        return InpaintRecipe

    def training(self, recipe: InpaintRecipe, start: Start | None) -> Training:
        from pixmend.tasks.inpaint.training import FgtTraining, LafcTraining

        return LafcTraining(recipe, start) if recipe.model.name == "lafc" else FgtTraining(self, recipe, start)

    def demo(self, folder: Path) -> Demo:
        from pixmend.tasks.inpaint.demo import write_demo

        return write_demo(folder)
