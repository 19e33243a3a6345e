"""The wheel in `dist`, installed outside the checkout and used offline. `make wheel` builds it and runs this file."""

import subprocess
import sys
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import av
import numpy as np
import OpenEXR
import pytest
from PIL import Image

from contract.cases.inpaint import pan
from install import ROOT, NewUser, brought_by
from pixmend.media.video import write_video
from support import photo


@pytest.fixture(scope="module")
def wheel():
    [path] = (ROOT / "dist").glob("pixmend-*.whl")
    return path


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    """The `bin` of an environment with the wheel and its dependencies alone. Those are links, to save 6 GB."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/python*/site-packages")
    [declared] = metadata.distributions(path=[str(wheel)])
    for library in brought_by(declared.requires).values():
        for name in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(library.locate_file(name))
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-index", "--no-compile", wheel], check=True)
    return folder / "bin"


@pytest.fixture
def pixmend(programs, tmp_path):
    """Runs the installed command in `tmp_path`, beside a panorama and a clip."""
    Image.fromarray(photo(64, 128)).save(tmp_path / "photo.jpg")
    write_video(pan(6), tmp_path / "clip.mp4")
    user = NewUser(tmp_path)
    yield lambda line, **expected: user.run(programs / "pixmend", *line.split(), **expected)
    assert user.attempts == []


def test_the_demo_beats_bicubic(pixmend, tmp_path):
    table = [line.split() for line in pixmend("demo").stdout.splitlines()]

    assert table[2][0] == "bicubic"
    assert float(table[1][1]) > float(table[2][1])
    assert "<script" in (tmp_path / "pixmend-demo/upscale/run/report.html").read_text()


def shape(path):
    if path.suffix == ".mp4":
        with av.open(path) as video:
            return np.shape([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])
    if path.suffix == ".exr":
        return OpenEXR.File(str(path)).channels()["RGB"].pixels.shape
    return np.shape(np.load(path) if path.suffix == ".npy" else Image.open(path))


JOBS = {
    "upscale": ("photo.jpg", "big.jpg", (256, 512, 3)),
    "unroll": ("clip.mp4", "straight.mp4", (6, 48, 80, 3)),
    "inpaint": ("clip.mp4 --box 30,20,8,8", "clean.mp4", (6, 48, 80, 3)),
    "hdr": ("photo.jpg", "light.exr", (64, 128, 3)),
    "depth": ("photo.jpg", "depth.npy", (64, 128)),
}


@pytest.mark.parametrize("task", JOBS)
def test_a_task_runs(pixmend, tmp_path, task):
    words, output, expected = JOBS[task]

    pixmend(f"{task} {words} -o {output}")

    assert shape(tmp_path / output) == expected


def test_the_version_is_the_wheels(pixmend, wheel):
    assert pixmend("--version").stdout.split() == wheel.name.split("-")[:2]


def test_a_missing_extra_names_a_command_for_that_environment(pixmend, programs):
    message = pixmend("export upscale/x2 -o x2.onnx", status=1).stderr

    assert f"{programs / 'python'} -m pip install" in message
    assert all(f"'{library}>=" in message for library in ("onnx", "onnxruntime", "onnxscript"))


def test_the_checkout_and_the_development_libraries_are_out_of_reach(programs, tmp_path):
    code = (
        "import importlib.util, sys; print(*(getattr(importlib.util.find_spec(n), 'origin', 0) for n in sys.argv[1:]))"
    )

    ours, *others = (
        NewUser(tmp_path).run(programs / "python", "-c", code, "pixmend", "pytest", "skimage").stdout.split()
    )

    assert Path(ours).is_relative_to(programs.parent)
    assert others == ["0", "0"]


def test_it_holds_the_whole_package_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist() if ".dist-info/" not in entry.filename}
        assert any(name.endswith(".dist-info/licenses/LICENSE") for name in archive.namelist())
    kinds = ["**/*.py", "py.typed", "tasks/*/recipes/*.yaml", "tasks/*/weights/*.safetensors", "tasks/*/weights/*.yaml"]
    kinds += [f"evaluation/page/*.{suffix}" for suffix in ("html", "css", "js")]
    kinds += ["media/samples/*.webp", "media/samples/CREDITS.md"]
    wanted = [list((ROOT / "src/pixmend").glob(kind)) for kind in kinds]

    assert all(wanted)
    assert set(sizes) == {path.relative_to(ROOT / "src").as_posix() for paths in wanted for path in paths}
    assert sum(size for name, size in sizes.items() if name.endswith(".safetensors")) < 15_000_000
