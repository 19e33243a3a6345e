"""Kill `pixmend train` again and again, on every task's tiny recipe, and compare with an undisturbed run.

    python benchmarks/soak.py [--kills 100] [--seed 0] [TASK]...

Each attempt is a real process that runs the whole command and gets SIGKILL. It is forked from this one, which has
only imported, so the kills land in pixmend's work and not in PyTorch's import. Half come after a random delay.
The others come as a randomly chosen file is being written, which chance alone would seldom hit.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pixmend.cli import main as pixmend
from pixmend.contracts import Demo
from pixmend.tasks import SUMMARIES, get_task

FORK = multiprocessing.get_context("fork")
SLOW_IMPORTS = ("cv2", "jinja2", "pixmend.api", "pixmend.training.loop", "scipy.ndimage", "timm", "torch._dynamo")
OFTEN = ("checkpoint_every=3", "log_every=1")


@dataclass
class Tally:
    runs: int = 0
    lost: int = 0
    different: int = 0
    kills: Counter[str] = field(default_factory=Counter)


def command(words: list[str], output: Path) -> None:
    with output.open("w") as file:
        os.dup2(file.fileno(), 2)
    sys.argv = ["pixmend", *words]
    pixmend()


def attempt(words: list[str], out: Path, now: Callable[[], bool]) -> int | None:
    """Run the command until it ends or `now` says to kill it. Returns its exit status."""
    process = FORK.Process(target=command, args=([*words, "--out", str(out)], out.with_suffix(".txt")))
    process.start()
    while process.is_alive() and not now():
        time.sleep(0.001)
    process.kill()
    process.join()
    return process.exitcode


def drafts(out: Path) -> set[Path]:
    return {draft for folder in (out, out / "checkpoints") for draft in folder.glob(".pixmend-*.part")}


def after(seconds: float) -> Callable[[], bool]:
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() > deadline


def while_writing(out: Path, nth: int) -> Callable[[], bool]:
    old, seen = drafts(out), set()
    return lambda: seen.update(drafts(out) - old) or len(seen) >= nth


def outcome(out: Path) -> tuple[object, ...]:
    """All that must not depend on kills: both model files, byte for byte, and the curves."""
    rows = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    curves = [{key: row[key] for key in row if key.startswith(("step", "loss", "val/", "best/"))} for row in rows]
    return (out / "model.safetensors").read_bytes(), (out / "best.safetensors").read_bytes(), curves


def write_demo(task: str, folder: Path) -> Demo:
    return get_task(task).demo(folder)


def soak(task: str, kills: int, folder: Path, chance: random.Random) -> Tally:
    with ProcessPoolExecutor(1, FORK) as pool:  # this process must start no threads
        demo = pool.submit(write_demo, task, folder / "data").result()
    words = ["train", f"{task}/tiny", "--data", str(demo.data), *OFTEN]
    started = time.perf_counter()
    if attempt(words, folder / "undisturbed", lambda: False):
        sys.exit((folder / "undisturbed.txt").read_text())
    whole = time.perf_counter() - started
    tally = Tally()
    while tally.kills.total() < kills:
        tally.runs += 1
        out, status = folder / f"run-{tally.runs}", -signal.SIGKILL
        while status == -signal.SIGKILL:
            timed = partial(after, chance.uniform(0, whole / 2))
            aimed = partial(while_writing, out, chance.randint(1, 10))
            now = chance.choice([timed, aimed])() if tally.kills.total() < kills else lambda: False
            before = drafts(out)
            status = attempt(words, out, now)
            if status == -signal.SIGKILL:
                started = "parameters on" in out.with_suffix(".txt").read_text()
                moment = "starting" if not started else "training"
                tally.kills[moment + ", in a write" * bool(drafts(out) - before)] += 1
        if status:
            tally.lost += 1
            print(out.with_suffix(".txt").read_text(), file=sys.stderr)
        elif outcome(out) != outcome(folder / "undisturbed"):
            tally.different += 1
        if tally.lost > kills:
            break
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=list(SUMMARIES))
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for module in SLOW_IMPORTS:
        importlib.import_module(module)
    chance, tallies = random.Random(arguments.seed), []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PIXMEND_CACHE"] = str(Path(scratch, "cache"))
        for index, task in enumerate(arguments.tasks):
            tally = soak(task, len(range(index, arguments.kills, len(arguments.tasks))), Path(scratch, task), chance)
            moments = "; ".join(f"{count} {moment}" for moment, count in sorted(tally.kills.items()))
            print(f"{task}: {tally.runs} runs, {tally.lost} lost, {tally.different} different ({moments})", flush=True)
            tallies.append(tally)
    kills, lost, different = (
        sum(t.kills.total() for t in tallies),
        sum(t.lost for t in tallies),
        sum(t.different for t in tallies),
    )
    print(f"{kills} kills in {sum(t.runs for t in tallies)} runs: {lost} lost, {different} with a different outcome")
    sys.exit(bool(lost or different))


if __name__ == "__main__":
    main()
