"""The figures of docs/upscale.md: `python benchmarks/upscale.py [CASE]...`."""

import json
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from PIL import Image

import pixmend
from harness import PIXMEND, PYTHON, Timer, matrix_rate, measure, shared, side_by_side
from pixmend.media.frame import Frame
from pixmend.media.photo import PHOTO
from pixmend.ops.resize import resize

SPANDREL = [*PYTHON, Path(__file__).parent / "peers/spandrel_script.py"]


def photo(folder: Path, height: int, width: int, suffix: str = ".png") -> Path:
    pixels = PHOTO.read(shared() / "data/depth/rgb_only/quattro_canti.jpg").pixels
    PHOTO.write(Frame(resize(pixels, (height, width), "area")), path := folder / f"{width}x{height}{suffix}")
    return path


def upscale(source: Path, output: Path, *more: object) -> list[object]:
    return [*PIXMEND, "upscale", source, "-o", output, "--overwrite", *more]


def span(folder: Path) -> None:
    model, source = shared() / "data/sr/checkpoints/span_x4.safetensors", photo(folder, 540, 960)
    ours = upscale(source, folder / "ours.png", "--model", model)
    measure(ours)
    costs = side_by_side({"pixmend": ours, "spandrel": [*SPANDREL, model, source, folder / "theirs.png"]})
    apart = np.abs(np.subtract(*(PHOTO.read(folder / f"{who}.png").pixels for who in ("ours", "theirs")), dtype=int))
    print(f"span_x4, 960x540: pixmend {costs['pixmend']}; spandrel {costs['spandrel']}")
    print(f"  {costs['spandrel'].seconds / costs['pixmend'].seconds:.1f}x; at most {apart.max()} level apart")


def srconvnet(folder: Path) -> None:
    import torch

    weights = runpy.run_path(str(shared() / "reference/weights.py"))["state_dict"](shared() / "reference/srconvnet_x4")
    torch.save(weights, folder / "srconvnet.pt")
    command = upscale(photo(folder, 540, 960), folder / "out.png", "--model", folder / "srconvnet.pt")
    print(f"SRConvNet x4, 960x540: {measure(command)}")


def large(folder: Path) -> None:
    measure(upscale(photo(folder, 90, 160), folder / "out.jpg", "--scale", 2))
    command = upscale(photo(folder, 4000, 6000, ".jpg"), folder / "out.jpg", "--scale", 2)
    print(f"Built-in x2, 24 megapixels: {measure(command)}")


def small(folder: Path) -> None:
    ours = upscale(photo(folder, 180, 320), folder / "out.png")
    first = measure(ours)
    costs = side_by_side({"pixmend": ours, "import torch": [*PYTHON, "-c", "import torch"]}, repeats=5)
    print(
        f"Built-in x4, 320x180: {costs['pixmend']} (first of these runs {first}); import torch {costs['import torch']}"
    )


def batch(folder: Path) -> None:
    model, source = shared() / "data/sr/checkpoints/span_x4.safetensors", folder / "photos"
    pixels, rng = PHOTO.read(shared() / "data/depth/rgb_only/braunschweig.jpg").pixels, np.random.default_rng(0)
    source.mkdir()
    for index, (top, left, height, width) in enumerate(rng.integers((0, 0, 100, 100), (300, 800, 200, 200), (200, 4))):
        PHOTO.write(Frame(pixels[top : top + height, left : left + width]), source / f"{index}.png")
    measure(upscale(photo(folder, 540, 960), folder / "out.png", "--model", model))
    ours, theirs = upscale(source, folder / "ours", "--model", model), [*SPANDREL, model, source, folder / "theirs"]
    costs = side_by_side({"pixmend": ours, "spandrel": theirs}, repeats=1)
    print(f"span_x4, 200 small photos: pixmend {costs['pixmend']}; spandrel {costs['spandrel']}")


def fastest(works: Mapping[str, Callable[[], object]]) -> str:
    """The best of four turns each."""
    times: dict[str, list[float]] = {name: [] for name in works}
    for name, work in [*works.items()] * 4:
        with Timer() as timer:
            work()
        times[name].append(timer.seconds)
    return "; ".join(f"{name} {min(seconds):.3f} s" for name, seconds in times.items())


