"""Training inside somebody else's process, and leaving it as it was."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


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
