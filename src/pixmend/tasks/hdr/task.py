"""The `hdr` task."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pixmend.contracts import Architecture, Demo, Network, Predictor, Protocol, Signature, Start, Task, Tensors
from pixmend.errors import PixmendError
from pixmend.media.clip import Clip
from pixmend.media.radiance import RADIANCE
from pixmend.tasks.hdr.options import HdrOptions

if TYPE_CHECKING:
    from torch import nn

    from pixmend.contracts import Training
    from pixmend.tasks.hdr.config import HdrRecipe


class Hdr(Task):
    name = "hdr"
    options = HdrOptions
    output = RADIANCE

    def default_model(self, options: HdrOptions) -> str:
        return "gain"

    def predictor(self, network: Network | None, options: HdrOptions, clip: Clip) -> Predictor:
        from pixmend.tasks.hdr.predictors import GainPredictor, OwnPredictor, SritmoPredictor

        assert network is not None
        name = network.architecture["name"]
        if name != "sritmo" and (options.boost, options.balance) != (None, None):
            raise PixmendError("--boost and --balance are for SR-iTMO models. Use --highlights and --exposure.")
        return {"gain": GainPredictor, "sritmo": SritmoPredictor}.get(name, OwnPredictor)(network, options, clip)

    def protocols(self) -> list[Protocol]:
        from pixmend.tasks.hdr.scoring import PROTOCOLS

        return list(PROTOCOLS.values())

    def build(self, architecture: Architecture, weights: Tensors) -> nn.Module:
        from pixmend.tasks.hdr.networks import build

        return build(architecture)

    def recognise(self, tensors: Tensors) -> tuple[Architecture, Tensors] | None:
        from pixmend.tasks.hdr.networks.published import recognise

        return recognise(tensors)

    def signatures(self, architecture: Architecture) -> list[Signature]:
        from pixmend.tasks.hdr.networks import signatures

        return signatures(architecture)

    def recipe_type(self) -> type[HdrRecipe]:
        from pixmend.tasks.hdr.config import HdrRecipe

        return HdrRecipe

    def training(self, recipe: HdrRecipe, start: Start | None) -> Training:
        from pixmend.tasks.hdr.training import HdrTraining

        return HdrTraining(recipe, start)

    def demo(self, folder: Path) -> Demo:
        from pixmend.tasks.hdr.demo import write_demo

        return write_demo(folder)
