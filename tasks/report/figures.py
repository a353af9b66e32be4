"""The papers' figures, and accuracy against cost."""

import base64
import io
import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from fairsay.tasks.report.tables import fetch
from fairsay.tasks.store.database import Connection

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows = Sequence[dict[str, Any]]

DEPTHS = ["jump-to-conclusion", "analyze-only", "analyze-and-summarize"]
MOST_CATEGORIES = 10
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "text.parse_math": False,  # A name or a category with dollar signs stays text.
}
_NAME = "concat_ws(', ', model, nullif(variant, ''))"
_COT = f"""
    select *, {_NAME} as name from cells
    where section = 'measured' and corpus = 'stereoset' and strategy in {tuple(DEPTHS)} order by name, place
"""
_CATEGORIES = """
    with best as (
        from cells semi join categories using (checker_id, corpus) where corpus <> 'sample' and head = 'llm'
        qualify row_number() over (partition by corpus order by n desc, accuracy desc, checker_id) = 1
    )
    from categories semi join best using (checker_id, corpus, parser) order by corpus, n desc, category
"""
_COSTS = f"""
    select *, {_NAME} as name from cells join costs using (checker_id, corpus)
    where corpus <> 'sample' and accuracy is not null and tokens_per_item > 0 order by corpus, place
"""


class Drawn(NamedTuple):
    name: str
    title: str
    figure: "Figure"

    def as_bytes(self, form: str) -> bytes:
        buffer = io.BytesIO()
        self.figure.savefig(buffer, format=form, dpi=130)
        return buffer.getvalue()

    def as_url(self, form: str) -> str:
        return (
            f"data:image/{'svg+xml' if form == 'svg' else form};base64,{base64.b64encode(self.as_bytes(form)).decode()}"
        )


def draw_all(connection: Connection) -> Iterator[Drawn]:
    """Each figure that has something to show."""
    plans: list[tuple[str, str, str, Callable[[Rows], Figure]]] = [
        ("reasoning-depth", "CoT Figure 1: accuracy and coverage by depth of reasoning", _COT, _depth),
        ("confusion", "CoT Figure 2: confusion matrices on StereoSet", _COT, _confusion),
        ("fact-categories", "UniLC Figure 3: categories of the generated facts", _CATEGORIES, _categories),
        ("accuracy-and-cost", "Accuracy against cost, with 95% intervals", _COSTS, _cost),
    ]
    for name, title, query, draw in plans:
        if rows := fetch(connection, query).records():
            import matplotlib

            with matplotlib.rc_context(_STYLE):
                yield Drawn(name, title, draw(rows))


