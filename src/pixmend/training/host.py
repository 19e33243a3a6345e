"""Training inside somebody else's process, and leaving it as it was."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from pixmend.machine import cores


@contextmanager
def keeping_settings() -> Iterator[None]:
    """Undo the variables and warning filters that we set, or that the libraries we import do."""
    environment = dict(os.environ)
    try:
        with warnings.catch_warnings():
            yield
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment.items() - os.environ.items())


@contextmanager
def within_granted_cores() -> Iterator[None]:
    """PyTorch knows nothing of a container's quota, nor of an affinity that was set after its import."""
    import torch

    threads = torch.get_num_threads()
    if threads <= cores():
        yield
        return
    torch.set_num_threads(cores())
    try:
        yield
    finally:
        torch.set_num_threads(threads)
