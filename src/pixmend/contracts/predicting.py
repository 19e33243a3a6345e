"""The contract between a method and the runner."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Final, Literal

import numpy as np

from pixmend.errors import PixmendError
from pixmend.media.cuts import mark_cuts
from pixmend.media.frame import Frame, Size
from pixmend.ops.resize import round_up

if TYPE_CHECKING:
    import torch
    from torch import Tensor, nn

Architecture = dict[str, Any]
"""JSON from which a task builds a network: its `name`, its sizes, and whatever a predictor must know."""
RUN_AND_EVAL: Final = "run", "eval"


def option(default: Any, help: str, commands: Sequence[Literal["run", "eval"]] = ("run",)) -> Any:
    """A field of `Options`, with its line for `--help` and the commands that take it."""
    return field(default=default, metadata={"help": help, "commands": commands})


@dataclass(frozen=True)
class Options:
    """A task's own settings for a job. Each field is a flag of its command and a keyword in Python."""

    device: str = field(default="auto", kw_only=True, metadata={"help": "", "commands": ()})
    """The job's device, for a method that brings a network of its own."""

    def extras(self) -> list[str]:
        """The keys that results will have in `Frame.extras`, so that their files can be checked first."""
        return []


@dataclass(frozen=True)
class Calibration:
    """Typical inputs, from which int8 arithmetic takes its ranges. `key` names them in the graph cache."""

    key: str
    inputs: Callable[[], Sequence[np.ndarray]] = field(compare=False, repr=False)


class Network(ABC):
    """A loaded model. Nothing is built, and PyTorch is not imported, until it is needed."""

    architecture: Architecture
    built_in: bool = False
    on_gpu: bool = False
    """If so, larger tiles and several frames at once pay."""

    @property
    @abstractmethod
    def device(self) -> torch.device: ...

    @property
    @abstractmethod
    def module(self) -> nn.Module:
        """The PyTorch module, in evaluation mode on its device."""

    @abstractmethod
    def run(
        self, work: Callable[[], Tensor], *, half: bool = False, forget: Callable[[], object] = lambda: None
    ) -> np.ndarray:
        """What `work` makes with `module`, as float32. It runs without gradients, one thread at a time.

        Args:
            half: A GPU may use float16. If that overflows, `work` is repeated in float32.
            forget: Called before that, to drop whatever `work` has kept.
        """

    @abstractmethod
    def eager(
        self, method: str = "forward", *, half: bool = False, eight_bit: bool = False
    ) -> Callable[..., np.ndarray]:
        """That method of the module, from float32 arrays to one, run by PyTorch.

        Args:
            half: As for `run`.
            eight_bit: The method maps one (B, C, H, W) picture in 0..1 to another, and the function takes
                and gives them as (B, H, W, C) uint8. It refuses a result that is not finite.
        """

    @abstractmethod
    def compiled(
        self,
        method: str = "forward",
        *,
        pixels: int,
        free_size: bool = True,
        tiled: bool = False,
        half: bool = False,
        eight_bit: bool = False,
        int8: Calibration | None = None,
        padding: Footprint | None = None,
    ) -> Callable[..., np.ndarray]:
        """Like `eager`, on the fastest back end that gives the same result.

        The array returned is valid only until the calling thread's next call.

        Args:
            pixels: About how many input pixels the job has; a small one-off job skips conversion,
                and a large one gets code for its very size.
            free_size: All arguments are (B, C, H, W) with one H and W, and one graph can serve all sizes.
                Otherwise each set of shapes gets its own graph.
            tiled: Several threads will call at once, so each call should take a share of the cores.
                On a GPU, calls of a free size are joined into batches.
            int8: Allows 8-bit arithmetic in a method of one argument, if on these inputs it stays
                close to float32.
            padding: The `multiple`, `minimum` and `square` that a free size must keep to.
        """


