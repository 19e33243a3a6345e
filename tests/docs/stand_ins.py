"""Small files in place of those that the manual's examples name."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

import pixmend
from contract import all_cases
from contract.cases.inpaint import pan, write_frames
from pixmend.api.catalogue import recipe_summaries, recipe_text
from pixmend.media.video import VIDEO_SUFFIXES, write_video
from pixmend.tasks import get_task
from support import write_photos

FRAMES = pan(6, (112, 224))
"""Twice as wide as high, so that each is a panorama too."""
MASKS = np.zeros(FRAMES.shape[:3], np.uint8)
MASKS[:, 40:60, 100:130] = 255

SHRUNK = {"steps": 1, "batch_size": 2, "workers": 0}
_SPECIAL_MODELS = {"lafc": "inpaint/lafc-small"}
"""A model whose name holds one of these words cannot come from its task's `tiny` recipe."""


def write_pictures(path, frames):
    """A video, a picture or a folder, as its name suggests."""
    if path.suffix in VIDEO_SUFFIXES:
        write_video(frames, path)
    elif path.suffix:
        Image.fromarray(frames[0]).save(path)
    else:
        write_frames(path, frames)


def write_data(task, path):
    if task in ("upscale", "unroll"):
        return write_photos(path, 2, (128, 132))  # as large as the recipes' patches
    if task == "inpaint":
        return [write_frames(path / name, FRAMES) for name in "ab"]  # as many frames as masks
    return next(case for case in all_cases() if case.task == task).write_data(path)


class StandIns:
    """Makes what a command reads and does not find. Each kind of run is trained once, in `store`."""

    def __init__(self, store):
        self.store = store

    def run(self, task, name):
        recipe = next((recipe for word, recipe in _SPECIAL_MODELS.items() if word in name), f"{task}/tiny")
        data, run = self.store / "data" / recipe, self.store / "runs" / recipe
        if not run.exists():
            write_data(task, data)
            pixmend.train(recipe, data, run, holdout=0, **SHRUNK)
        return run

    def write_model(self, task, path):
        """Files are read by their content, so one of ours can take any checkpoint's name."""
        run = self.run(task, str(path))
        if path.suffix:
            shutil.copy(run / "model.safetensors", path)
        else:
            shutil.copytree(run, path)

    def provide(self, call):
        name, task = call.task, get_task(call.task)
        built_in = {*task.bundled("weights", ".safetensors"), *recipe_summaries(name)}
        built_in |= {baseline for protocol in task.protocols() for baseline in protocol.baselines}
        makers = {
            ("source", "photos"): lambda path: write_pictures(path, FRAMES),
            ("mask",): lambda path: write_pictures(path, MASKS),
            ("data", "val", "test"): lambda path: write_data(name, path),
            ("model", "init", "runs"): lambda path: self.write_model(name, path),
            ("recipe",): lambda path: path.write_text(recipe_text(f"{name}/tiny")),
        }
        for keys, make in makers.items():
            for path in (Path(word) for word in call.listed(*keys) if word not in built_in):
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    make(path)
