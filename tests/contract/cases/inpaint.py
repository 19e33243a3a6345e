import numpy as np
from PIL import Image

from contract import Case
from support import photo


def pan(count, size=(48, 80), speed=2, seed=0):
    """(T, H, W, 3): a camera that moves right over a photo by whole pixels."""
    scene = photo(size[0], size[1] + speed * count, seed)
    return np.stack([scene[:, speed * index : speed * index + size[1]] for index in range(count)])


def write_frames(folder, frames, suffix=".png"):
    folder.mkdir(parents=True)
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"{index:05d}{suffix}")
    return folder


def write_clips(folder):
    for seed in range(2):
        write_frames(folder / f"clip{seed}", pan(6, seed=seed))
    return folder


def odd_input():
    return pan(3, (13, 27)), {"box": (5, 4, 6, 3), "dilate": 1}, (3, 13, 27, 3)


CASES = [Case("inpaint", "inpaint", "inpaint/tiny", write_clips, odd_input)]
