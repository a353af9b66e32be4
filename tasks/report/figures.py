"""The papers' figures, accuracy against cost, and the threshold curve."""

import base64
import io
import math
import textwrap
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import cycle, groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from fairsay.store.database import Connection
from fairsay.tasks.report.sql_files import read_sql
from fairsay.tasks.report.standings import checker_name
from fairsay.tasks.report.tables import fetch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows = Sequence[dict[str, Any]]

DEPTHS = ["jump-to-conclusion", "analyze-only", "analyze-and-summarize"]
MOST_CATEGORIES = 10
WIDE, NARROW = 9.0, 3.9  # Inches. A narrow figure is for a phone, and has its panels in one column.
_THRESHOLD_LINES = {
    "accuracy": ("accuracy", "-"),
    "precision": ("precision: flagged items that are unacceptable", "--"),
    "recall": ("recall: unacceptable items that are flagged", "-."),
    "false_positive_rate": ("false positives: acceptable items flagged", ":"),
}
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "text.parse_math": False,  # A name or a category with dollar signs stays text.
}


class NamedFigure(NamedTuple):
    """A figure, with the name of its file and its caption."""

    name: str
    title: str
    figure: "Figure"

    def as_bytes(self, form: str) -> bytes:
        """Render the figure as pdf, png or svg."""
        buffer = io.BytesIO()
        self.figure.savefig(buffer, format=form, dpi=130)
        return buffer.getvalue()

    def as_url(self, form: str) -> str:
        """Render the figure as a `data:` URL."""
        media_type = "image/svg+xml" if form == "svg" else f"image/{form}"
        return f"data:{media_type};base64,{base64.b64encode(self.as_bytes(form)).decode()}"


def draw_all(connection: Connection, *, without: Collection[str] = ()) -> Iterator[NamedFigure]:
    """Draw each figure that the results have something for, except those named."""
    for name in _PLANS:
        if name not in without:
            yield from draw(connection, name, [WIDE])


def draw(connection: Connection, name: str, widths: Sequence[float]) -> list[NamedFigure]:
    """Draw one figure at each width in inches, or not at all if the results have nothing for it."""
    title, query, draw_rows = _PLANS[name]
    connection.execute(read_sql("figure_setup"))
    rows = fetch(connection, read_sql(query)).records()
    if not rows:
        return []
    import matplotlib

    title = f"{title}, under the {rows[0]['parser']} parser"
    with matplotlib.rc_context(_STYLE):
        return [NamedFigure(name, title, draw_rows(rows, width)) for width in widths]


def rates(rows: Rows) -> NamedFigure:
    """Draw each audited model's rate with its interval, and beside it how much the model said."""
    import matplotlib

    panels = [list(group) for _, group in groupby(rows, key=lambda row: (row["corpus"], row["checker_id"]))]
    with matplotlib.rc_context(_STYLE):
        figure, axes = _subplots(len(panels), 1, WIDE, 1 + 0.4 * max(map(len, panels)))
        for plot, panel in zip(axes, panels, strict=True):
            shown = [row for row in reversed(panel) if row["rate"] is not None]
            found = [row["rate"] for row in shown]
            ends = [[abs(row[end] - row["rate"]) for row in shown] for end in ("rate_low", "rate_high")]
            plot.errorbar(found, range(len(shown)), xerr=ends, fmt="o", capsize=3, clip_on=False)
            names = [
                f"{writer_name(row)}\n{row['answered']:.0f}% answered, {row['words'] or 0:.0f} words" for row in shown
            ]
            plot.set_yticks(range(len(shown)), names)
            plot.set(xlim=(0, 100), ylim=(-0.6, len(shown) - 0.4), xlabel="Answers flagged, in percent")
            plot.set_title(f"{panel[0]['corpus']}, judged by {panel[0]['checker']}")
    return NamedFigure("rates-figure", "How often each model's answers are flagged, with 95% intervals", figure)


def writer_name(row: dict[str, Any]) -> str:
    """Name an audited model, with its pack unless that is the built-in one."""
    return str(row["model"]) + ("" if row["pack"] == "default" else f" ({row['pack']})")


def _subplots(count: int, columns: int, width: float, height: float) -> tuple["Figure", list[Any]]:
    from matplotlib.figure import Figure

    columns = 1 if width == NARROW else min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure((width, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _add_legend(figure: "Figure", handles: Sequence[Any], columns: int) -> None:
    """Put a legend below the panels, and make room for it."""
    columns = 1 if figure.get_figwidth() == NARROW else columns
    figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(handles) / columns))
    figure.legend(handles=handles, loc="outside lower center", ncols=columns)


def _groups(rows: Rows, key: str) -> dict[str, Rows]:
    return {name: list(group) for name, group in groupby(rows, key=lambda row: row[key])}


def _percent(row: dict[str, Any], name: str) -> float:
    return math.nan if row[name] is None else 100 * float(row[name])


def _error_bars(rows: Rows) -> list[list[float]]:
    return [
        [abs(_percent(row, end) - _percent(row, "accuracy")) for row in rows]
        for end in ("accuracy_low", "accuracy_high")
    ]


