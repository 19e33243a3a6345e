"""How a step is arranged for its device. Each choice also works on a CPU, which is how the GPU's are tested."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from pixmend.config.recipe import Recipe
from pixmend.errors import first_line, out_of_memory

log = logging.getLogger(__name__)

COMPILE_FROM_STEPS = 5000
"""Compiling takes minutes, which a shorter run does not win back."""


@dataclass(frozen=True)
class Tuning:
    dtype: torch.dtype | None
    """Of autocast."""
    compile: bool
    channels_last: bool
    queued: bool
    """Whether the host runs ahead of the device, so that reading a value would stall both."""


def has_bf16(device: torch.device) -> bool:
    """Whether bfloat16 is in the hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def tune(recipe: Recipe, device: torch.device) -> Tuning:
    cuda, precision = device.type == "cuda", recipe.precision
    if precision in ("auto", "gpu"):  # never fp16, whose range radiance and spectra exceed
        precision = "bf16" if (cuda or precision == "auto") and has_bf16(device) else "fp32"
    return Tuning(
        dtype={"fp32": None, "bf16": torch.bfloat16, "fp16": torch.float16}[precision],
        compile=cuda and recipe.steps >= COMPILE_FROM_STEPS if recipe.compile == "auto" else recipe.compile,
        channels_last=cuda,
        queued=device.type != "cpu",
    )


def to_channels_last(modules: Iterable[nn.Module]) -> None:
    """Convert our own networks. The user's may `view` a convolution's result, which would then fail."""
    for module in modules:
        if type(module).__module__.startswith("pixmend."):
            nn.utils.convert_conv2d_weight_memory_format(module, torch.channels_last)


@contextmanager
def fastest_convolutions() -> Iterator[None]:
    """Let cuDNN time its algorithms. That pays for a step's few shapes, but not for validation's many."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, not torch.backends.cudnn.deterministic
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


class Compiled:
    """`function` through `torch.compile`, or as it is once that has failed."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._compiled = function, torch.compile(function)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        from torch._functorch import config

        if self._compiled is self._function:
            return self._function(*arguments, **keywords)
        try:
            # Our backward pass runs outside autocast. Compiling it now brings its failures here too.
            with config.patch(backward_pass_autocast="off", force_non_lazy_backward_lowering=True):  # pyright: ignore[reportAttributeAccessIssue]
                return self._compiled(*arguments, **keywords)
        except Exception as error:
            if out_of_memory(error):
                raise
            self._compiled, cause = self._function, first_line(getattr(error, "inner_exception", error))
        result = self._function(*arguments, **keywords)  # a fault of its own comes up again here
        log.warning("Training goes on uncompiled, as compile=false would: torch.compile failed (%.200s).", cause)
        return result


@contextmanager
def replacing_forward(forwards: Mapping[nn.Module, Compiled]) -> Iterator[None]:
    """Compile networks for the block alone, so that their names, their copies and validation know nothing of it."""
    for network, forward in forwards.items():
        network.forward = forward
    try:
        yield
    finally:
        for network in forwards:
            del network.forward
