"""The keys of `upscale` recipes."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from pixmend.config.recipe import Losses, Recipe, Section, Share
from pixmend.losses.pixel import PixelLoss

Quality = Annotated[int, Field(ge=1, le=100)]


class ModelConfig(Section):
    """With `--init` or your own module, only `scale` is read."""

    name: Literal["spanf", "spanf-residual", "srconvnet"] = "spanf-residual"
    scale: Annotated[int, Field(ge=1, le=16)] | None = None
    """By default 4, or the scale of a starting network that cannot change it."""
    colors: Literal[1, 3] = 3
    """1 trains on luma alone."""
    width: Annotated[int, Field(ge=8, le=1024)] = 32
    blocks: Annotated[int, Field(ge=1, le=128)] = 5
    heads: PositiveInt = 8
    """SRConvNet only."""
    kernels: PositiveInt = 16
    """SRConvNet only."""

    @model_validator(mode="after")
    def _whole_heads(self) -> Self:
        if self.name == "srconvnet" and self.width % self.heads:
            raise ValueError(f"width {self.width} should be a multiple of heads, {self.heads}.")
        return self


class Damage(Section):
    """Random photo damage. Each range is drawn from uniformly, and each chance is for one damaged sample."""

    share: Share = 0
    """How many inputs are damaged; the rest are clean bicubic."""
    blur_chance: Share = 0.5
    blur: tuple[NonNegativeFloat, NonNegativeFloat] = (0.1, 0.6)
    """Gaussian σ, in input pixels."""
    resample_chance: Share = 0.5
    """Of shrinking by area, bilinear, bicubic or Lanczos filters in place of MATLAB's."""
    noise_chance: Share = 0.5
    noise: tuple[NonNegativeFloat, NonNegativeFloat] = (1, 10)
    """Gaussian σ, in 8-bit levels."""
    jpeg_chance: Share = 0.8
    jpeg: tuple[Quality, Quality] = (40, 95)


class DataConfig(Section):
    patch: Annotated[int, Field(ge=1, le=4096)] = 128
    """Side of a target square. It is rounded down to a multiple of the scale."""
    augment: bool = True
    """Flip and transpose."""
    exclude: list[str] = []
    """File name patterns to leave out of the training folder."""
    damage: Damage = Damage()


class UpscaleRecipe(Recipe):
    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    losses: Losses[PixelLoss] = {"l1": 1}
    loss_range: PositiveFloat = 1
    """The value of white when losses are taken."""
