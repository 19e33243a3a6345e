"""Giving the tensors of a published checkpoint our names."""

import re
from collections.abc import Callable, Mapping

from pixmend.contracts import Tensors


def renamed(tensors: Tensors, renames: Mapping[str, str | Callable[[re.Match[str]], str]]) -> Tensors:
    """Each name after every regular expression of `renames` has been replaced in it, in order."""
    ours = {}
    for name, tensor in tensors.items():
        for pattern, replacement in renames.items():
            name = re.sub(pattern, replacement, name)
        ours[name] = tensor
    return ours