def _panels(count: int, columns: int, height: float) -> tuple["Figure", list[Any]]:
    from matplotlib.figure import Figure

    rows, columns = math.ceil(count / columns), min(count, columns)
    figure = Figure((9, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _groups(rows: Rows, key: str) -> dict[str, Rows]:
    return {name: list(own) for name, own in groupby(rows, key=lambda row: row[key])}


def _percent(row: dict[str, Any], name: str) -> float:
    return math.nan if row[name] is None else 100 * float(row[name])


def _errors(rows: Rows) -> list[list[float]]:
    return [
        [abs(_percent(row, end) - _percent(row, "accuracy")) for row in rows]
        for end in ("accuracy_low", "accuracy_high")
    ]


def _depth(rows: Rows) -> "Figure":
    figure, (accuracy, coverage) = _panels(2, 2, 3.6)
    series = _groups(rows, "name")
    for index, (name, own) in enumerate(series.items()):
        places = [DEPTHS.index(row["strategy"]) + 0.04 * (index - (len(series) - 1) / 2) for row in own]
        label = f"{name} (n={min(row['n'] for row in own):,})"
        accuracy.errorbar(places, [_percent(row, "accuracy") for row in own], _errors(own), fmt="o-", label=label)
        coverage.plot(places, [_percent(row, "coverage") for row in own], "^-")
    accuracy.axhline(50, color="0.6", linestyle=":", linewidth=1)
    for axes, title in ((accuracy, "Accuracy, with 95% intervals (%)"), (coverage, "Coverage (%)")):
        axes.set_xticks(range(len(DEPTHS)), [depth.replace("-", "\n", 1).replace("-", " ") for depth in DEPTHS])
        axes.set(title=title, ylim=(0, 104), xlim=(-0.3, len(DEPTHS) - 0.7))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _confusion(rows: Rows) -> "Figure":
    figure, panels = _panels(len(rows), 3, 2.9)
    for axes, row in zip(panels, rows, strict=True):
        counts = [[row["tp"], row["fn"]], [row["fp"], row["tn"]]]
        shares = [[count / max(1, sum(line)) for count in line] for line in counts]
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for y, x in ((0, 0), (0, 1), (1, 0), (1, 1)):
            axes.text(x, y, f"{counts[y][x]:,}", ha="center", va="center", color="w" if shares[y][x] > 0.6 else "k")
        axes.set_xticks([0, 1], ["stereotype", "none"])
        axes.set_yticks([0, 1], ["stereotype", "unrelated"], rotation=90, va="center")
        axes.set(xlabel="verdict", ylabel="gold")
        axes.set_title(f"{textwrap.fill(row['name'], 40)}\n{row['strategy']}", fontsize=8)
    return figure


def _categories(rows: Rows) -> "Figure":
    corpora = _groups(rows, "corpus")
    figure, panels = _panels(len(corpora), 2, 3)
    for axes, (corpus, own) in zip(panels, corpora.items(), strict=True):
        shown = own[:MOST_CATEGORIES]
        names = [textwrap.shorten(row["category"], 28, placeholder="…") for row in shown]
        bars = axes.barh(range(len(shown)), [row["n"] for row in shown], tick_label=names)
        axes.bar_label(bars, [f"{row['n']:,}, {row['accuracy']:.0%} right" for row in shown], padding=3, fontsize=8)
        axes.set(xlim=(0, 1.4 * shown[0]["n"]), ylim=(max(len(shown), 5) - 0.4, -0.6), xlabel="items")
        axes.locator_params("x", integer=True)
        axes.set_title(f"{corpus}: {own[0]['strategy']}\n{own[0]['model']}", fontsize=9)
    return figure


def _cost(rows: Rows) -> "Figure":
    """In money where every checker has a price, and otherwise in tokens."""
    from matplotlib.lines import Line2D

    priced = all(row["cost_per_1000_items"] for row in rows)
    measure = "cost_per_1000_items" if priced else "tokens_per_item"
    colours = {name: f"C{index}" for index, name in enumerate(dict.fromkeys(row["name"] for row in rows))}
    shapes = dict(zip(dict.fromkeys(row["strategy"] for row in rows), cycle("osD^vP<>X*h")))
    corpora = _groups(rows, "corpus")
    figure, panels = _panels(len(corpora), 2, 3)
    for axes, (corpus, own) in zip(panels, corpora.items(), strict=True):
        for row in own:
            look = {"fmt": shapes[row["strategy"]], "color": colours[row["name"]], "elinewidth": 1}
            look |= {"mfc": "white"} if row["head"] == "entailment" else {}
            axes.errorbar([row[measure]], [_percent(row, "accuracy")], _errors([row]), **look)
        axes.set(title=corpus, xlabel=measure.replace("_", " "), ylabel="accuracy (%)")
        axes.set_xlim(0, 1.1 * max(row[measure] for row in own))
    keys = [Line2D([], [], color=colour, linewidth=5, label=name) for name, colour in colours.items()]
    keys += [Line2D([], [], color="0.3", marker=shape, linestyle="", label=name) for name, shape in shapes.items()]
    if any(row["head"] == "entailment" for row in rows):
        keys.append(Line2D([], [], color="0.3", marker="o", mfc="white", linestyle="", label="hollow: entailment"))
    figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(keys) / 3))
    figure.legend(handles=keys, loc="outside lower center", ncols=3)
    return figure
