"""Plain-text tables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pixmend.evaluation.scoring import Scores


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_scores(results: Sequence[Scores]) -> None:
    """Models on one data set, each followed by the trivial methods unless the next has the same."""
    metrics = list(results[0].mean)
    rows = [[f"{results[0].data} ({results[0].protocol})", *metrics, "s/frame"]]

    def add(name: str, means: dict[str, float], seconds: str) -> None:
        rows.append([name, *(f"{means[metric]:.4f}" if metric in means else "" for metric in metrics), seconds])

    for scores, following in zip(results, [*results[1:], None], strict=True):
        add(scores.model, scores.mean, f"{scores.seconds_per_frame:.3f}")
        if following is None or following.baselines != scores.baselines:
            for name, means in scores.baselines.items():
                add(name, means, "")
    print_rows(rows)
