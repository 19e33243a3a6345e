"""`load`, and the callable that it returns."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from pixmend.api.models import ModelLike, StrPath, default_model, model_network, open_model, open_network
from pixmend.contracts import Network, Options, Predictor, Task
from pixmend.errors import PixmendError
from pixmend.inference.jobs import Job
from pixmend.inference.outputs import Outputs
from pixmend.inference.runner import run
from pixmend.media.clip import ArrayClip, Clip, open_clip
from pixmend.media.photo import PHOTO
from pixmend.media.video import Encoding
from pixmend.tasks import SUMMARIES, get_task

if TYPE_CHECKING:
    from torch import nn

log = logging.getLogger(__name__)

Source = StrPath | np.ndarray | Sequence[np.ndarray]


def _picture(given: Any) -> np.ndarray:
    if hasattr(given, "getbands") and given.mode not in ("L", "LA", "RGB", "RGBA", "I;16"):
        # As an array, such a Pillow image would be palette indices or inks.
        given = given.convert("RGBA" if given.has_transparency_data else "RGB")
    if isinstance(given, str | os.PathLike):
        raise PixmendError("A list holds the frames of a clip as arrays. For files, name their folder or each in turn.")
    if not hasattr(given, "__len__") and not hasattr(given, "getbands"):
        raise PixmendError(f"Expected a path, a picture or a clip, not {type(given).__name__}.")
    return np.asarray(given)


def _array_clip(source: np.ndarray | Sequence[np.ndarray], is_clip: bool) -> Clip:
    frames = [np.atleast_3d(_picture(frame)) for frame in (source if is_clip else [source])]
    if not frames:
        raise PixmendError("The clip has no frames.")
    for frame in frames:
        if frame.ndim != 3 or frame.shape[2] > 4 or not frame.size or frame.shape != frames[0].shape:
            raise PixmendError(f"Expected pictures of one shape (H, W, C) with 1 to 4 channels, not {frame.shape}.")
        if frame.dtype.kind == "f":
            if not -0.5 <= frame.min() <= frame.max() <= 1.5:
                raise PixmendError(f"Floats should lie in 0..1, but these span {frame.min():g}..{frame.max():g}.")
        elif frame.dtype not in (np.uint8, np.uint16):
            raise PixmendError(f"Expected uint8, uint16 or floats in 0..1, not {frame.dtype}.")
    return ArrayClip([frame.astype(np.float32) if frame.dtype.kind == "f" else frame for frame in frames])


class Mender:
    """A task with its model, to call on arrays and paths."""

    def __init__(self, task: Task, network: Network | None, device: str, options: dict[str, Any]) -> None:
        self.task, self._network, self._device, self.options = task, network, device, options
        self._defaults: dict[str | None, Network | None] = {}
        task.parse_options(options)

    def network(self, options: Options) -> Network | None:
        """The model that was named, or else the task's own choice for these options."""
        if self._network:
            return self._network
        name = default_model(self.task, options)
        if name not in self._defaults:
            self._defaults[name] = open_network(name, self.task, self._device)
        return self._defaults[name]

    def __repr__(self) -> str:
        return f"<pixmend.Mender for {self.task.name}>"

    @overload
    def __call__(self, source: Source, output: None = None, **options: Any) -> np.ndarray: ...

    @overload
    def __call__(self, source: Source, output: StrPath, **options: Any) -> Path: ...

    def __call__(
        self,
        source: Source,
        output: StrPath | None = None,
        *,
        overwrite: bool = False,
        skip_existing: bool = False,
        fps: float | Fraction | str | None = None,
        codec: str | None = None,
        quality: int | None = None,
        lossless: bool = False,
        drop_tracks: bool = False,
        shard: tuple[int, int] = (0, 1),
        **options: Any,
    ) -> np.ndarray | Path:
        """Mend `source` and return the result, or write it to `output` and return that path.

        Args:
            source: A path, a picture of shape (H, W) or (H, W, C), or a clip as (T, H, W, C) or a list.
                Pictures are uint8, uint16 or floats in 0..1, and display results keep that type.
            output: A picture, a video, or a folder, which a final slash marks if it does not exist yet.
            fps, codec, quality, lossless, drop_tracks: How to write a video, as on the command line.
            shard: (rank, size), where several processes are to split the files of one folder.
            options: The task's own, as on its command line.
        """
        settings = self.task.parse_options({"device": self._device} | self.options | options)
        encoding = Encoding(codec, quality, lossless, fps, drop_tracks)
        network = self.network(settings)

        def predictor(clip: Clip) -> Predictor:
            return self.task.predictor(network, settings, clip)

        is_path = isinstance(source, str | os.PathLike)
        is_clip = not is_path and (isinstance(source, list | tuple) or np.ndim(source) == 4)
        if output is not None:
            outputs = Outputs(self.task.output, settings.extras(), overwrite, skip_existing, encoding)
            job = Job(predictor, outputs, self.task.temporal, os.fspath(output).endswith(("/", os.sep)), shard)
            if is_path:
                job.run(Path(source), Path(output))
            else:
                job.write(_array_clip(source, is_clip), Path(output))
            return Path(output)
        if encoding.given():
            raise PixmendError(f"{encoding.given()[0]} applies only when the output is a video.")
        if is_path:
            clip = open_clip(Path(source))
            is_clip, flat = Path(source).is_dir() or clip.count != 1, False
        else:
            clip, flat = _array_clip(source, is_clip), not is_clip and _picture(source).ndim == 2
        for remark in clip.remarks():
            log.info(remark)
        results = [frame.pixels for frame in run(predictor(clip), clip)]
        result = np.stack(results) if is_clip else np.array(results[0], order="C", copy=None)
        return result[..., 0] if (flat or self.task.output is not PHOTO) and result.shape[-1] == 1 else result


def load(
    model: ModelLike | None = None,
    *,
    task: str | Task | None = None,
    network: nn.Module | None = None,
    device: str = "auto",
    **options: Any,
) -> Mender:
    """Load a model, to call on arrays and paths.

    Args:
        model: A task's name (for its default method), a built-in model, a file, a run folder,
            `hf://owner/repo/file`, or your own module.
        task: Needed only with your own module or your own task.
        network: Your own module, to receive the weights of a model that was trained from one.
        options: The task's own, as defaults for each call.
    """
    if isinstance(model, str) and model in SUMMARIES and task is None:
        model, task = None, model
    known = None if task is None else get_task(task)
    if isinstance(model, str | os.PathLike):
        opened = open_model(model, known)
        known = known or get_task(opened.task)
        return Mender(known, model_network(opened, known, device, network), device, options)
    if known is None:
        raise PixmendError(f"Say what the model is for, with task= one of: {', '.join(SUMMARIES)}.")
    return Mender(known, open_network(model, known, device), device, options)
