"""The `unroll` task."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pixmend.contracts import Architecture, Demo, Network, Predictor, Protocol, Signature, Start, Task, Tensors
from pixmend.media.clip import Clip
from pixmend.tasks.unroll.options import UnrollOptions

if TYPE_CHECKING:
    from torch import nn

    from pixmend.contracts import Training
    from pixmend.tasks.unroll.config import UnrollRecipe


class Unroll(Task):
    name = "unroll"
    options = UnrollOptions
    temporal = True

    def predictor(self, network: Network | None, options: UnrollOptions, clip: Clip) -> Predictor:
        if network is None:
            from pixmend.tasks.unroll.predictors.solver import Solver

            return Solver(options, clip)
        from pixmend.tasks.unroll.predictors.network import Restorer

        return Restorer(network, options, clip)

    def protocols(self) -> list[Protocol]:
        from pixmend.tasks.unroll.scoring import Benchmark

        return [Benchmark("all"), Benchmark("interior"), Benchmark("published")]

    def build(self, architecture: Architecture, weights: Tensors) -> nn.Module:
        from pixmend.tasks.unroll.networks import build

        return build(architecture)

    def recognise(self, tensors: Tensors) -> tuple[Architecture, Tensors] | None:
        from pixmend.tasks.unroll.networks.published import recognise

        return recognise(tensors)

    def signatures(self, architecture: Architecture) -> list[Signature]:
        return [Signature(lambda height, width: {"frames": (1, 3, 4, height, width)}, sizes=((40, 56), (68, 44)))]

    def recipe_type(self) -> type[UnrollRecipe]:
        from pixmend.tasks.unroll.config import UnrollRecipe

        return UnrollRecipe

    def training(self, recipe: UnrollRecipe, start: Start | None) -> Training:
        from pixmend.tasks.unroll.training import UnrollTraining

        return UnrollTraining(recipe, start)

    def demo(self, folder: Path) -> Demo:
        from pixmend.tasks.unroll.demo import write_demo

        return write_demo(folder)
