"""Single steps of every task's small recipes, and a watch for whatever would make a GPU's host wait."""

import traceback
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from contract import all_cases
from pixmend.api.training import open_recipe
from pixmend.evaluation.team import Team
from pixmend.training.batches import load_batch, to_device
from pixmend.training.learner import Learner

aten = torch.ops.aten
BUILT_IN = {case.name: case for case in all_cases() if isinstance(case.task, str)}
SETUPS = {name: (case, case.recipe, case.overrides) for name, case in BUILT_IN.items()} | {
    "upscale-luma": (BUILT_IN["upscale"], "upscale/tiny", {"model.colors": 1}),
    "unroll-jcd": (BUILT_IN["unroll"], "unroll/tiny", {"data.patch": 32, "model": {"name": "jcd", "width": 8}}),
    "inpaint-lafc": (BUILT_IN["inpaint"], "inpaint/lafc", {"model.width": 8, "data.size": [48, 80]}),
}
every_setup = pytest.mark.parametrize("setup", SETUPS)


def learner_and_batch(setup, folder, device="cpu", **keys):
    case, name, overrides = SETUPS[setup]
    task, recipe = open_recipe(name, overrides | {"batch_size": 2, "accumulate": 1} | keys)
    torch.manual_seed(0)
    training = task.training(recipe, None)
    batch = load_batch(training.dataset(case.write_data(folder), validation=False), 0, range(2))
    team = Team(device)
    return Learner(training, recipe, team), to_device(batch, team.device)


def _note(found, what):
    frames = [frame for frame in traceback.extract_stack() if "/site-packages/" not in frame.filename]
    place = next(frame for frame in reversed(frames) if frame.filename != __file__)
    found.append(f"{what} at {Path(*Path(place.filename).parts[-3:])}:{place.lineno}")


class _Functions(TorchFunctionMode):
    COPIES = {"tolist", "numpy", "__array__", "cpu", "tensor", "new_tensor"}
    FACTORIES = {"arange", "linspace", "zeros", "ones", "full", "eye", "empty", "rand", "randn", "randint", "randperm"}

    def __init__(self, found):
        super().__init__()
        self.found = found

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if name in self.COPIES or (name == "as_tensor" and not torch.is_tensor(args[0])):
            _note(self.found, name)
        if name in self.FACTORIES and "device" not in kwargs:
            _note(self.found, f"{name} on the host")
        return function(*args, **kwargs)


class _Operations(TorchDispatchMode):
    """Sees the backward pass too."""

    INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
    READS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}

    def __init__(self, found):
        super().__init__()
        self.found = found

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kind = operation.overloadpacket
        if kind in self.INDEXING:
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        elif kind == aten.lift_fresh:  # an array or a list has become a tensor; a lone number needs no copy
            waits = args[0].ndim > 0
        else:
            waits = bool(self.READS & set(operation.tags)) or kind == aten._linalg_check_errors
        if waits:
            _note(self.found, kind.__name__)
        return operation(*args, **(kwargs or {}))


@contextmanager
def host_traffic():
    """Yields a list that gains each read of a tensor's value, and each tensor made on the host."""
    found = []
    with _Functions(found), _Operations(found):
        yield found
