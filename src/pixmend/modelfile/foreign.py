"""Published checkpoints, as their authors saved them. Nothing in a file is ever executed."""

import json
import pickle
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pixmend.contracts import Task, Tensors
from pixmend.errors import PixmendError, first_line
from pixmend.files import atomic, cache_folder, digest, list_files, source_stamp, text_digest
from pixmend.modelfile.native import Model, is_safetensors

_SUFFIXES = (".safetensors", ".pth", ".pt", ".tar", ".ckpt", ".bin")
_WRAPPERS = ("params_ema", "params-ema", "model_state_dict", "state_dict", "params", "model", "net")
_DEEPEST = 8
"""Wrappers around the weights. A pickle can hold itself."""


def _plain_data() -> list[Any]:
    """What trainers pickle beside their tensors: settings and NumPy numbers, none of which runs code."""
    from argparse import Namespace
    from collections import OrderedDict

    import numpy as np

    constructors = {"scalar": np.float64(0).__reduce__()[0], "_reconstruct": np.zeros(0).__reduce__()[0]}
    return [
        Namespace,
        (OrderedDict, "yacs.config.CfgNode"),
        np.ndarray,
        np.dtype,
        *{type(np.dtype(code)) for code in "?bBhHiIlLqQefd"},
        *(
            (function, f"numpy.{core}.multiarray.{name}")
            for name, function in constructors.items()
            for core in ("core", "_core")
        ),
    ]


def _content(path: Path) -> Any:
    import torch
    from safetensors.torch import load_file

    from pixmend.modelfile.legacy import read_legacy

    if is_safetensors(path):
        return load_file(path)
    with path.open("rb") as file:
        if not file.peek().startswith(b"PK"):
            return read_legacy(file)
        with torch.serialization.safe_globals(_plain_data()), warnings.catch_warnings(action="ignore"):
            return torch.load(file, map_location="cpu", weights_only=True)


def _unwrapped(content: Any) -> Tensors:
    import torch

    from pixmend.modelfile.legacy import Stored

    if not isinstance(content, Mapping):
        return {}
    for _ in range(_DEEPEST):
        wrappers = _WRAPPERS if len(content) > 1 else content
        content = next((content[key] for key in wrappers if isinstance(content.get(key), Mapping)), content)
    return {
        re.sub(r"^(module\.|_orig_mod\.)+", "", str(name)): value.tensor() if isinstance(value, Stored) else value
        for name, value in content.items()
        if isinstance(value, torch.Tensor | Stored)
    }


def read_tensors(path: Path) -> Tensors:
    """A checkpoint's weights, out of their wrapper and without `module.`.

    A folder gives those of every checkpoint in it, named `RELATIVE/PATH:NAME`.
    """
    if path.is_dir():
        return {
            f"{file.relative_to(path).as_posix()}:{name}": tensor
            for file in list_files(path, _SUFFIXES, recursive=True)
            for name, tensor in read_tensors(file).items()
        }
    try:
        tensors = _unwrapped(_content(path))
    except Exception as error:  # a damaged pickle can raise anything
        named = re.search(r"GLOBAL ([\w.]+)", str(error)) if isinstance(error, pickle.UnpicklingError) else None
        if named or "TorchScript" in str(error):
            code = named[1] if named else "TorchScript"
            raise PixmendError(
                f"{path} carries code ({code}), so it was refused unrun. Ask its author for the bare weights."
            ) from error
        raise PixmendError(f"{path} is not a checkpoint, or is truncated or damaged.") from error
    if not tensors:
        raise PixmendError(f"{path} holds no weights.")
    return tensors


def read_published(path: Path, candidates: Iterable[Task], task_named: Callable[[str], Task]) -> Model:
    """The model that the first of `candidates` recognises.

    The answer is cached, so that a later job with a cached graph never imports PyTorch.
    """
    files = list_files(path, _SUFFIXES, recursive=True) if path.is_dir() else [path]
    content = text_digest(*map(digest, files))
    memo = cache_folder("models") / f"{text_digest(content, source_stamp())}.json"
    tensors = cache(lambda: read_tensors(path))

    def recognise(task: Task) -> Any:
        try:
            return task.recognise(tensors())
        except (KeyError, IndexError, ValueError, RuntimeError) as error:
            raise PixmendError(f"{path} is an incomplete {task.name} model: {first_line(error)}") from error

    with suppress(OSError, ValueError):
        name, architecture = json.loads(memo.read_text())
        return Model(str(path), name, architecture, content, lambda: recognise(task_named(name))[1])
    for task in candidates:
        if found := recognise(task):
            with suppress(OSError), atomic(memo) as draft:
                draft.write_text(json.dumps([task.name, found[0]]))
            return Model(str(path), task.name, found[0], content, lambda: found[1])
    raise PixmendError(f"{path} holds the weights of no network that pixmend knows.")
