"""The manual's `sh` and `python` fences run as written, offline, on stand-in files. Shell commands train one step."""

import re
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer import TyperException

import pixmend
from docs import PAGES, ROOT, fences, parse, shell_commands
from docs.stand_ins import FRAMES, MASKS, SHRUNK, StandIns, write_pictures
from offline import offline
from pixmend.api import demo
from pixmend.api.catalogue import recipe_summaries, recipe_text
from pixmend.api.training import open_recipe
from pixmend.tasks import SUMMARIES
from support import cli, write_photos

pytestmark = pytest.mark.xdist_group("docs")  # one process, so that graphs and stand-in runs are made once

PUBLISHED_STEPS = 50_000
"""A built-in recipe that is this long is for GPUs, and even its first step is slow."""
ELSEWHERE = re.compile(r"[/~]|hf://|(cuda(:\d+)?|mps|raft|--(lpips|notify|wandb|resume|\w+-completion))$")
"""A word that needs a GPU, a download, a service, an earlier run or the user's own files."""


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    return StandIns(tmp_path_factory.mktemp("stand-ins"))


@pytest.fixture(autouse=True)
def _offline_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "train", lambda *given, **named: pixmend.train(*given, **named, **SHRUNK))
    with offline() as attempts:
        yield
    assert attempts == []


def runs_here(call):
    recipe = call.values.get("recipe")
    published = recipe in recipe_summaries() and open_recipe(recipe, {})[1].steps >= PUBLISHED_STEPS
    return not (published or call.launcher or any(ELSEWHERE.match(word.rpartition("=")[2]) for word in call.words))


def shrinking(call):
    """The words to add to a command. Later ones win."""
    words = ["--overwrite"] * ("overwrite" in call.values)  # alternatives in one fence share their output's name
    if call.path == ["rooms"]:
        words += ["--count", 2]
    if call.path == ["train"]:
        words += ["--devices", 1, "accumulate=1", *(f"{key}={value}" for key, value in SHRUNK.items())]
        words += ["model.pretrained=false"] * bool(getattr(call.recipe().model, "pretrained", False))
    return words


def check_other_program(words):
    """What it names in the checkout exists."""
    for word in words:
        if re.fullmatch(r"(benchmarks|examples|tests|tools)/[\w./-]+", word):
            assert (ROOT / word).exists()
        if extras := re.match(r"(?:\.|pixmend)\[(.*)\]", word):
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            assert set(extras[1].split(",")) <= set(project["optional-dependencies"])
    if words[0] == "make":
        assert set(words[1:]) <= set(re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE))


@pytest.mark.parametrize(
    "code",
    [pytest.param(code, id=f"{page.name}:{line}") for page in PAGES for line, code in fences(page, "sh").items()],
)
def test_shell_examples(code, stand_ins):
    for words in shell_commands(code):
        if (call := parse(words)) is None:
            check_other_program(words)
        elif runs_here(call):
            stand_ins.provide(call)
            outcome = cli(*call.words, *shrinking(call))
            assert outcome.code == 0, f"{' '.join(words)}\n{outcome.err}"
            assert all(Path(path).exists() for path in call.listed("output", "out", "report", "save"))
            if call.target:
                Path(call.target).write_text(outcome.out)
        elif call.path == ["train"]:
            if (recipe := Path(call.values["recipe"])).suffix and not recipe.exists():
                Path(recipe.name).write_text(recipe_text(f"{call.task}/tiny"))
                call.values["recipe"] = recipe.name
            assert call.recipe().task == call.task


@pytest.mark.parametrize("page", [page for page in PAGES if fences(page, "python")], ids=lambda page: page.name)
def test_python_examples(page, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    write_photos(Path("photos"))
    for name in ("photo.jpg", "clip.mp4"):
        write_pictures(Path(name), FRAMES)
    names = {"pixmend": pixmend, "frames": FRAMES, "masks": MASKS}

    for line, code in fences(page, "python").items():
        exec(compile("\n" * (line - 1) + code, page, "exec"), names)


def test_one_line_in_the_table_gives_the_example_task_its_commands(photos, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from denoise import Denoise

    monkeypatch.setitem(sys.modules, "pixmend.tasks.denoise", SimpleNamespace(TASK=Denoise()))
    monkeypatch.setitem(SUMMARIES, "denoise", "Remove noise.")
    Path("mine.yaml").write_text("task: denoise")

    assert cli("train", "mine.yaml", "--data", photos, "--out", "run", "steps=1").code == 0
    assert "psnr" in cli("eval", "denoise", "--data", photos, "--model", "run").out
    assert cli("denoise", photos, "-o", "clean", "--model", "run").code == 0
    assert len(list(Path("clean").iterdir())) == 6


@pytest.mark.parametrize("task", SUMMARIES)
def test_each_demo_leaves_the_files_that_it_names(task):
    advice = cli("demo", task).out.partition("Compare")[2]

    named = [Path(word.rstrip(".")) for word in advice.split() if word.startswith("pixmend-demo")]
    assert len(named) >= 3
    assert all(path.is_file() for path in named)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_in_prose_and_tables_exist_with_their_flags(page):
    for span in re.findall(r"(?<!`)`((?:pixmend|python|make|pip) [^`]+)`", page.read_text("utf-8")):
        [words] = shell_commands(" ".join(span.replace("eval TASK", "eval upscale").split()))
        if parse(words, fragment=True) is None:
            check_other_program(words)


@pytest.mark.parametrize(
    "line",
    [
        "pixmend upscale photo.jpg -o big.jpg --scael 2",
        "pixmend upscale photo.jpg -o big.xyz",
        "pixmend train upscale/srconvnet --data DIV2K --out run optim.rate=1",
        "torchrun --nnodes 2 -m pixmend train upscale/tiny --data /data",
        "python benchmarks/gone.py",
        'pip install ".[gone]"',
    ],
)
def test_a_broken_example_is_noticed(line, stand_ins):
    with pytest.raises((AssertionError, pixmend.PixmendError, TyperException)):
        test_shell_examples(line, stand_ins)