def network(folder: Path) -> None:
    import onnxruntime
    import openvino

    [path], mend = pixmend.export("upscale/x4", folder / "x4.onnx"), pixmend.load("upscale/x4")
    pixels = PHOTO.read(photo(folder, 540, 960)).pixels
    image = np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32) / 255
    plain = openvino.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    session = onnxruntime.InferenceSession(path)
    works = {
        "pixmend": lambda: mend(pixels),
        "without int8": lambda: mend(pixels, int8=False),
        "OpenVINO": lambda: plain(image),
        "ONNX Runtime": lambda: session.run(None, {"image": image}),
    }
    print(f"Built-in x4, 960x540, in memory: {fastest(works)}")


def step(_: Path) -> None:
    import spandrel
    import torch

    from pixmend.api.models import open_model
    from pixmend.tasks.upscale import TASK

    path = shared() / "data/sr/checkpoints/span_x4.safetensors"
    inputs, targets = torch.rand(16, 3, 48, 48), torch.rand(16, 3, 192, 192)

    def stepper(module: torch.nn.Module) -> Callable[[], None]:
        optimiser = torch.optim.Adam(module.train().parameters(), 1e-6)

        def once() -> None:
            torch.nn.functional.l1_loss(module(inputs), targets).backward()
            optimiser.step()
            optimiser.zero_grad()

        return once

    modules = {
        "pixmend": open_model(path).instantiate(TASK),
        "spandrel": spandrel.ModelLoader().load_from_file(path).model,
    }
    print(f"SPAN training step, 16 patches of 48x48: {fastest({name: stepper(m) for name, m in modules.items()})}")


def quick(folder: Path) -> None:
    data = shared() / "data/sr"
    cost = measure([*PIXMEND, "train", "upscale/quick", "--data", data / "train", "--out", folder / "run"])
    command = [*PIXMEND, "eval", "upscale", "--data", data / "Set5", "--model", folder / "run", "--json"]
    scores = json.loads(subprocess.check_output(list(map(str, command))))
    print(f"upscale/quick: {cost}; Set5 x4 {scores['mean']['psnr']:.2f} dB")


def quality(folder: Path) -> None:
    """Each built-in model on both benchmarks, and on Set14 with its inputs saved as JPEG at quality 60."""
    data = shared() / "data/sr"
    for scale in (2, 3, 4):
        jpeg = folder / f"x{scale}"
        (jpeg / "LR").mkdir(parents=True)
        (jpeg / "HR").symlink_to(data / "Set14/HR")
        for path in (data / f"Set14/LR_bicubic/X{scale}").iterdir():
            Image.open(path).save(jpeg / f"LR/{path.stem}.jpg", quality=60)
        built_in = f"upscale/x{scale}"
        rows = [("bicubic", None), (built_in, None), (built_in, False)]
        for model, int8 in rows + [(data / "checkpoints/spanf_x4.safetensors", None)] * (scale == 4):
            sets = data / "Set5", data / "Set14", jpeg
            means = [pixmend.evaluate("upscale", source, model, scale=scale, int8=int8).mean for source in sets]
            cells = (f"{mean['psnr']:.2f} / {mean['ssim']:.4f}" for mean in means)
            print(f"x{scale} {Path(model).name}{' float32' * (int8 is False)}", *cells, sep=" | ", flush=True)


def loader(_: Path) -> None:
    from pixmend.api.training import open_recipe
    from pixmend.training.batches import load_batch

    for name in ("upscale/quick", "upscale/fast"):
        task, recipe = open_recipe(name, {})
        dataset = task.training(recipe, None).dataset(shared() / "data/sr/train", validation=False)
        with Timer() as timer:
            for start in range(0, 8000, 16):
                load_batch(dataset, 0, range(start, start + 16))
        print(f"Loader of {name}, one core: {8000 / timer.seconds:,.0f} patches/s")


def startup(_: Path) -> None:
    print(f"pixmend --help: {side_by_side({'help': [*PIXMEND, '--help']}, repeats=5)['help']}")


if __name__ == "__main__":
    cases = {
        case.__name__: case
        for case in (span, batch, small, network, srconvnet, large, step, quick, quality, loader, startup)
    }
    print(f"Matrix rate: {matrix_rate():.0f} GFLOP/s")
    for name in sys.argv[1:] or cases:
        with tempfile.TemporaryDirectory() as scratch:
            cases[name](Path(scratch))
