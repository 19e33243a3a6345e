"""Writing a network as ONNX with free image size, and checking the file against PyTorch."""

import logging
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path

import numpy as np

from pixmend.contracts import Network, Signature
from pixmend.errors import PixmendError, first_line, import_extra
from pixmend.inference.conversion import agrees, as_module

log = logging.getLogger(__name__)


@contextmanager
def _silence() -> Iterator[None]:
    """The exporter logs, warns and prints whole graphs, even when it succeeds."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(level)


def _obstacle(error: BaseException) -> str:
    """The root cause, led by the operation if the exporter names one."""
    root, text = error, str(error)
    while root.__cause__:
        root = root.__cause__
        text += str(root)
    operation = re.search(r"\b(aten|torchvision|prims)(\.|::)\w+", text)
    return (f"{operation[0]}: " if operation else "") + f"{first_line(root):.200}"


def write_onnx(network: Network, signature: Signature, path: Path, name: str) -> None:
    """Trace at the signature's first size, and compare at both."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = import_extra("onnxruntime", "onnx")
    import_extra("onnxscript", "onnx")
    import torch

    rng = np.random.default_rng(0)
    first, second = (
        {key: rng.random(s, np.float32) if isinstance(s, tuple) else s for key, s in signature.shapes(*size).items()}
        for size in signature.sizes
    )
    free = tuple(
        {axis: torch.export.Dim.DYNAMIC for axis, side in enumerate(array.shape) if side != second[key].shape[axis]}
        for key, array in first.items()
    )
    log.info("Tracing %s at a free size. A large network takes a few minutes.", name)
    module = as_module(network.module, signature.method)
    try:
        with _silence(), torch.no_grad():
            torch.onnx.export(
                module,
                tuple(map(torch.tensor, first.values())),
                path,
                input_names=list(first),
                output_names=["result"],
                dynamic_shapes={"inputs": free},
                external_data=False,
                verbose=False,
            )
        session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
        results = [session.run(None, inputs)[0] for inputs in (first, second)]
    except OSError:
        raise
    except Exception as error:  # the exporter and the runtime raise many types
        raise PixmendError(f"{name} cannot be written as ONNX. {_obstacle(error)}") from error
    for inputs, result in zip((first, second), results, strict=True):
        if not agrees(result, network.eager(signature.method)(*inputs.values())):
            raise PixmendError(f"The ONNX form of {name} does not give PyTorch's result, so it was not written.")
