"""Running the local stages of a whole-frame network in strips, in memory that is used again."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from pixmend.ops.linear import eager_on_cpu

_STRIP_PIXELS = 12_288


class Strips:
    """Applies functions to (B, H, W, C) tensors. Strips stay in the processor's cache, and spare the fresh
    pages that whole temporaries need, which cost more than the arithmetic.

    Under autograd, or off the CPU, functions simply run whole.
    """

    def __init__(self, like: Tensor) -> None:
        self.whole = torch.is_grad_enabled() or not eager_on_cpu(like)
        self._slots: dict[str, Tensor] = {}

    def __call__(
        self,
        function: Callable[..., Tensor],
        *inputs: Tensor,
        into: Tensor | str | None = None,
        axis: int = 1,
        halo: int = 0,
        step: int = 0,
    ) -> Tensor:
        """`function(*inputs)`, which looks `halo` pixels along `axis`.

        The result may overwrite `into`: one of the inputs, or the last result in the slot of that name.
        """
        length = inputs[0].shape[axis]
        step = step or max(_STRIP_PIXELS // inputs[0].shape[3 - axis], 4 * halo, 1)
        if self.whole or step >= length:
            return function(*inputs)
        pending: list[tuple[Tensor, Tensor]] = []
        for first in range(0, length, step):
            count, start, stop = min(step, length - first), max(first - halo, 0), min(first + step + halo, length)
            strip = function(*(tensor.narrow(axis, start, stop - start) for tensor in inputs))
            zoom = strip.shape[axis] // (stop - start)
            if not isinstance(into, Tensor):
                shape = [length * zoom if index == axis else side for index, side in enumerate(strip.shape)]
                into = self._memory(into, shape, strip)
            inner = strip.narrow(axis, (first - start) * zoom, count * zoom)
            pending.append((into.narrow(axis, first * zoom, count * zoom), inner))
            if len(pending) > bool(halo):  # a strip waits until the next has read its halo
                torch.Tensor.copy_(*pending.pop(0))
        for place, inner in pending:
            place.copy_(inner)
        assert isinstance(into, Tensor)
        return into

    def _memory(self, slot: str | None, shape: list[int], like: Tensor) -> Tensor:
        if slot is None:
            return like.new_empty(shape)
        size = math.prod(shape) * like.element_size()
        if slot not in self._slots or len(self._slots[slot]) < size:
            self._slots[slot] = torch.empty(size, dtype=torch.uint8)
        return self._slots[slot][:size].view(like.dtype).view(shape)
