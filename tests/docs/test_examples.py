"""The manual's examples run as written. Fences marked `python` or `sh` are run in order; `text` ones are not."""

import re
import shlex
from pathlib import Path

import pytest
from PIL import Image

from support import cli, photo

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_shell_line(line):
    words = shlex.split(line, comments=True)
    command, target = (words[:-2], words[-1]) if ">" in words else (words, None)
    outcome = cli(*command[1:])
    assert outcome.code == 0, f"{line}\n{outcome.err}"
    if target:
        Path(target).write_text(outcome.out)


@pytest.mark.parametrize("page", ["python.md", "recipes.md", "extending.md"])
def test_examples_run(page, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    Image.fromarray(photo(40, 50)).save("photo.jpg")
    blocks, names = re.findall(r"```(python|sh)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL), {}

    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                run_shell_line(line)

    assert list(tmp_path.glob("runs/*/model.safetensors"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
