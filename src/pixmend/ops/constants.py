"""NumPy tables as tensors that stay on their device, since uploading one in every step makes a GPU wait."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

import torch


def _upload(tables: Any, device: torch.device) -> Any:
    if isinstance(tables, tuple):
        return tuple(_upload(table, device) for table in tables)
    return torch.as_tensor(tables, device=device)


@lru_cache(maxsize=128)
def _kept(make: Callable[..., Any], arguments: tuple[Hashable, ...], device: torch.device) -> Any:
    with torch.inference_mode(False):  # training may use it later
        return _upload(make(*arguments), device)


def constant(make: Callable[..., Any], *arguments: Hashable, device: torch.device) -> Any:
    """`make(*arguments)`, an array or a tuple of them, as tensors. They are shared, so never change one."""
    if torch.compiler.is_exporting() or torch.jit.is_tracing():  # a tracer's tensors must not outlive it
        return _upload(make(*arguments), device)
    return _kept(make, arguments, device)


# What `torch.compiler.assume_constant_result` does, without the second that importing the compiler takes.
vars(constant)["_dynamo_marked_constant"] = True
