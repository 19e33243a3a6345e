"""The keys of `unroll` recipes."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, model_validator

from pixmend.config.recipe import Recipe, Section, Share

Loss = Literal["l1", "l1_sum", "mse", "charbonnier", "charbonnier_colour", "gradient", "perceptual", "variation"]


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("give the lower end first.")
    return ends


Span = Annotated[tuple[Share, Share], AfterValidator(_rising)]
Side = Annotated[int, Field(ge=16, le=8192)]


class ModelConfig(Section):
    """Not read with `--init` or your own module."""

    name: Literal["jcd", "jcd-residual"] = "jcd"
    width: Annotated[int, Field(ge=2, le=256, multiple_of=2)] = 32
    """Channels at full size; the other levels have two and four times as many."""
    blocks: Annotated[int, Field(ge=1, le=32)] = 3
    dense_blocks: Annotated[int, Field(ge=1, le=32)] = 5
    groups: Annotated[int, Field(ge=1, le=64)] = 8
    """Sets of offsets in each deformable convolution."""

    @model_validator(mode="after")
    def _whole_groups(self) -> Self:
        if self.width % self.groups:
            raise ValueError(f"width {self.width} should be a multiple of groups, {self.groups}.")
        return self


class Simulation(Section):
    """Pairs made from stills and videos. Each range is drawn from uniformly, and times are in frame intervals."""

    size: tuple[Side, Side] = (480, 640)
    """Height and width of the virtual frame from which patches are cut."""
    readout: Span = (0, 1)
    exposure: Span = (0, 0.5)
    motion: Span = (0, 0.15)
    """The camera's speed, in frame widths."""
    shake: Span = (0, 0.3)
    """The speed of its vibration, as a share of `motion`."""
    noise: Span = (0, 0.01)
    """Gaussian σ, as a share of white."""
    still_chance: Share = 0.05
    layers: Annotated[int, Field(ge=0, le=8)] = 2
    """The most cut-outs that move in front of the scene."""
    video_step: Annotated[float, Field(ge=1, le=64)] = 2
    """The most frames of a source video that pass in one interval."""


class DataConfig(Section):
    patch: Annotated[int, Field(ge=8, le=4096, multiple_of=4)] = 256
    augment: bool = True
    """Flip recorded pairs sideways, and upside down with time reversed."""
    readout: Share | None = None
    """The readout ratio of recorded pairs, if it is known."""
    lmdb_size: tuple[Side, Side] = (480, 640)
    """Height and width of the frames in an LMDB set, which does not record them."""
    video_frames: Annotated[int, Field(ge=2, le=10_000)] = 300
    """Frames taken from the start of each source video."""
    simulate: Simulation = Simulation()


class PerceptualConfig(Section):
    network: Literal["vgg19.tv_in1k", "vgg16.tv_in1k"] = "vgg19.tv_in1k"
    weights: str | None = None
    """A local file of that network's weights, in place of the download."""
    raw_bgr: bool = False
    """Feed it unnormalised BGR, as JCD's authors did, rather than what it was trained on."""


class UnrollRecipe(Recipe):
    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    losses: dict[Loss, NonNegativeFloat] = Field(default={"charbonnier_colour": 10, "variation": 0.1})
    """Each is summed over the network's three levels."""
    perceptual: PerceptualConfig = PerceptualConfig()

    @model_validator(mode="after")
    def _some_picture_loss(self) -> Self:
        if not any(weight for name, weight in self.losses.items() if name != "variation"):
            raise ValueError("losses: give at least one besides variation a weight above 0.")
        return self