@dataclass(frozen=True)
class Footprint:
    """What a predictor needs around the pixels and frames that it predicts. Lengths are input pixels.

    Attributes:
        context: Frames that it reads on each side. A window never crosses a scene cut.
        chunk: Frames that it predicts in one call.
        tile: The longest side to predict in one call, or None for the whole frame. Tiles may be
            predicted by several threads at once. Given a tile or a halo, the runner takes smaller tiles
            after running out of memory.
        halo: Pixels that it reads on each side of a tile.
        multiple: Regions start at a multiple of this, and are padded to one.
        minimum: Regions are padded to at least this side.
        square: Regions are padded to a square.
        wrap: The left edge continues the right one, so the halo and padding wrap around.
    """

    context: int = 0
    chunk: int = 1
    tile: int | None = None
    halo: int = 0
    multiple: int = 1
    minimum: int = 1
    square: bool = False
    wrap: bool = False

    def padded(self, size: Size) -> Size:
        """The smallest size that is allowed and holds `size`."""
        height, width = (round_up(max(side, self.minimum), self.multiple) for side in size)
        return (max(height, width), max(height, width)) if self.square else (height, width)


@dataclass(frozen=True)
class Region:
    """A box of the output to predict, and the box of the input that it needs, halo and padding included."""

    rows: range
    cols: range
    out_rows: range
    out_cols: range
    size: Size
    out_size: Size
    wrap: bool = False

    def take(self, pixels: np.ndarray) -> np.ndarray:
        """The input box of an (H, W, ...) array. Beyond the frame it wraps or is mirrored."""
        rows, cols = self.rows, self.cols
        box = pixels[rows.start : rows.stop]
        if self.wrap and (cols.start < 0 or cols.stop > self.size[1]):
            box = box.take(np.arange(cols.start, cols.stop), axis=1, mode="wrap")
        else:
            box = box[:, cols.start : cols.stop]
        missing = [(0, len(rows) - box.shape[0]), (0, len(cols) - box.shape[1])]
        if missing == [(0, 0), (0, 0)]:
            return box
        return np.pad(box, missing + [(0, 0)] * (box.ndim - 2), mode="reflect")

    def trim(self, result: np.ndarray) -> np.ndarray:
        """The output box of an (H, W, ...) result that covers the whole input box, at a whole scale."""
        top = self.out_rows.start - self.rows.start * self.out_size[0] // self.size[0]
        left = self.out_cols.start - self.cols.start * self.out_size[1] // self.size[1]
        return result[top : top + len(self.out_rows), left : left + len(self.out_cols)]


@dataclass(frozen=True)
class Window:
    """Consecutive frames of one scene; `targets` indexes those to predict, and the rest are context."""

    frames: Sequence[Frame]
    targets: range

    @property
    def frame(self) -> Frame:
        """The target, for predictors that take one at a time."""
        return self.frames[self.targets.start]


def require_finite(result: np.ndarray, subject: str = "this picture") -> None:
    """Refuse a network's result for `subject`, a file or a frame, before quantising hides its NaNs."""
    if not np.isfinite(result.sum()):
        raise PixmendError(f"The model's result for {subject} is not finite.")


class Predictor(ABC):
    """A method applied to one clip, with or without a network. The runner decodes, tiles and writes."""

    footprint: Footprint = Footprint()

    def output_size(self, size: Size) -> Size:
        """The size of the result for a frame of `size`."""
        return size

    def canvas_size(self, size: Size) -> Size:
        """The size that `predict` fills, where `finish` goes on to resize it."""
        return self.output_size(size)

    def scenes(self, frames: Iterable[Frame]) -> Iterable[Frame]:
        """The frames, with `cut` set where a scene starts. It may read ahead."""
        return mark_cuts(frames) if self.footprint.context else frames

    def prepare(self, frame: Frame) -> Frame:
        """Whole-frame work ahead of `predict`. Called once for each frame, in order."""
        return frame

    @abstractmethod
    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        """The (H, W, C) output box of `region` for each target frame, in the result's own type.

        Unless it is the whole output, it need stay valid only until the calling thread's next call.
        """

    def finish(self, result: Frame) -> Frame:
        """Whole-frame work on an assembled result. Called once for each frame, in order."""
        return result
