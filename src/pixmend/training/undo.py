"""Taking back a change on the strength of a flag that only the device knows."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


class _Store:
    """One flat buffer, with a view that is laid out like each tensor so that one kernel copies them all."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        sizes = [tensor.numel() for tensor in tensors]
        self.flat = tensors[0].new_empty(sum(sizes))
        self.views = [
            piece.as_strided(tensor.shape, torch.empty_like(tensor, device="meta").stride())
            for piece, tensor in zip(self.flat.split(sizes), tensors, strict=True)
        ]


class Undo:
    """Guards what `tensors` returns. On a `queued` device it never reads a flag, and keeps two copies instead."""

    def __init__(self, tensors: Callable[[], Sequence[Tensor]], queued: bool) -> None:
        self._tensors, self._queued = tensors, queued
        self._stores: dict[torch.dtype, tuple[_Store, _Store]] = {}

    def _by_type(self) -> list[tuple[list[Tensor], _Store, _Store]]:
        kinds: dict[torch.dtype, list[Tensor]] = {}
        for tensor in self._tensors():
            kinds.setdefault(tensor.dtype, []).append(tensor)
        for dtype in kinds.keys() - self._stores.keys():
            self._stores[dtype] = _Store(kinds[dtype]), _Store(kinds[dtype])
        return [(tensors, *self._stores[dtype]) for dtype, tensors in kinds.items()]

    @torch.no_grad()
    def save(self) -> None:
        for tensors, before, _ in self._by_type():
            torch._foreach_copy_(before.views, tensors)

    @torch.no_grad()
    def keep_if(self, flag: Tensor) -> None:
        """Put back what was saved, unless `flag` is true."""
        if not self._queued and flag:
            return
        for tensors, before, after in self._by_type():
            torch._foreach_copy_(after.views, tensors)
            torch.where(flag, after.flat, before.flat, out=after.flat)
            torch._foreach_copy_(tensors, after.views)

    def change_if(self, flag: Tensor, change: Callable[[], None]) -> None:
        if self._queued:
            self.save()
            change()
            self.keep_if(flag)
        elif flag:
            change()
