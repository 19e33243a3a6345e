"""Write `docs/models.md` from the cards inside the built-in models: `python tools/model_cards.py`."""

import textwrap
from pathlib import Path

from pixmend.api.catalogue import model_cards
from pixmend.api.models import built_in

OPENING = """\
# Built-in models

These come with the package, and `--model NAME` or `pixmend.load(NAME)` picks one. [`unroll`](unroll.md) and
[`inpaint`](inpaint.md) need none. Each model file carries its card, which `pixmend list` prints and
`python tools/model_cards.py` copies here.

A card's commands reproduce its model from a checkout, with [`PIXMEND_TEST_DATA`](install.md#working-on-pixmend) set."""
LABELS = {"scores": "Scores", "fails": "Where it fails", "data": "Data", "terms": "Terms"}


def page() -> str:
    parts, files = [OPENING], built_in("weights", ".safetensors")
    for name, card in model_cards().items():
        task, megabytes = name.partition("/")[0], files[name].stat().st_size / 1e6
        points = (f"- **{label}.** {card[key]}" for key, label in LABELS.items())
        parts += [
            f"## `{name}`",
            f"{card['summary']}\nIt takes {megabytes:.1f} MB, and [{task}]({task}.md#figures) has its full scores.",
            "\n".join(textwrap.fill(point, 120, subsequent_indent="  ", break_on_hyphens=False) for point in points),
            f"```sh\n{card['command']}\n```",
        ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs/models.md").write_text(page(), "utf-8")
