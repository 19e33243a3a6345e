"""The HTML report: one file that needs nothing else, for runs and for scores alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pixmend.evaluation.pictures import Comparison
from pixmend.evaluation.scoring import Scores, merit
from pixmend.files import atomic

MOST_ROWS = 1000


@dataclass(frozen=True)
class Table:
    """Its first row is the heading, and the first cell of each row names it."""

    title: str
    rows: Sequence[Sequence[object]]
    folded: bool = False


@dataclass(frozen=True)
class Chart:
    """`lines` maps a name to its (step, value) points."""

    title: str
    lines: Mapping[str, Sequence[Sequence[float]]]
    logarithmic: bool = False


@dataclass
class Page:
    title: str
    tables: list[Table] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    galleries: dict[str, list[Comparison]] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)

    def write(self, path: Path, overwrite: bool = True) -> None:
        from jinja2 import Environment, PackageLoader, StrictUndefined

        templates = Environment(loader=PackageLoader(__name__, "page"), autoescape=True, undefined=StrictUndefined)
        templates.filters["cell"] = _cell
        text = templates.get_template("report.html").render(page=self, charts=list(map(asdict, self.charts)))
        with atomic(path, overwrite) as draft:
            draft.write_text(text, encoding="utf-8", errors="replace")  # file names need not be valid Unicode


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    return "" if value is None else str(value)


def table(title: str, corner: str, rows: Mapping[str, Mapping[str, object]], folded: bool = False) -> Table:
    """A table with a column for each key that any of the named rows has."""
    columns = list(dict.fromkeys(key for row in rows.values() for key in row))
    return Table(title, [[corner, *columns], *([name, *map(row.get, columns)] for name, row in rows.items())], folded)


def side_by_side(galleries: Mapping[str, Iterable[Comparison]]) -> list[Comparison]:
    """Several models' comparisons, with those of the same input and truth joined so that results can meet."""
    joined: dict[tuple[str, ...], Comparison] = {}
    for model, comparisons in galleries.items():
        for one in comparisons:
            key = one.name, *(view[role] for view in one.views.values() for role in ("input", "truth"))
            into = joined.setdefault(key, Comparison(one.name, {}, {}))
            label = f" of {model}" if len(galleries) > 1 else ""
            into.scores.update({metric + label: value for metric, value in list(one.scores.items())[:3]})
            for name, view in one.views.items():
                layers = into.views.setdefault(name, {"input": view["input"], "truth": view["truth"]})
                layers[f"result{label}"] = view["result"]
    return list(joined.values())


def scores_page(results: Sequence[Scores]) -> Page:
    page = Page(f"Scores on {', '.join(dict.fromkeys(scores.data for scores in results))}")
    by_data: dict[str, list[Scores]] = {}
    for scores in results:
        by_data.setdefault(f"{scores.data} ({scores.protocol})", []).append(scores)
    for data, group in by_data.items():
        alike = len({scores.model for scores in group}) < len(group)
        models = {f"{scores.model} ({n})" if alike else scores.model: scores for n, scores in enumerate(group, 1)}
        means = {name: {**scores.mean, "s/frame": scores.seconds_per_frame} for name, scores in models.items()}
        page.tables.append(table(data, "model", {**means, **group[0].baselines}))
        page.galleries[f"Worst items of {data}"] = side_by_side({name: s.worst for name, s in models.items()})
        for name, scores in models.items():
            ranked = sorted(scores.items.items(), key=lambda item: merit(item[1], scores.metrics))[:MOST_ROWS]
            title = f"{name} on {data}: {len(ranked)} of {len(scores.items)} items, worst first"
            page.tables.append(table(title, "item", dict(ranked), folded=True))
    return page
