"""The keys of `depth` recipes."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from pixmend.config.recipe import Losses, Recipe, Section, Share

Height = Annotated[int, Field(ge=64, le=2048, multiple_of=32)]


class ModelConfig(Section):
    """With `--init` or your own module, only `height` is read."""

    name: Literal["roomnet", "s2net"] = "roomnet"
    encoder: str = "convnext_atto"
    """A timm name, with or without the tag of its weights: a ConvNeXt for `roomnet`; for `s2net` a Swin, ResNet
    or EfficientNet."""
    pretrained: bool | str = False
    """`true` fetches the encoder's weights by its name; a path reads them from that file."""
    height: Height | None = None
    """Rows of the network's input. By default 160 for `roomnet`, 512 for `s2net`, or the starting network's."""
    resize: Literal["area", "cubic"] = "area"
    """How pictures are brought to that height."""
    width: Annotated[int, Field(ge=32, le=1024, multiple_of=32)] = 160
    """Channels of the decoder."""
    decoder: Literal["fusion", "base"] = "fusion"
    """S2Net only."""
    nside: Literal[8, 16, 32, 64] = 32
    """S2Net only: the finest HEALPix level that takes features. The others halve it, and depth comes at 4 times it."""
    drop_path: Annotated[float, Field(ge=0, lt=1)] = 0
    """The chance of skipping the encoder's last block in training; earlier blocks have less."""


class Augment(Section):
    roll: Share = 0.5
    mirror: Share = 0.5
    jitter: Share = 0.5
    """Chance of changing brightness, contrast and saturation by up to 0.2, and hue by up to 0.1."""
    camera: Share = 0
    """Chance of another camera's look: tone curve, white balance, sharpness, noise and covered poles."""
    stretch: Annotated[float, Field(ge=1, le=2)] = 1
    """The most by which the room is stretched or squeezed along each level axis of the picture."""
    tilt: Annotated[float, Field(ge=0, le=30)] = 0
    """Typical degrees by which the camera is tipped."""


class DataConfig(Section):
    units_per_metre: PositiveFloat | None = None
    """Of depth files that record no unit. By default the layout's."""
    max_depth: PositiveFloat = 10
    """Metres beyond which depth counts as missing."""
    train_list: str | None = None
    """A list of pairs. By default the one in the data folder with `train` in its name, if there is one."""
    val_list: str | None = None
    augment: Augment = Augment()
    ramp: list[Height] = []
    """Input heights for equal parts of the run, such as [96, 128, 160]: small pictures teach the layout cheaply."""

    def listing(self, validation: bool) -> Path | None:
        name = self.val_list if validation else self.train_list
        return Path(name).expanduser() if name else None


class DepthRecipe(Recipe):
    model: ModelConfig = ModelConfig()
    data: DataConfig = DataConfig()
    losses: Losses[Literal["rmsle", "berhu", "log", "slope"]] = Field(default={"rmsle": 1})
