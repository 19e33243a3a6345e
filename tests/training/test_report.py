"""The HTML report, as a browser shows it."""

import base64
import io
import json
import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import pixmend
from pixmend.contracts import Item
from pixmend.evaluation.pictures import compare
from pixmend.media.photo import PHOTO, Photo
from support import cli, photo
from training import rig

HOSTILE = "<img src=x onerror=document.title='owned'>\"'&amp;{{7*7}}<!--<script>"
BROWSER_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--hide-scrollbars", "--window-size=1200,2400"),
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]
# Appended to a copy of the page: it works the first comparison as a user would, and writes down what it sees.
PROBE = """<script>
const errors = [];
addEventListener("error", (event) => errors.push(event.message ?? "failed to load"), true);
addEventListener("securitypolicyviolation", (event) => errors.push(event.blockedURI));
addEventListener("load", () => setTimeout(() => {
  const all = (selector, from = document) => [...from.querySelectorAll(selector)];
  const [figure] = all(".comparison"), [stage] = all(".stage", figure), [, image] = all("img", figure);
  const box = stage.getBoundingClientRect();
  const drag = (from, to) => [["down", from], ["move", to], ["up", to]].forEach(([kind, share]) => stage.dispatchEvent(
    new PointerEvent("pointer" + kind, { bubbles: true, clientX: box.left + share * box.width, clientY: box.top })));
  const place = (now = image.getBoundingClientRect()) => [(now.left - box.left) / box.width, now.width / box.width];
  const zoom = (value) => Object.assign(all(".zoom", figure)[0], { value }).dispatchEvent(new Event("input"));
  drag(0.5, 0.25);
  zoom(2);
  const zoomed = place();
  drag(0.5, 0.75);
  const moved = place();
  zoom(0);
  const seen = {
    errors, zoomed, moved, title: document.title, text: document.body.innerText,
    box: [box.left, box.top, box.width, box.height],
    loaded: all("img").map((one) => one.naturalWidth > 0),
    captions: all(".comparison b").map((one) => one.textContent),
    sides: all(".role", figure).map((one) => one.value),
    charts: Object.fromEntries(all(".chart").map((chart) => [
      chart.querySelector("b").textContent, all("polyline", chart).map((line) => [...line.points].map(({ y }) => y))])),
  };
  document.body.dataset.seen = JSON.stringify(seen);
}, 500));
</script>"""


@pytest.fixture
def browse(tmp_path):
    """Opens a page alone in an empty folder. Returns what the probe saw, and a screenshot."""
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on PATH")

    def browse(page):
        folder = tmp_path / "browser"
        folder.mkdir()
        (folder / "page.html").write_text(page.read_text("utf-8") + PROBE, "utf-8")
        places = f"--user-data-dir={folder / 'profile'}", f"--screenshot={folder / 'screen.png'}"
        command = [browser, *BROWSER_FLAGS, *places, "--virtual-time-budget=3000", "--dump-dom"]
        dom = subprocess.run([*command, (folder / "page.html").as_uri()], capture_output=True, check=True, timeout=300)
        tags, parser = {}, HTMLParser()
        parser.handle_starttag = lambda tag, attributes: tags.setdefault(tag, dict(attributes))
        parser.feed(dom.stdout.decode())
        return json.loads(tags["body"]["data-seen"]), np.asarray(Image.open(folder / "screen.png").convert("RGB"))

    return browse


def decode(address):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))


