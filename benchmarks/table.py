"""Measure and rewrite the table of docs/benchmarks.md: `python benchmarks/table.py [GROUP]...`.

Without a group it does them all. Named groups replace only their own rows.
"""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import grid
import learning
import published
import races
import video
from harness import Row, matrix_rate

PAGE = Path(__file__).parent.parent / "docs/benchmarks.md"
HEAD = "| Group | Work | Command | Python | Share | Peer | Its cost | Speed-up |\n|---|---|---|---|---|---|---|---|\n"
GROUPS: dict[str, Callable[[Path], Iterator[Row]]] = {
    group.__name__: group
    for group in (
        *(races.photos, races.batches, races.start_up, races.network, races.span_step, learning.learning),
        *(grid.upscale, grid.unroll, grid.inpaint, grid.hdr, grid.depth),
        *(published.published_runs, published.published_steps, video.video),
    )
}


def line(group: str, row: Row, rate: float) -> str:
    timed, ours = row.python or row.command, row.command or row.python
    assert timed and ours
    share = f"{row.gigaflops / timed.seconds / rate:.0%}" if row.gigaflops else ""
    gain = f"{row.peer_cost.seconds / ours.seconds:.1f}×" if row.peer_cost else ""
    cells = group, row.work, row.command, row.python, share, row.peer, row.peer_cost, gain
    return f"| {' | '.join(str(cell or '') for cell in cells)} |\n"


def store(group: str, lines: list[str], rate: float) -> None:
    before, rest = PAGE.read_text(encoding="utf-8").split(HEAD)
    kept = re.findall(r"^\| (\w+) (\|.*\n)", rest, re.MULTILINE)
    rows = {name: [f"| {name} {cells}" for owner, cells in kept if owner == name] for name in GROUPS} | {group: lines}
    before = re.sub(r"\d+ GFLOP/s", f"{rate:.0f} GFLOP/s", before)
    PAGE.write_text(before + HEAD + "".join(text for texts in rows.values() for text in texts), encoding="utf-8")


def main(names: list[str]) -> None:
    if unknown := set(names) - set(GROUPS):
        sys.exit(f"There is no group {unknown.pop()}. Choose from: {' '.join(GROUPS)}")
    rate = matrix_rate()
    for name in names or GROUPS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["PIXMEND_CACHE"] = str(Path(scratch, "cache"))
            lines = []
            for row in GROUPS[name](Path(scratch)):
                lines.append(line(name, row, rate))
                print(lines[-1], end="", flush=True)
        store(name, lines, rate)


if __name__ == "__main__":
    main(sys.argv[1:])