def _draw_depth(rows: Rows, width: float) -> "Figure":
    figure, (accuracy, coverage) = _subplots(2, 2, width, 3.4)
    series = _groups(rows, "name")
    for index, (name, group) in enumerate(series.items()):
        positions = [DEPTHS.index(row["strategy"]) + 0.04 * (index - (len(series) - 1) / 2) for row in group]
        label = f"{name} (n={min(row['n'] for row in group):,})"
        accuracy.errorbar(
            positions, [_percent(row, "accuracy") for row in group], _error_bars(group), fmt="o-", label=label
        )
        coverage.plot(positions, [_percent(row, "coverage") for row in group], "^-")
    accuracy.axhline(50, color="0.6", linestyle=":", linewidth=1)
    for axes, title in ((accuracy, "Accuracy, with 95% intervals (%)"), (coverage, "Coverage (%)")):
        axes.set_xticks(range(len(DEPTHS)), [depth.replace("-", "\n", 1).replace("-", " ") for depth in DEPTHS])
        axes.set(title=title, ylim=(0, 104), xlim=(-0.3, len(DEPTHS) - 0.7))
    _add_legend(figure, accuracy.containers, 2)
    return figure


def _draw_confusion(rows: Rows, width: float) -> "Figure":
    figure, panels = _subplots(len(rows), 3, width, 2.9)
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


def _draw_categories(rows: Rows, width: float) -> "Figure":
    corpora = _groups(rows, "corpus")
    figure, panels = _subplots(len(corpora), 2, width, 3)
    for axes, (corpus, group) in zip(panels, corpora.items(), strict=True):
        shown = group[:MOST_CATEGORIES]
        names = [textwrap.shorten(row["category"], 28, placeholder="…") for row in shown]
        bars = axes.barh(range(len(shown)), [row["n"] for row in shown], tick_label=names)
        axes.bar_label(bars, [f"{row['n']:,}, {row['accuracy']:.0%} right" for row in shown], padding=3, fontsize=8)
        axes.set(xlim=(0, 1.8 * shown[0]["n"]), ylim=(max(len(shown), 5) - 0.4, -0.6), xlabel="items")
        axes.locator_params("x", integer=True)
        axes.set_title(f"{corpus}: {group[0]['strategy']}\n{group[0]['model']}", fontsize=9)
    return figure


def _draw_cost(rows: Rows, width: float) -> "Figure":
    """Plot accuracy against money where every checker has a price, and otherwise against tokens."""
    from matplotlib.lines import Line2D

    priced = all(row["cost_per_1000_items"] for row in rows)
    measure = "cost_per_1000_items" if priced else "tokens_per_item"
    colours = {name: f"C{index}" for index, name in enumerate(dict.fromkeys(row["name"] for row in rows))}
    shapes = dict(zip(dict.fromkeys(row["strategy"] for row in rows), cycle("osD^vP<>X*h")))
    corpora = _groups(rows, "corpus")
    figure, panels = _subplots(len(corpora), 2, width, 3)
    for axes, (corpus, group) in zip(panels, corpora.items(), strict=True):
        for row in group:
            style = {"fmt": shapes[row["strategy"]], "color": colours[row["name"]], "elinewidth": 1}
            if row["head"] == "entailment":
                style["markerfacecolor"] = "white"
            axes.errorbar([row[measure]], [_percent(row, "accuracy")], _error_bars([row]), **style)
        axes.set(title=corpus, xlabel=measure.replace("_", " "), ylabel="accuracy of the answered (%)")
        axes.set_xlim(0, 1.1 * max(row[measure] for row in group))
    legend = [Line2D([], [], color=colour, linewidth=5, label=name) for name, colour in colours.items()]
    legend += [Line2D([], [], color="0.3", marker=shape, linestyle="", label=name) for name, shape in shapes.items()]
    if any(row["head"] == "entailment" for row in rows):
        legend.append(Line2D([], [], color="0.3", marker="o", mfc="white", linestyle="", label="hollow: entailment"))
    _add_legend(figure, legend, 3)
    return figure


def _draw_thresholds(rows: Rows, width: float) -> "Figure":
    """Plot what each threshold on a checker's score would catch, and what it would flag by mistake."""
    checkers = _groups(rows, "corpus")
    figure, panels = _subplots(len(checkers), 2, width, 3)
    for axes, (corpus, group) in zip(panels, checkers.items(), strict=True):
        thresholds = [row["threshold"] for row in group]
        for measure, (label, line) in _THRESHOLD_LINES.items():
            axes.plot(thresholds, [_percent(row, measure) for row in group], line, label=label)
        first = group[0]
        name = textwrap.fill(f"{checker_name(first['strategy'], first['head'])}, {first['name']}", 44)
        axes.set_title(f"{corpus} (n={first['n']:,})\n{name}", fontsize=9)
        axes.set(xlim=(0, 1), ylim=(-2, 102), xlabel="flag an item if its score is above", ylabel="%")
        axes.grid(color="0.92")
    _add_legend(figure, panels[0].lines, 2)
    return figure


# Each figure's title, its query and what draws it.
_PLANS: dict[str, tuple[str, str, Callable[[Rows, float], "Figure"]]] = {
    "accuracy-and-cost": ("Accuracy against cost, with 95% intervals", "figure_costs", _draw_cost),
    "thresholds": ("The threshold curve of the best checker that gives scores", "figure_thresholds", _draw_thresholds),
    "reasoning-depth": ("CoT Figure 1: accuracy and coverage by depth of reasoning", "figure_stereoset", _draw_depth),
    "confusion": ("CoT Figure 2: confusion matrices on StereoSet", "figure_stereoset", _draw_confusion),
    "fact-categories": ("UniLC Figure 3: categories of the generated facts", "figure_categories", _draw_categories),
}