def test_two_runs_are_compared_and_their_names_stay_text(tmp_path, browse):
    runs = [rig.train(tmp_path / name, val={HOSTILE: rig.pairs(2)}, seed=n) for n, name in enumerate([HOSTILE, "b"])]
    assert cli("report", *(run.folder for run in runs), "-o", tmp_path / "both.html").code == 0

    seen, _ = browse(tmp_path / "both.html")

    assert seen["errors"] == []
    assert seen["title"] == f"{HOSTILE} and b · pixmend"
    assert seen["captions"] == [f"{HOSTILE}/0", f"{HOSTILE}/1"]
    assert seen["sides"] == [f"result of {HOSTILE}", "result of b"]
    assert seen["loaded"] == [True] * 4
    wanted = {"loss", "loss/square", f"val/{HOSTILE}/psnr", "learning rate", "samples a second"}
    assert wanted | {"share of time waiting for data"} <= seen["charts"].keys()
    losses = [row["loss"] for run in runs for row in rig.rows(run.folder, "loss")]
    assert list(np.argsort(np.ravel(seen["charts"]["loss"]))) == list(np.argsort(losses)[::-1])
    for text in ("seed\t0\t1", "batch_size: 4", f"{runs[1].scores[HOSTILE]['psnr']:.5g}", f"{HOSTILE}: "):
        assert text in seen["text"]


def test_eval_shows_the_worst_first_under_a_working_slider(tmp_path, browse):
    def flat(value):
        return np.full((3, 20, 30), value, np.float32)

    data = [(flat(1), flat(truth)) for truth in (0.2, 0.9, 0.1, 0.5)]
    scores = pixmend.evaluate(rig.Brighten(), data, "black", pictures=3)

    seen, screen = browse(pixmend.report(scores, tmp_path / "scores.html"))

    assert (seen["errors"], seen["captions"], seen["sides"]) == ([], ["1", "3", "0"], ["input", "result"])
    assert seen["zoomed"] == pytest.approx([-1.5, 4], abs=0.01)
    assert seen["moved"] == pytest.approx([-1.25, 4], abs=0.01)
    left, top, width, height = seen["box"]
    assert width / height == pytest.approx(1.5, abs=0.01)
    colours = [screen[round(top + height / 2), round(left + share * width)].tolist() for share in (0.2, 0.3)]
    assert colours == [[255] * 3, [0] * 3]  # the white input and the black result meet where the drag ended


def test_the_report_is_refreshed_at_each_validation(tmp_path):
    pages = []

    def look(_):
        pages.append((tmp_path / "report.html").read_text("utf-8"))

    rig.train(tmp_path, rig.Faulty(look, 3, 5))

    assert "2 of 6" in pages[0] and "4 of 6" in pages[1]
    assert "data:image/png" in pages[0]


def test_report_refuses_what_is_not_a_run_and_keeps_an_existing_file(straight, tmp_path):
    page = tmp_path / "page.html"
    assert "is not a run folder" in cli("report", tmp_path, "-o", page).err
    page.write_text("mine")

    assert "already exists" in cli("report", straight.folder, "-o", page).err
    assert page.read_text() == "mine"


def test_a_long_run_gives_a_small_page(straight, tmp_path):
    folder = shutil.copytree(straight.folder, tmp_path / "run")
    lines = (json.dumps({"step": step, "loss": 1 / step if step % 7 else None}) for step in range(1, 30_000))
    (folder / "metrics.jsonl").write_text("\n".join(lines))

    assert pixmend.report(folder, tmp_path / "page.html").stat().st_size < 60_000


class Stretched(Photo):
    """Shown over its own range, as depth and radiance are."""

    def preview(self, pixels):
        return super().preview(pixels / pixels.max())


def test_result_and_truth_share_one_range():
    truth = np.full((4, 4, 3), 50, np.float32)

    [view] = compare(Item("a", {}, (photo(4, 4), truth / 5, truth)), Stretched()).views.values()

    assert (decode(view["result"]).max(), decode(view["truth"]).max()) == (51, 255)


def test_a_large_picture_also_gets_an_aligned_detail_at_full_size():
    small = photo(301, 403)
    large = small.repeat(4, axis=0).repeat(4, axis=1)

    views = compare(Item("a", {}, (small, large, large)), PHOTO).views

    assert decode(views["whole"]["truth"]).shape[1] == 1024
    source, truth = decode(views["detail"]["input"]), decode(views["detail"]["truth"])
    assert truth.shape == (512, 512, 3)
    assert np.abs(truth.astype(int) - source.repeat(4, axis=0).repeat(4, axis=1)).mean() < 2
