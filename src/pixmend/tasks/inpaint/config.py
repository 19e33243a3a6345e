"""The keys of `inpaint` recipes."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from pixmend.config.recipe import Optim, Recipe, Section

Side = Annotated[int, Field(ge=16, le=4096, multiple_of=4)]
Width = Annotated[int, Field(ge=4, le=512, multiple_of=4)]


class ModelConfig(Section):
    """With `--init` or your own module, only `name` is read."""

    name: Literal["fgt", "lafc"] = "fgt"
    width: Width = 64
    """Channels of the first convolution."""
    size: tuple[Side, Side] | None = None
    """The height and width at which the trained model works. By default `data.size`."""
    hidden: Annotated[int, Field(ge=8, le=4096, multiple_of=8)] = 512
    """FGT: channels of a frame token. Flow tokens have half as many."""
    blocks: Annotated[int, Field(ge=1, le=64)] = 4
    """FGT: pairs of a temporal and a spatial block."""
    feed: Annotated[int, Field(ge=1, le=512)] = 40
    """FGT: channels of the feed-forward map."""
    flows: Literal[1, 3] = 3
    """LAFC: how many flows it reads."""
    residual: bool = False
    """LAFC: predict a correction to the Laplace fill, rather than the flow itself."""


class DataConfig(Section):
    size: tuple[Side, Side] = (240, 432)
    """Height and width of a sample."""
    frames: Annotated[int, Field(ge=1, le=64)] = 5
    """FGT: frames in a sample."""
    augment: bool = False
    """FGT: flip, shuffle the colour channels and invert."""
    flow: str = "dis"
    """For clips without `.flo` files: `dis`, `raft`, or a file of torchvision's RAFT weights."""
    validation_frames: NonNegativeInt = 40
    """How many frames of each validation clip are scored; 0 is all."""


class Losses(Section):
    """Weights. `adversarial` is FGT's, and the last four are LAFC's."""

    hole: NonNegativeFloat = 1
    valid: NonNegativeFloat = 1
    adversarial: NonNegativeFloat = 0.01
    smooth1: NonNegativeFloat = 1
    smooth2: NonNegativeFloat = 1
    census: NonNegativeFloat = 0.01
    edge: NonNegativeFloat = 1


class CriticConfig(Section):
    width: Width = 32
    optim: Optim = Optim(lr=1e-4)


class InpaintRecipe(Recipe):
    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    losses: Losses = Losses()
    critic: CriticConfig = CriticConfig()
    flow_model: str | None = None
    """FGT: a LAFC model file, run folder or published checkpoint. It stays frozen and is saved with the generator.
    Without one, flow is completed smoothly."""

    @model_validator(mode="after")
    def _some_loss(self) -> Self:
        if not (self.losses.hole or self.losses.valid):
            raise ValueError("losses: give hole or valid a weight above 0.")
        return self
