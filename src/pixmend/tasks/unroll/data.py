"""Training samples and whole examples, from recorded pairs or from the virtual camera.

A sample is uint8 `input` (3, 3, P, P), the past, centre and future frames; uint8 `target` (3, P, P);
and float32 `times` (P), the row times that the network is told.
"""

import logging
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from pixmend.contracts import Dataset, Draw, Example, Sample
from pixmend.data.checks import hold_out, load_all
from pixmend.errors import PixmendError, raise_all
from pixmend.files import holds_no, list_files
from pixmend.media.clip import Clip
from pixmend.media.frame import Frame, Size, show_size
from pixmend.media.photo import PHOTO
from pixmend.media.video import VIDEO_SUFFIXES
from pixmend.tasks.unroll.config import DataConfig, Simulation
from pixmend.tasks.unroll.footage.backdrops import Footage, load_footage
from pixmend.tasks.unroll.footage.camera import Backdrop, Take, draw_take
from pixmend.tasks.unroll.layouts import Picture, Recording, choose_split, find_recordings
from pixmend.tasks.unroll.motion.scan import row_times

log = logging.getLogger(__name__)

SCORED = Simulation(size=(144, 192), readout=(0.5, 1), exposure=(0.1, 0.5), motion=(0.03, 0.1), still_chance=0)
"""The clips that stills and videos are scored on. No recipe changes them, so that all scores compare."""
SCORED_FRAMES = 5


class MadeClip(Clip):
    """The frames with these `indices`, each made only as it is read."""

    def __init__(self, name: str, indices: Sequence[int], make: Callable[[int], np.ndarray]) -> None:
        self.name, self.indices, self.make, self.count = name, indices, make, len(indices)

    def __iter__(self) -> Iterator[Frame]:
        return (Frame(self.make(index), index=index) for index in self.indices)


@dataclass(frozen=True)
class Scene(Example):
    """Each truth's `index` says which frame it is for, and the frames are numbered from `first`."""

    first: int = 0
    lpips: Callable[[np.ndarray, np.ndarray], float] | None = None


def _sample(frames: Sequence[np.ndarray], target: np.ndarray, times: np.ndarray) -> Sample:
    return {"input": np.stack(frames).transpose(0, 3, 1, 2), "target": target.transpose(2, 0, 1), "times": times}


def _draw_box(size: Size, side: int, rng: np.random.Generator) -> tuple[range, range]:
    top, left = (int(rng.integers(length - side + 1)) for length in size)
    return range(top, top + side), range(left, left + side)


def _centres(recording: Recording) -> list[int]:
    """The frames that have a truth and both neighbours."""
    return [index for index in recording.truths if 0 < index < len(recording.inputs) - 1]


