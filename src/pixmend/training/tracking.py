"""Where a run's figures and pictures go: `metrics.jsonl`, TensorBoard and W&B."""

import io
import json
import os
import sys
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from PIL import Image

from pixmend.errors import PixmendError, first_line, import_extra
from pixmend.evaluation.scoring import strict_json
from pixmend.files import atomic
from pixmend.training.folder import RunFolder


def show(values: Mapping[str, float]) -> str:
    return "  ".join(f"{name} {value:.5g}" for name, value in values.items())


class _TensorBoard:
    """Writes events itself: PyTorch's writer does so from a thread, where a full disk goes unnoticed."""

    def __init__(self, folder: RunFolder, step: int, stack: ExitStack) -> None:
        from tensorboard.compat.proto import event_pb2
        from tensorboard.summary.writer.record_writer import RecordWriter

        self._event: Any = vars(event_pb2)["Event"]
        folder.tensorboard.mkdir(exist_ok=True)
        path = folder.tensorboard / f"events.out.tfevents.{time.time():.6f}"
        self._writer = RecordWriter(stack.enter_context(path.open("wb")))
        self._write(0, file_version="brain.Event:2")
        self._write(step + bool(step), session_log={"status": "START"})  # hides what earlier files hold from here on

    def _write(self, step: int, **content: Any) -> None:
        self._writer.write(self._event(wall_time=time.time(), step=step, **content).SerializeToString())
        self._writer.flush()

    def figures(self, step: int, values: Mapping[str, float]) -> None:
        self._write(step, summary={"value": [{"tag": _text(k), "simple_value": v} for k, v in values.items()]})

    def picture(self, step: int, name: str, image: Image.Image) -> None:
        file = io.BytesIO()
        image.save(file, "jpeg", quality=90)
        picture = {"height": image.height, "width": image.width, "encoded_image_string": file.getvalue()}
        self._write(step, summary={"value": [{"tag": _text(name), "image": picture}]})


def _text(name: str) -> str:
    return name.encode(errors="replace").decode()  # file names need not be valid Unicode


class _WeightsAndBiases:
    def __init__(self, folder: RunFolder, project: str, stack: ExitStack) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        self._wandb: Any = import_extra("wandb", "wandb")
        identity = folder.path / "wandb" / "run-id"
        if not identity.exists():
            with atomic(identity) as draft:
                draft.write_text(uuid.uuid4().hex[:12])
        # W&B would record the command line, which may hold the --notify URL.
        words, sys.argv = sys.argv, sys.argv[:1]
        try:
            self._run = self._wandb.init(
                project=project,
                name=folder.path.resolve().name,
                id=identity.read_text(),
                resume="allow",
                dir=folder.path,
                config=folder.read_record()["recipe"],
                settings=self._wandb.Settings(console="off", x_disable_meta=True),
            )
        except self._wandb.Error as error:
            raise PixmendError(f"W&B did not start: {first_line(error)}") from error
        finally:
            sys.argv = words
        stack.push(lambda kind, *_: self._run.finish(exit_code=int(kind is not None)))
        self._run.define_metric("*", step_metric="step")  # its own counter cannot go back when a run resumes

    def figures(self, step: int, values: Mapping[str, Any]) -> None:
        self._run.log({"step": step, **values})

    def picture(self, step: int, name: str, image: Image.Image) -> None:
        self.figures(step, {name: self._wandb.Image(image)})


class Tracker(ExitStack):
    """Records figures and pictures. Until it is opened, as on all processes but the first, it does nothing."""

    def __init__(self) -> None:
        super().__init__()
        self._boards: list[_TensorBoard | _WeightsAndBiases] = []
        self._rows: io.TextIOBase | None = None

    def open(self, folder: RunFolder, kept: Sequence[Mapping[str, Any]], step: int, wandb: str | None) -> None:
        """Continue after `step`, from the rows that still hold."""
        with atomic(folder.metrics, durable=True) as draft:
            draft.write_text("".join(json.dumps(row) + "\n" for row in kept))
        self._rows = self.enter_context(folder.metrics.open("a", buffering=1))
        self._boards.append(_TensorBoard(folder, step, self))
        if wandb:
            self._boards.append(_WeightsAndBiases(folder, wandb, self))

    def figures(self, step: int, values: Mapping[str, float]) -> None:
        if self._rows:
            self._rows.write(json.dumps({"step": step, **strict_json(values)}) + "\n")
        for board in self._boards:
            board.figures(step, values)

    def picture(self, step: int, name: str, image: Image.Image) -> None:
        for board in self._boards:
            board.picture(step, name, image)
