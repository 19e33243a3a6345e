"""What Python read from tensors while a network was traced, and so froze: a branch, a loop's length, a size.

Each such value becomes part of one more output. Where it differs from the trace's, the graph may be wrong.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_READS = {"__bool__", "__int__", "__index__", "__float__", "item", "tolist", "numpy", "__array__"}


class _Reads(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.values: list[Tensor] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if (name := getattr(func, "__name__", "")) in _READS:
            self.values.append((args[0] != 0 if name == "__bool__" else args[0]).float().flatten())
        return func(*args, **(kwargs or {}))


class WithDecisions(nn.Module):
    """For tracing. Gives the module's results, and last a vector of the values that it read, if it read any."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.inner = module
        self.decides = False

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        with _Reads() as reads:
            results = self.inner(*inputs)
        results = results if isinstance(results, tuple) else (results,)
        self.decides = bool(reads.values)
        return (*results, torch.cat(reads.values)) if reads.values else results
