"""The command line and the Python API, as a newcomer meets them."""

import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pixmend
from pixmend.tasks import SUMMARIES
from support import cli

COMMANDS = [*SUMMARIES, *(f"eval {task}" for task in SUMMARIES), "train", "report", "demo", "rooms", "export", "recipe"]


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", ["", "eval"])
def test_no_summary_is_cut_short(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    listing = cli(*command.split(), "--help").out.partition("Commands:")[2]

    assert all(task in listing for task in SUMMARIES)
    assert "..." not in listing


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    assert cli(*command.split(), "-h").out.startswith(f"Usage: pixmend {command} ")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("upscale a.jpg b.jpg -o big", "Name one file or folder"),
        ("train upscale/tiny --data photos --out run --steps 5", "steps=500"),
        ("upscal a.jpg -o b.jpg", "Did you mean 'upscale'?"),
        ("list dept", "Did you mean depth?"),
        ("demo unrol", "Did you mean unroll?"),
        ("demo --device gpu", "Choose from: auto, cpu"),
        ("eval --data photos", "The task comes first"),
        ("eval upscale/x4 --data photos", "--model MODEL"),
        ("eval upscale --data photos --report scores.pdf", "end its name in .html"),
        ("report run -o run/model.safetensors --overwrite", "end its name in .html"),
    ],
)
def test_a_slip_gets_advice_and_leaves_nothing(line, advice, tmp_path):
    outcome = cli(*line.split())

    assert outcome.code
    assert advice in outcome.err
    assert not list(tmp_path.iterdir())


def test_a_picture_is_not_printed_as_a_recipe(photos):
    assert "0.png cannot be read as YAML" in cli("recipe", photos / "0.png").err


def test_a_task_that_is_called_as_a_function_names_the_way():
    with pytest.raises(AttributeError, match=r"pixmend.load\('hdr'\)"):
        pixmend.hdr("pano.jpg")


def test_one_task_can_be_listed_alone():
    listing = cli("list", "hdr").out

    assert "hdr/sritmo" in listing
    assert "terms:" in listing
    assert "upscale/" not in listing


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("u", {"upscale", "unroll"}),
        ("eval de", {"depth"}),
        ("unroll --rea", {"--readout"}),
        ("eval depth --max", {"--max-depth"}),
        ("demo in", {"inpaint"}),
        ("train hdr/t", {"hdr/tiny"}),
        ("upscale in.png --model upscale/x", {"upscale/x2", "upscale/x3", "upscale/x4"}),
        ("export h", set()),  # left to the shell, which has a file to offer
    ],
)
def test_words_are_completed(typed, offered, monkeypatch):
    Path("handmade.pth").touch()
    monkeypatch.setenv("_PIXMEND_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"pixmend {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))

    assert set(cli().out.split()) == offered


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_with_the_script_that_it_is_given():
    script = 'eval "$(pixmend --show-completion; true)"; COMP_WORDS=(pixmend ups); COMP_CWORD=1'
    script += '; _pixmend_completion pixmend; echo "${COMPREPLY[@]}"'
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    assert subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path}, text=True) == "upscale\n"


@pytest.mark.parametrize("name", pixmend.__all__)
def test_a_public_name_is_listed_documented_and_typed(name):
    public = getattr(pixmend, name)

    assert name in dir(pixmend)
    assert public.__doc__
    if inspect.isfunction(public):
        assert set(public.__annotations__) == {*inspect.signature(public).parameters, "return"}
