"""Upscaling beside the alternatives."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

import inputs
import pixmend
from harness import DEVICE, PEERS, PIXMEND, PYTHON, Row, in_turn, measure, shared, side_by_side
from in_python import flops
from jobs import Run, Train
from pixmend.media.photo import PHOTO
from published import against_plain_loop


def checkpoint(name: str) -> Path:
    return shared() / f"data/sr/checkpoints/{name}.safetensors"


def spandrel(model: Path, source: Path, output: Path) -> list[object]:
    return [*PYTHON, PEERS / "spandrel_script.py", DEVICE, model, source, output]


@contextmanager
def empty_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, PIXMEND_CACHE=cache):
        yield


def photos(folder: Path) -> Iterator[Row]:
    """Community checkpoints, at their first use and with the graph cached. The two results must agree."""
    results = folder / "ours.png", folder / "theirs.png"
    for name in ("span_x4", "dctlsa_x4", "craft_x4"):
        model, sizes = checkpoint(name), [(320, 180), (960, 540)]
        jobs = [Run("upscale", inputs.photo(folder, *size), results[0], {"model": model}) for size in sizes]
        with empty_cache():
            firsts = [measure(jobs[0].command())]
        with empty_cache():
            firsts.append(measure(jobs[1].command()))
            for (width, height), job, first in zip(sizes, jobs, firsts, strict=True):
                ours, theirs = side_by_side(job.command(), spandrel(model, job.source, results[1]), budget=15)
                assert np.abs(np.subtract(*(PHOTO.read(path).pixels for path in results), dtype=int)).max() <= 1
                yield Row(f"`{name}`, {width}×{height}", ours, peer="spandrel", peer_cost=theirs)
                yield Row(f"`{name}`, {width}×{height}, first use", first, peer="spandrel", peer_cost=theirs)


def batches(folder: Path) -> Iterator[Row]:
    """The peer has `span_x4` throughout, since it cannot load the built-in model."""
    model = checkpoint("span_x4")
    variants = {"`span_x4`": {"model": model}, "built-in x4": {}}
    sources = {
        "200 small photos": inputs.small_photos(folder, 200),
        "24 frames of 640×360": inputs.clip(folder, 640, 360, 24),
    }
    for kind, source in sources.items():
        output = folder / f"out{source.suffix}"
        commands = [Run("upscale", source, output, options).command() for options in variants.values()]
        for command in commands:
            measure(command)
        *costs, theirs = side_by_side(*commands, spandrel(model, source, output))
        for name, cost in zip(variants, costs, strict=True):
            yield Row(f"{name}, {kind}", cost, peer="spandrel loop", peer_cost=theirs)


def start_up(folder: Path) -> Iterator[Row]:
    command = Run("upscale", inputs.photo(folder, 320, 180), folder / "out.png").command()
    with empty_cache():
        first = measure(command)
        ours, torch, text = side_by_side(command, [*PYTHON, "-c", "import torch"], [*PIXMEND, "--help"], budget=10)
    yield Row("built-in x4, 320×180", ours, peer="`import torch`", peer_cost=torch)
    yield Row("built-in x4, 320×180, first use", first, peer="`import torch`", peer_cost=torch)
    yield Row("`pixmend --help`", text)


def network(folder: Path) -> Iterator[Row]:
    """Ours also converts from and to 8 bits, which the peers are spared."""
    import onnxruntime
    import openvino

    [path] = pixmend.export("upscale/x4", folder / "x4.onnx")
    mend, span_f = (pixmend.load(model, device="cpu") for model in ("upscale/x4", checkpoint("spanf_x4")))
    pixels = PHOTO.read(inputs.photo(folder, 960, 540)).pixels
    image = np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32) / 255
    plain = openvino.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or it would slow whatever is timed next
    session = onnxruntime.InferenceSession(path, options)
    peers = {
        "its ONNX in float32 OpenVINO": lambda: plain(image, share_outputs=True),
        "its ONNX in ONNX Runtime": lambda: session.run(None, {"image": image}),
        "itself with `int8=False`": lambda: mend(pixels, int8=False),
        "SPAN-F in pixmend": lambda: span_f(pixels),
    }
    ours, *theirs = in_turn(lambda: mend(pixels), *peers.values())
    work = flops(lambda: mend.network(mend.task.options()).eager()(image)) / 1e9
    for peer, cost in zip(peers, theirs, strict=True):
        yield Row("built-in x4, 960×540 in memory", None, ours, work, peer, cost)


def span_step(folder: Path) -> Iterator[Row]:
    keys = {"batch_size": 16, "data.patch": 192, "data.exclude": ["t91_*"], "optim.lr": 1e-6, "precision": "fp32"}
    job = Train("upscale/tiny", shared() / "data/sr/train", folder / "run", keys, 4, checkpoint("span_x4"))
    yield against_plain_loop("SPAN in float32, 16 patches of 48×48", job, folder, "spandrel's module, plain loop")
