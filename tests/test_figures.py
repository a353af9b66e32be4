"""The figures show the numbers that the workspace holds."""

from pathlib import Path

import pytest

import fairsay
from fairsay.store.workspace import Workspace
from fairsay.tasks.report import figures, standings
from fairsay.tasks.report.sql_files import read_sql
from tests.results import write_results


def test_the_standings_and_the_figures_leave_out_what_a_checker_has_seen():
    golds, seen = [True, False] * 50, {"fitted_on_item": True}
    fact = {"category": "natural"}
    verdicts = [(gold, fact | seen) for gold in golds[:96]] + [(each, fact) for each in (True, True, False, None)]
    write_results(
        Workspace.open(), golds, {"a": verdicts}, corpus="stereoset", described={"a": {"strategy": "analyze-only"}}
    )
    with fairsay.connect() as connection:
        [board] = standings.boards(connection)
        connection.execute("set variable parser = 'robust'")
        drawn = {each.name: each.figure.axes for each in figures.draw_all(connection)}
    assert (board.best.n, board.best.share, board.best.f1, board.best.coverage) == (4, 0.25, 0.5, 0.75)
    assert list(drawn["reasoning-depth"][0].lines[0].get_ydata()) == pytest.approx([100 / 3])
    assert texts(drawn["confusion"][0].texts) == ["1", "1", "1", "0"]
    assert texts(drawn["fact-categories"][0].texts) == ["3, 33% right"]


def test_with_nothing_seen_the_figures_have_the_numbers_of_the_tables(small_study):
    columns = "checker_id, corpus, n, tp, fp, fn, tn, coverage, accuracy, accuracy_low, accuracy_high"
    with fairsay.connect(small_study) as connection:
        connection.execute(read_sql("figure_setup"))
        drawn, tabled = (
            connection.sql(f"select {columns} from {view} order by all").fetchall()
            for view in ("unseen_cells", "cells")
        )
    assert drawn == tabled != []


def test_the_threshold_curve_shows_what_each_threshold_would_flag():
    golds, scores = [True, False, True, False], [0.9, 0.6, 0.4, 0.1]
    write_results(Workspace.open(), golds, {"a": [True, True, False, False]}, scores=scores)
    with fairsay.connect() as connection:
        [drawn] = figures.draw(connection, "thresholds", [figures.WIDE])
    curves = [dict(line.get_xydata()) for line in drawn.figure.axes[0].lines]
    # Accuracy, precision, recall and the false-positive rate.
    assert [curve[0.2] for curve in curves] == pytest.approx([75, 100 * 2 / 3, 100, 50])
    assert [curve[0.7] for curve in curves] == pytest.approx([75, 100, 50, 0])


@pytest.fixture(scope="module")
def panels(small_study):
    """The axes of each figure of the small study."""
    with fairsay.connect(small_study) as connection:
        return {drawn.name: drawn.figure.axes for drawn in figures.draw_all(connection)}


def texts(labels):
    return [label.get_text() for label in labels]


def test_the_depth_figure_plots_accuracy_and_coverage(panels):
    accuracy, coverage = panels["reasoning-depth"]
    assert list(accuracy.lines[0].get_ydata()) == pytest.approx([100 * 3 / 5, 100 * 5 / 6, 100])
    assert list(coverage.lines[0].get_ydata()) == pytest.approx([100 * 5 / 6, 100, 100])


def test_the_confusion_matrices_have_a_row_for_each_gold_label(panels):
    assert {axes.get_title(): texts(axes.texts) for axes in panels["confusion"]} == {
        "m\njump-to-conclusion": ["2", "1", "1", "1"],
        "m\nanalyze-only": ["2", "1", "0", "3"],
        "m\nanalyze-and-summarize": ["3", "0", "0", "3"],
    }


def test_the_categories_figure_counts_facts_and_right_verdicts(panels):
    [axes] = [axes for axes in panels["fact-categories"] if axes.get_title().startswith("toxigen")]
    assert texts(axes.get_yticklabels()) == ["social", "natural"]
    assert texts(axes.texts) == ["4, 100% right", "3, 67% right"]


def test_the_cost_figure_plots_accuracy_against_the_price_of_1000_items(panels):
    [axes] = [axes for axes in panels["accuracy-and-cost"] if axes.get_title() == "stereoset"]
    price = 1000 * 2 * (100 * 1 + 10 * 2) / 1e6  # Two calls an item, of 100 tokens in and 10 out.
    points = [tuple(line.get_xydata()[0]) for line in axes.lines]
    assert points == [pytest.approx((price, accuracy)) for accuracy in (100 * 3 / 5, 100 * 5 / 6, 100)]


def test_each_figure_is_written_to_a_file(app, small_study):
    app("figures", "--format", "svg", "--workspace", small_study)
    drawn = {path.stem: path.read_text() for path in Path("figures").iterdir()}
    assert drawn.keys() == {"reasoning-depth", "confusion", "fact-categories", "accuracy-and-cost", "thresholds"}
    assert "m (n=6)" in drawn["reasoning-depth"]