class Recorded(Dataset):
    def __init__(self, recordings: Sequence[Recording], config: DataConfig) -> None:
        if config.readout is not None:
            recordings = [replace(recording, readout=config.readout) for recording in recordings]
        self.recordings, self.config = recordings, config
        self.knows_readout = all(recording.readout is not None for recording in recordings)
        self.files = list(dict.fromkeys(path for recording in recordings for path in recording.files))
        self.drawn = [recording for recording in recordings if _centres(recording)] or recordings
        self.side = min(config.patch, *(min(recording.inputs[0].shape[:2]) // 4 * 4 for recording in self.drawn))

    def check_trainable(self, root: Path) -> None:
        if not _centres(self.drawn[0]):
            raise PixmendError(f"{root} has no frame with a truth and both its neighbours, which training needs.")
        small = [
            f"{each.files[0]} is {show_size(shape)}, under the {self.config.patch} pixels a side of data.patch."
            for each in self.drawn
            if min((shape := each.inputs[0].shape)[:2]) < self.config.patch
        ]
        raise_all("Problems with the data", small)

    def sample(self, draw: Draw) -> Sample:
        recording, rng = self.drawn[draw.pick(len(self.drawn))], draw.rng
        centre = int(rng.choice(_centres(recording) or list(recording.truths)))
        height, width = recording.inputs[0].shape[:2]
        rows, cols = _draw_box((height, width), self.side, rng)
        across, down = rng.choice([1, -1], 2) if self.config.augment else (1, 1)

        def cut(picture: Picture) -> np.ndarray:
            return picture.array[rows.start : rows.stop, cols.start : cols.stop][::down, ::across]

        # Upside down the scan would run upwards, unless time runs backwards too.
        around = np.clip(centre + down * np.arange(-1, 2), 0, len(recording.inputs) - 1).tolist()
        times = row_times(rows, height)[::down] * int(down)
        if self.knows_readout and recording.readout is not None:
            times *= recording.readout
        return _sample([cut(recording.inputs[index]) for index in around], cut(recording.truths[centre]), times)

    def examples(self) -> list[Scene]:
        def scene(recording: Recording) -> Scene:
            name, inputs, truths = recording.name, recording.inputs, recording.truths
            return Scene(
                name,
                MadeClip(name, range(len(inputs)), lambda index: inputs[index].array),
                MadeClip(name, list(truths), lambda index: truths[index].array),
                {} if recording.readout is None else {"readout": recording.readout},
                recording.first,
            )

        return [scene(recording) for recording in self.recordings]

    def split(self, share: float) -> tuple[Recorded, Recorded]:
        kept, held = hold_out(list(dict.fromkeys(recording.name for recording in self.drawn)), share, str)
        parts = [Recorded([r for r in self.recordings if r.name in names], self.config) for names in (kept, held)]
        for part in parts:
            part.knows_readout = self.knows_readout
        return parts[0], parts[1]


class Simulated(Dataset):
    knows_readout = True

    def __init__(self, footage: Sequence[Footage], config: DataConfig) -> None:
        self.footage, self.config = footage, config
        self.files = list(dict.fromkeys(each.path for each in footage))

    def sample(self, draw: Draw) -> Sample:
        settings, rng = self.config.simulate, draw.rng
        box = _draw_box(settings.size, self.config.patch, rng)
        take = film(self.footage[draw.pick(len(self.footage))], settings, 3, rng, box)
        times = take.readout * row_times(take.rows, take.size[0])
        return _sample([take.rolling(time, rng) for time in (-1, 0, 1)], take.truth(0), times)

    def examples(self) -> list[Scene]:
        return [simulated_scene(each, SCORED, SCORED_FRAMES) for each in self.footage]

    def split(self, share: float) -> tuple[Simulated, Simulated]:
        parts = hold_out(self.files, share, lambda path: path.name)  # by file, as a video's shots look alike
        kept, held = (Simulated([f for f in self.footage if f.path in files], self.config) for files in map(set, parts))
        return kept, held


def film(
    footage: Footage,
    settings: Simulation,
    frames: int,
    rng: np.random.Generator,
    box: tuple[range, range] | None = None,
) -> Take:
    def backdrop(focus: complex) -> Backdrop:
        return footage.backdrop(focus, frames, settings.video_step, rng)

    return draw_take(backdrop, settings, frames, rng, box)


def simulated_scene(footage: Footage, settings: Simulation, frames: int) -> Scene:
    """A clip with its truth, which the footage's name alone decides."""
    name, middle = footage.name, (frames - 1) / 2
    seed = zlib.crc32(name.encode(errors="replace"))

    def take() -> Take:  # drawn anew each time, since keeping one would keep its file open
        return film(footage, settings, frames, np.random.default_rng(seed))

    return Scene(
        name,
        MadeClip(name, range(frames), lambda i: take().rolling(i - middle, np.random.default_rng([seed, i]))),
        MadeClip(name, range(frames), lambda i: take().truth(i - middle)),
        {"readout": take().readout},
    )


def open_data(root: Path, splits: Sequence[str], config: DataConfig) -> Recorded | Simulated:
    """The recorded pairs in the first of `splits` that `root` has, or else pairs made from its stills and videos."""
    if root.is_file():
        folder, paths = root.parent, [root]
    else:
        folder = choose_split(root, splits)
        if recordings := find_recordings(folder, config.lmdb_size):
            return Recorded(recordings, config)
        if not (paths := list_files(folder, {*PHOTO.suffixes, *VIDEO_SUFFIXES}, recursive=True)):
            raise holds_no(folder, "pictures or videos")
    log.info("%s has no rolling and global pairs, so pairs are simulated from its pictures.", root)
    if config.patch > min(config.simulate.size):
        raise PixmendError(f"data.patch {config.patch} exceeds data.simulate.size, {list(config.simulate.size)}.")
    loaded = load_all(paths, partial(load_footage, root=folder, video_frames=config.video_frames))
    return Simulated([each for shots in loaded for each in shots], config)
