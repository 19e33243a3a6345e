"""Helpers for all tests."""

import contextlib
import io
import runpy
import sys
from dataclasses import dataclass
from unittest import mock

import numpy as np
from PIL import Image
from skimage import data


def photo(height, width, seed=0):
    """An RGB crop of a real photo."""
    whole = data.astronaut()
    # The upper left part, where no crop is flat black.
    top, left = np.random.default_rng(seed).integers([max(281 - height, 1), max(361 - width, 1)])
    return whole[top : top + height, left : left + width].copy()


def write_photos(folder, count=6, size=(64, 80)):
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        Image.fromarray(photo(*size, seed=index)).save(folder / f"{index}.png")
    return folder


def reference_weights(shared, name):
    """The published network's state dict that goes with `reference/NAME`."""
    return runpy.run_path(str(shared / "reference/weights.py"))["state_dict"](shared / "reference" / name)


def assert_same_weights(first, second):
    from safetensors.numpy import load_file

    first, second = load_file(first), load_file(second)
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def cli(*words):
    """Run the command line in this process."""
    import logging

    from pixmend.cli import main

    out, err, code = io.StringIO(), io.StringIO(), 0
    logger = logging.getLogger("pixmend")
    with (
        mock.patch.object(sys, "argv", ["pixmend", *map(str, words)]),
        mock.patch.multiple(logger, handlers=[], propagate=True, level=logger.level),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
            if isinstance(code, str):
                print(code, file=err)
                code = 1
    return Outcome(code, out.getvalue(), err.getvalue())
