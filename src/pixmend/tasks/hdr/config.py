"""The keys of `hdr` recipes."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from pixmend.config.recipe import Decay, Losses, Recipe, Section, Share

Quality = Annotated[int, Field(ge=1, le=100)]
Scale = Annotated[float, Field(ge=1, le=32)]
GainLoss = Literal["pu21", "diffuse", "glossy", "sun"]
LogLoss = Literal["ldr", "simse", "anchor", "l1", "logl1"]


class ModelConfig(Section):
    """Not read with `--init` or your own module."""

    name: Literal["gain", "sritmo"] = "gain"
    width: Annotated[int, Field(ge=4, le=512)] = 24
    """Channels of the first convolution."""
    hidden: Annotated[int, Field(ge=4, le=2048)] = 64
    """Width of the per-pixel layers."""
    height: Annotated[int, Field(ge=64, le=2048, multiple_of=64)] = 512
    """`gain` only: the height at which it studies a panorama."""
    dropout: Decay = 0
    """`gain` only."""
    blocks: Annotated[int, Field(ge=0, le=128)] = 16
    """`sritmo` only."""
    start: Literal["random", "bilinear"] = "random"
    """`sritmo` only: `bilinear` sets the first weights so that the LDR result is an interpolation."""


class Camera(Section):
    """How a scene becomes a photo."""

    tone: Literal["random", "published"] = "random"
    """`published` is SR-iTMO's one curve and calibration, which hardly clips; the other keys then do nothing."""
    clipped: Annotated[float, Field(gt=0, le=0.5)] = 0.05
    """The median share of a panorama's pixels that clip."""
    spread: Annotated[float, Field(ge=0, le=8)] = 1.2
    """The standard deviation of that share, in doublings."""
    curve_chance: Share = 0.3
    """Of a random contrast and shoulder in place of plain sRGB."""
    jpeg_chance: Share = 0.3
    jpeg: tuple[Quality, Quality] = (60, 98)


class DataConfig(Section):
    camera: Camera = Camera()
    scale: tuple[Scale, Scale] = (1, 4)
    """The range of factors by which inputs are shrunk."""
    scale_chance: Share = 1
    patch: Annotated[int, Field(ge=4, le=1024)] = 128
    """Side of an input square. `gain` takes whole panoramas."""
    points: PositiveInt = 16384
    """Pixels supervised in each sample."""
    sky_chance: Share = 0
    """`gain` only: of a made-up clear or overcast sky in place of the scene's own."""
    lamp_chance: Share = 0
    """`gain` only: of made-up lamps in the dark instead."""
    mix_chance: Share = 0.5
    """`gain` only: of joining parts of two scenes."""
    flat_chance: Share = 0.05
    """`gain` only: of a narrow view in place of a panorama."""


class HdrRecipe(Recipe):
    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    losses: Losses[Literal[GainLoss, LogLoss]] = Field(default={"pu21": 1, "diffuse": 1})
    protocol: Literal["clip", "curve", "x4", "given", "ldr"] = "clip"
    """How to validate."""
