"""Measuring a network that we did not write: its scale, the sizes it takes, and how far it looks."""

from collections.abc import Callable
from contextlib import suppress

import torch
from torch import Tensor, nn

from pixmend.contracts import Architecture
from pixmend.errors import PixmendError, first_line

_MAX_HALO = 64
_MULTIPLES = (1, 2, 4, 8, 16, 32, 64)


def _caller(module: nn.Module) -> Callable[[Tensor], Tensor]:
    device = next(module.parameters(), torch.empty(0)).device
    return torch.no_grad()(lambda image: module(image.to(device).contiguous()).float().cpu())


def _noise(*shape: int) -> Tensor:
    return torch.rand(1, *shape, generator=torch.Generator().manual_seed(0))


def locality(module: nn.Module, architecture: Architecture) -> Architecture:
    """The `halo` and `multiple` with which tiles are exact, or nothing if there are none.

    A NaN shows how far each pixel reaches, and a cropped run confirms it.
    """
    call, scale, multiple = _caller(module), architecture["scale"], architecture["multiple"]
    if architecture.get("square") or _MULTIPLES[-1] % multiple or architecture.get("minimum", 1) > 64:
        return {}
    length, breadth = 5 * _MAX_HALO, max(multiple, 64 if architecture.get("minimum", 1) > 32 else 32)
    middle, reach = length // 2, 0
    strips = {
        3: _noise(architecture["colors"], breadth, length),
        2: _noise(architecture["colors"], length, breadth),
    }
    for axis, strip in strips.items():
        spoilt = call(strip.index_fill(axis, torch.tensor([middle]), torch.nan)).isnan().movedim(axis, 0)
        touched = spoilt.flatten(1).any(1).nonzero() // scale
        reach = max(reach, int((touched - middle).abs().max()) if len(touched) else length)
        if reach > _MAX_HALO:
            return {}
    wholes = {axis: call(strip) for axis, strip in strips.items()}

    def exact(halo: int, step: int) -> bool:
        for axis, strip in strips.items():
            kept = length - 2 * step
            inner = (kept - 2 * halo) * scale
            if inner <= 0:
                return False
            part = call(strip.narrow(axis, step, kept)).narrow(axis, halo * scale, inner)
            whole = wholes[axis].narrow(axis, (step + halo) * scale, inner)
            if not (part - whole).abs().max() <= 1e-4 * whole.abs().max():
                return False
        return True

    for step in (step for step in _MULTIPLES if step % multiple == 0):
        # Strides and windows make the reach depend on a pixel's place among them.
        if exact(halo := reach + 2 * (step - 1), step):
            return {"halo": halo, "multiple": step}
    return {}


def describe(module: nn.Module) -> Architecture:
    """The architecture of the user's own module."""
    modes = {inner: inner.training for inner in module.modules()}
    call = _caller(module.eval())
    try:
        colors, scale = _colors_and_scale(call)

        def takes(multiple: int) -> bool:
            height, width = 64 + multiple, 64 + 3 * multiple
            with suppress(RuntimeError, AssertionError, ValueError):
                return call(_noise(colors, height, width)).shape[2:] == (height * scale, width * scale)
            return False

        architecture = {"name": "custom", "scale": scale, "colors": colors, "halo": None}
        architecture["multiple"] = next(filter(takes, _MULTIPLES), _MULTIPLES[-1])
        return architecture | locality(module, architecture)
    finally:
        for inner, mode in modes.items():
            inner.training = mode


def _colors_and_scale(call: Callable[[Tensor], Tensor]) -> tuple[int, int]:
    causes = []
    for colors in (3, 1):
        try:
            shape = tuple(call(_noise(colors, 64, 64)).shape)
        except RuntimeError as error:
            causes.append(first_line(error))
            continue
        if len(shape) == 4 and shape[1] == colors and shape[2] == shape[3] and shape[2] % 64 == 0:
            return colors, shape[2] // 64
        causes.append(f"it returned {shape}")
    raise PixmendError(f"An upscaler should turn (1, 3, 64, 64) into (1, 3, 64s, 64s), but: {causes[0]}")
