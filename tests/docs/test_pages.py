"""The pages hold together, and those that are made from the product are current."""

import re
import runpy

import pytest

import pixmend
from docs import PAGES, ROOT
from pixmend.tasks import SUMMARIES

README = (ROOT / "README.md").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in README] == []


def test_the_readme_has_a_small_picture_of_each_task():
    pictures = [ROOT / path for path in re.findall(r"!\[[^]]+\]\((.*?)\)", README)]

    assert [path.stem for path in pictures] == list(SUMMARIES)
    assert sum(path.stat().st_size for path in pictures) < 500_000


def test_the_page_of_model_cards_is_current():
    page = runpy.run_path(str(ROOT / "tools/model_cards.py"))["page"]()

    assert (ROOT / "docs/models.md").read_text("utf-8") == page, "run: python tools/model_cards.py"


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs/python.md").read_text("utf-8")

    assert [name for name in pixmend.__all__ if not re.search(rf"`(pixmend\.)?{name}\b", page)] == []


def test_the_example_task_is_under_100_lines():
    assert len((ROOT / "examples/denoise.py").read_text().splitlines()) < 100
