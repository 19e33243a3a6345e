"""Checkpoints from before PyTorch 1.6, which `torch.load` will read only by trusting them.

Such a file is five pickles and then each storage's length and bytes. No name in it is imported or called.
"""

import pickle
from collections import OrderedDict
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import torch
from torch import Tensor

_MAGIC = 0x1950A86A20F9469CFC6C
_TYPES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}
_SETTINGS = (
    "numpy.",
    "argparse.",
    "yacs.",
    "collections.",
    "_codecs.",
    "__builtin__.set",
    "torch.Size",
    "torch.device",
)
"""What trainers save beside their weights."""


class Stored(NamedTuple):
    """A tensor's place in the file. Pickles can change the objects that they hold, so they never get the tensor."""

    storages: dict[str, Tensor]
    key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def tensor(self) -> Tensor:
        return self.storages[self.key].as_strided(self.shape, self.strides, self.offset)


class _Ignored:
    def __init__(self, *_: Any) -> None: ...

    __setstate__ = __setitem__ = append = __init__


class _Reader(pickle.Unpickler):
    def __init__(self, file: BinaryIO, types: dict[str, torch.dtype], storages: dict[str, Tensor]) -> None:
        super().__init__(file, encoding="latin1")  # for Python 2's strings
        self.types, self.storages = types, storages

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda *parts: Stored(self.storages, *parts[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda stored, *_: stored
            case "torch" | "torch.cuda", _ if name in _TYPES:
                return _TYPES[name]
        if f"{module}.{name}".startswith(_SETTINGS):
            return type(name, (_Ignored,), {})
        raise pickle.UnpicklingError(f"GLOBAL {module}.{name}")

    def persistent_load(self, pid: Any) -> str:
        _, dtype, key, _, _, view = pid
        if view is not None:
            raise pickle.UnpicklingError("a view of a storage, which PyTorch 0.4 stopped writing")
        self.types[key] = dtype
        return key


def read_legacy(file: BinaryIO) -> Any:
    """What was saved, with `Stored` in place of each tensor."""
    types, storages = {}, {}
    reader = partial(_Reader, file, types, storages)
    if reader().load() != _MAGIC:
        raise pickle.UnpicklingError("not a checkpoint")
    _version, _system, content, keys = (reader().load() for _ in range(4))
    data, start = memoryview(bytearray(file.read())), 0
    for key in keys:
        count = int.from_bytes(data[start : start + 8], "little")
        end = start + 8 + count * types[key].itemsize
        if end > len(data):
            raise EOFError
        storages[key] = torch.empty(0, dtype=types[key])
        if count:  # a copy, since the file does not align its numbers
            storages[key] = torch.frombuffer(data, dtype=types[key], count=count, offset=start + 8).clone()
        start = end
    return content
