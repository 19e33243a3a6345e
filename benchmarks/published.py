"""The five published networks at full size: a run, and a training step beside a plain loop."""

import json
import os
import pickle
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import inputs
from grid import rooms
from harness import DEVICE, PEERS, PYTHON, Cost, Row, measure, shared
from in_python import step_flops
from jobs import Run, Train, both_ways, training_step


def against_plain_loop(work: str, job: Train, folder: Path, peer: str = "plain float32 loop") -> Row:
    row = training_step(work, job, folder, python_too=False)
    (folder / "job.pickle").write_bytes(pickle.dumps(job))
    command = [*PYTHON, PEERS / "plain_loop.py", folder / "job.pickle"]
    paths = os.pathsep.join([str(PEERS.parent), os.environ.get("PYTHONPATH", "")])
    plain = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": paths}))
    # With a checkpoint the plain loop runs spandrel's module, whose arithmetic is not ours.
    return replace(row, gigaflops=0 if job.init else step_flops(job) / 1e9, peer=peer, peer_cost=Cost(*plain))


def published_runs(folder: Path) -> Iterator[Row]:
    def job(task: str, name: str, source: Path, suffix: str, **options: object) -> Run:
        return Run(task, source, folder / f"out{suffix}", {"model": inputs.published(folder, name), **options})

    panorama, box = inputs.photo(folder, 1024, 512, ".jpg"), {"box": "168,72,96,96"}
    jobs = {
        "SRConvNet x4, 960×540": job("upscale", "srconvnet_x4", inputs.photo(folder, 960, 540), ".png"),
        "JCD, 3 frames of 640×480": job("unroll", "jcd", inputs.clip(folder, 640, 480, 3), ".mp4", readout=1),
        "FGT, 10 frames of 432×240": job("inpaint", "fgt", inputs.clip(folder, 432, 240, 10), ".mp4", **box),
        "SR-iTMO, 1024×512 to 4096×2048": job("hdr", "sritmo", panorama, ".exr", scale=4),
        "S2Net with Swin-B, 1024×512": job("depth", "s2net_swin", panorama, ".exr"),
    }
    for work, run in jobs.items():
        small = replace(run, source=inputs.photo(folder, 256, 128, ".jpg"))
        warm_up = small if run.task in ("upscale", "hdr") else run
        for _ in range(2 if run.output.suffix == ".exr" else 0):  # these two are converted by their second use
            measure(warm_up.command())
        yield both_ways(work, run, warm_up, folder)


def published_steps(folder: Path) -> Iterator[Row]:
    """A CPU takes a small batch. JCD goes without VGG-19, and FGT without LAFC, which would need their weights."""
    data = shared() / "data"
    jobs = [
        ("SRConvNet", "upscale/srconvnet", data / "sr/train", 4, 32, {"data.exclude": ["t91_*"]}),
        ("JCD", "unroll/jcd", data / "sr/train", 1, 8, {"losses": {"charbonnier_colour": 10, "variation": 0.1}}),
        ("FGT", "inpaint/fgt", data / "video/davis", 1, 2, {"flow_model": None}),
        ("SR-iTMO", "hdr/sritmo", data / "hdr/train", 2, 32, {}),
        ("S2Net with Swin-B", "depth/s2net", rooms(folder), 1, 8, {"model.pretrained": False}),
    ]
    for name, recipe, source, on_cpu, on_gpu, keys in jobs:
        size, lap, workers = (on_cpu, 1, {"workers": 0}) if DEVICE == "cpu" else (on_gpu, 20, {})
        job = Train(recipe, source, folder / "run", {"batch_size": size, **workers, **keys}, lap)
        yield against_plain_loop(f"{name}, batch {size}", job, folder)
