"""The samples that FGT and LAFC train on."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from pixmend.contracts import Dataset, Draw, Example, Sample
from pixmend.data.checks import hold_out, load_all
from pixmend.media.flow import FLOW
from pixmend.ops.colour import to_float, to_grey
from pixmend.ops.fill import laplace_fill, smooth_fill
from pixmend.tasks.inpaint.config import DataConfig
from pixmend.tasks.inpaint.footage.shapes import paint_outlines, random_outlines
from pixmend.tasks.inpaint.footage.shots import Shot, estimator_for, load_shots
from pixmend.tasks.inpaint.layouts import Source, find_sources
from pixmend.tasks.inpaint.motion.completion import INTERVAL
from pixmend.tasks.inpaint.options import InpaintOptions
from pixmend.tasks.inpaint.scoring import Benchmark

Video = tuple[Source, list[Shot]]


def load_videos(root: Path, config: DataConfig, shortest: int, device: str) -> list[Video]:
    estimator = estimator_for(config.flow, device)
    return load_all(
        find_sources(root), lambda source: (source, load_shots(source, config.size, shortest, config.flow, estimator))
    )


def flow_edges(flow: np.ndarray) -> np.ndarray:
    """(H, W) bool: Canny edges (σ 1, thresholds 0.1 and 0.2) of the flow's colour rendering, in grey."""
    scale = 4000  # OpenCV takes its slopes as 16-bit integers
    smooth = cv2.GaussianBlur(scale * to_grey(to_float(FLOW.preview(flow))), (0, 0), 1)
    across, down = (cv2.Sobel(smooth, cv2.CV_32F, *order).astype(np.int16) for order in ((1, 0), (0, 1)))
    return cv2.Canny(across, down, 0.1 * scale, 0.2 * scale, L2gradient=True) > 0


def _channels_first(arrays: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    return np.moveaxis(np.asarray(arrays), -1, -3)


@dataclass
class Samples(Dataset):
    """An epoch takes one sample from each video. `flows` is how many a flow network reads, or 0 if there is none."""

    videos: Sequence[Video]
    config: DataConfig
    protocol: Benchmark
    flows: int

    def __post_init__(self) -> None:
        self.files = [
            path for source, _ in self.videos for paths in (source.paths, *source.flow_files()) for path in paths
        ]

    @abstractmethod
    def cut(self, shot: Shot, outlines: Sequence[np.ndarray], rng: np.random.Generator) -> Sample:
        """A sample from a shot that has these mask outlines."""

    def sample(self, draw: Draw) -> Sample:
        shots, rng = self.videos[draw.pick(len(self.videos))][1], draw.rng
        lengths = np.array([len(shot) for shot in shots])
        shot = shots[rng.choice(len(shots), p=lengths / lengths.sum())]
        return self.cut(shot, random_outlines(rng, shot.size, len(shot)), rng)

    def examples(self) -> list[Example]:
        options = InpaintOptions(frames=self.config.validation_frames)
        return [self.protocol.example(source, options) for source, _ in self.videos]

    def split(self, share: float) -> tuple[Self, Self]:
        kept, held = hold_out(self.videos, share, lambda video: video[0].name)
        return replace(self, videos=kept), replace(self, videos=held)

    def holed_flows(
        self, shot: Shot, outlines: Sequence[np.ndarray], index: int, backward: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """What a flow network reads to complete one flow: Laplace fills (K, 2, H, W), and holes (K, 1, H, W)."""
        indices = np.clip(index + INTERVAL * (np.arange(self.flows or 1) - self.flows // 2), 0, len(shot) - 2).tolist()
        holes = paint_outlines([outlines[i + backward] for i in indices], shot.size)
        fill = laplace_fill if self.flows else lambda flow, hole: smooth_fill(flow, ~hole)
        flows = [shot.flow(i, backward) for i in indices]
        if (holes == holes[0]).all():  # a still mask needs only one solve
            filled = np.split(fill(np.dstack(flows), holes[0]), len(flows), axis=2)
        else:
            filled = [fill(flow, hole) for flow, hole in zip(flows, holes, strict=True)]
        return _channels_first(filled), holes[:, None]


class FrameSamples(Samples):
    """`target` (T, 3, H, W) uint8 and `hole` (T, 1, H, W) bool, for distinct frames from anywhere in a shot.

    `flows` (T, K, 2, H, W) and `flow_holes` (T, K, 1, H, W) are what completes each frame's forward flow.
    """

    def cut(self, shot: Shot, outlines: Sequence[np.ndarray], rng: np.random.Generator) -> Sample:
        indices = np.sort(rng.choice(len(shot), self.config.frames, replace=False))
        flows, flow_holes = zip(
            *(self.holed_flows(shot, outlines, min(i, len(shot) - 2)) for i in indices), strict=True
        )
        sample = {
            "target": _channels_first([shot.frame(i) for i in indices]),
            "hole": paint_outlines([outlines[i] for i in indices], shot.size)[:, None],
            "flows": np.stack(flows),
            "flow_holes": np.stack(flow_holes),
        }
        return _varied(sample, rng) if self.config.augment else sample


def _varied(sample: dict[str, np.ndarray], rng: np.random.Generator) -> Sample:
    """Flips, shuffled channels and negatives, which keep a few videos from being learned by heart."""
    for axis, component in ((-1, 0), (-2, 1)):
        if rng.random() < 0.5:
            sample["flows"][:, :, component] *= -1
            sample = {key: np.flip(array, axis) for key, array in sample.items()}
    target = sample["target"][:, rng.permutation(3)]
    return sample | {"target": 255 - target if rng.random() < 0.5 else target}


class FlowSamples(Samples):
    """`flows` and `flow_holes` around a `target` flow (2, H, W) from `frame` to `other`, and its `edges`."""

    def cut(self, shot: Shot, outlines: Sequence[np.ndarray], rng: np.random.Generator) -> Sample:
        index, backward = int(rng.integers(len(shot) - 1)), bool(rng.random() < 0.5)
        flows, holes = self.holed_flows(shot, outlines, index, backward)
        target = shot.flow(index, backward)
        return {
            "flows": flows,
            "flow_holes": holes,
            "target": _channels_first(target),
            "frame": _channels_first(shot.frame(index + backward)),
            "other": _channels_first(shot.frame(index + 1 - backward)),
            "edges": flow_edges(target)[None],
        }
