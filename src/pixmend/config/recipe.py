"""The keys that every recipe has. A task's recipe adds its own `model`, `data` and `losses`."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

Share = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]


def _some_loss[Name](weights: dict[Name, float]) -> dict[Name, float]:
    if not any(weights.values()):
        raise ValueError("give at least one a weight above 0.")
    return weights


type Losses[Name] = Annotated[dict[Name, NonNegativeFloat], AfterValidator(_some_loss)]
"""A weight for each loss, as in `Losses[Literal["l1", "mse"]]`."""


class Section(BaseModel):
    """A mapping in a recipe. Unknown keys are errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @field_validator("*", mode="before")
    @classmethod
    def _no_flag_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation in (int, float):
            raise ValueError(f"expected a number, not {str(value).lower()}.")
        return value


class Schedule(Section):
    """The learning rate as a share of its peak. All lengths are in steps."""

    kind: Literal["constant", "multi_step", "step", "exponential", "linear", "cosine", "restarts"] = "constant"
    warmup: NonNegativeInt = 0
    """Length of the linear rise."""
    warmup_from: Share = 0
    milestones: list[PositiveInt] = []
    """`multi_step`: multiply by `gamma` once each of these many steps is done, warm-up included."""
    gamma: PositiveFloat = 0.5
    every: PositiveInt = 1000
    """`step` and `exponential`: the length over which the rate falls by `gamma`. `restarts`: first period."""
    growth: Annotated[float, Field(ge=1)] = 1
    """`restarts`: how much longer each period is than the last."""
    floor: Share = 0
    """Where `linear`, `cosine` and `restarts` end."""

    @model_validator(mode="after")
    def _has_milestones(self) -> Self:
        if self.kind == "multi_step" and not self.milestones:
            raise ValueError("multi_step needs milestones, such as [1000, 2000].")
        return self


class Group(Section):
    """Settings for the parameters whose names match a pattern such as `encoder.*`. The first match wins."""

    match: str
    lr_scale: NonNegativeFloat = 1
    weight_decay: NonNegativeFloat | None = None


class Optim(Section):
    name: Literal["adam", "adamw", "sgd", "lamb", "muon"] = "adam"
    lr: PositiveFloat = 2e-4
    """The peak rate."""
    betas: tuple[Decay, Decay] = (0.9, 0.999)
    eps: PositiveFloat = 1e-8
    momentum: Decay = 0.9
    """For `sgd` and `muon`."""
    nesterov: bool = False
    weight_decay: NonNegativeFloat = 0
    """Biases and other one-dimensional parameters never decay."""
    clip: PositiveFloat | None = None
    """The largest gradient norm."""
    groups: list[Group] = []
    schedule: Schedule = Schedule()

    @model_validator(mode="after")
    def _has_momentum(self) -> Self:
        if self.nesterov and not self.momentum:
            raise ValueError("nesterov needs a momentum above 0.")
        return self


class Recipe(Section):
    task: str
    steps: PositiveInt = 1000
    batch_size: Annotated[int, Field(ge=1, le=1_000_000)] = 16
    """Samples in a step, over all processes and accumulation."""
    accumulate: PositiveInt = 1
    """Each process works through its share of a batch in this many parts."""
    lr_batch_size: PositiveInt | None = None
    """If set, rates are multiplied by `batch_size / lr_batch_size`."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    workers: Annotated[int, Field(ge=0, le=256)] | Literal["auto"] = "auto"
    """Loader processes; 0 loads in the training process. `auto` takes a thread, or as many as are seen to pay."""
    precision: Literal["gpu", "auto", "fp32", "bf16", "fp16"] = "gpu"
    """Autocast type. `gpu` is bf16 on a CUDA GPU that has it and fp32 elsewhere; `auto` takes a CPU's bf16 too."""
    compile: bool | Literal["auto"] = "auto"
    """Whether to use `torch.compile`. `auto` does on CUDA, in runs of at least 5,000 steps."""
    ema: Decay = 0
    """Decay of the weight average that is validated and saved; 0 is none."""
    optim: Optim = Optim()
    holdout: Decay = 0.05
    """Share of the data held out for validation when no sets are named; 0 is none."""
    best: str | None = None
    """The metric that picks `best.safetensors`, or `loss`. By default the protocol's first."""
    validate_every: PositiveInt = 1000
    checkpoint_every: PositiveInt = 1000
    keep_checkpoints: Annotated[int, Field(ge=2)] = 3
    log_every: PositiveInt = 50

    @field_validator("workers", "compile", mode="wrap")
    @classmethod
    def _one_message(cls, value: Any, check: Callable[[Any], Any], info: ValidationInfo) -> Any:
        """In place of one for each kind of value that the key takes."""
        counts = info.field_name == "workers"
        with suppress(ValidationError):
            if not (counts and isinstance(value, bool)):
                return check(value)
        raise ValueError(
            f"expected {'a number from 0 to 256' if counts else 'true, false'} or auto, not {value!r:.60}."
        )
