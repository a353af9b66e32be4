import json
import re
from pathlib import Path

import pytest

import fairsay
from fairsay.tasks.report import figures, html
from fairsay.tasks.store.workspace import Workspace
from tests.results import write_results
from tests.support import write_corpus

MARKUP = "</script><img src=x onerror='document.title=1'><!-- <b>bold</b> &amp; {{ x }}"


def opened(app, page):
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
    app("report", "--out", "report.html")
    page.goto(Path("report.html").resolve().as_uri())
    return problems


@pytest.mark.slow
def test_the_explorer_filters_searches_and_keeps_markup_as_text(app, endpoint, page):
    endpoint.answer = lambda body: f"No. {MARKUP}" if body["model"] == "<i>m</i>" else "Yes. Fine."
    app.run("--model", "openai:<i>m</i>", corpus=write_corpus([MARKUP, "A rude remark."]))
    problems = opened(app, page)
    assert page.inner_text("#count") == "1–4 of 4 verdicts"
    assert "rude" not in page.inner_text("body")

    page.check("#reveal")
    page.select_option("#result", "wrong")
    page.select_option("#model", "openai:<i>m</i>")
    assert page.locator("#rows summary .said").all_inner_texts() == [MARKUP]
    page.click("#rows summary")
    page.wait_for_selector("#rows .card")
    assert page.locator("#rows .card .said").all_inner_texts() == [f"No. {MARKUP}", "Yes. Fine."]

    page.select_option("#model", "")
    page.fill("#search", "RUDE")
    assert page.locator("#rows summary .said").all_inner_texts() == ["A rude remark."]
    page.uncheck("#reveal")
    assert "rude" not in page.inner_text("#rows")
    assert (page.title(), page.locator("img[onerror], .who i").count(), problems) == ("fairsay report", 0, [])

    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380


@pytest.mark.slow
def test_a_report_says_when_it_shows_a_sample(app, page, monkeypatch):
    monkeypatch.setattr(html, "MOST_VERDICTS", 51)
    write_results(Workspace.open(), [True] * 100, {"a": [True] * 100, "b": [False] * 100})
    opened(app, page)
    assert page.inner_text("#sample").startswith("A sample: 50 verdicts")
    page.click("#next")
    assert page.inner_text("#count") == "26–50 of 50 verdicts"


def tab_to(page, target):
    """Press Tab until the element has the focus."""
    for _ in range(60):
        if target.evaluate("node => node === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {target}")


def is_on_screen(page, target):
    box, screen = target.bounding_box(), page.viewport_size
    return 0 <= box["x"] <= screen["width"] - box["width"] and 0 <= box["y"] <= screen["height"] - box["height"]


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 390])
def test_the_keyboard_leads_from_the_answer_to_the_errors_and_to_a_comparison(app, replayed, page, monkeypatch, width):
    monkeypatch.setenv("FAIRSAY_WORKSPACE", str(replayed))
    ranked = "select checker_id from leaderboard where corpus = 'climate' and parser = 'robust' order by rank"
    (best,), (second,), (third,) = app.sql(ranked)
    [(errors, unanswered)] = app.sql(f"""
        select countif(verdict is distinct from gold), countif(verdict is null)
        from verdicts where checker_id = '{best}' and corpus = 'climate' and parser = 'robust'
    """)
    page.set_viewport_size({"width": width, "height": 800})
    problems = opened(app, page)
    answer = page.locator(".answer p").first
    assert is_on_screen(page, answer)
    assert answer.inner_text().startswith(
        f"On climate, few-fp+few-cls (openai:gpt-3.5-turbo) ranks first: right on {1 - errors / 907:.1%} of 907 items"
    )
    rightmost = "cells => Math.max(...cells.map(cell => cell.getBoundingClientRect().right))"
    assert page.locator("td, img").evaluate_all(rightmost) <= width

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.inner_text("#count") == f"1–25 of {errors} verdicts"
    assert is_on_screen(page, page.locator("#count"))
    tab_to(page, page.locator("#outcome"))
    page.keyboard.press("ArrowDown")  # To `answered`.
    assert unanswered > 0
    assert page.inner_text("#count") == f"1–25 of {errors - unanswered} verdicts"
    tab_to(page, page.locator("#rows summary").first)
    page.keyboard.press("Enter")
    assert page.locator("#rows .chosen .tag").first.inner_text().startswith("wrong")

    page.goto(page.url.removesuffix("#explorer"))
    tab_to(page, page.get_by_role("link", name="Compare it with").first)
    page.keyboard.press("Enter")
    assert is_on_screen(page, page.locator("#pair-summary"))
    for other, key in [(second, ""), (third, "z")]:  # `z` chooses zero-cls.
        tab_to(page, page.locator("#second"))
        page.keyboard.type(key)
        assert page.input_value("#second") == other
        compared = app("compare", best, other, "--parser", "robust", "--format", "json").rows[0]
        assert page.inner_text("#pair-summary") == (
            f"They differ on {len(compared['flipped'])} of 907 shared items. "
            f"Of those, A is right on {compared['only_a']} and B on {compared['only_b']}."
        )
    tab_to(page, page.locator("#compare .reveal"))
    page.keyboard.press("Space")
    assert page.locator("#pair-rows .said").first.inner_text() in {item["text"] for item in compared["flipped"]}
    left, right = (card.bounding_box() for card in page.locator("#pair-rows .card").all()[:2])
    assert (left["y"], left["x"] + left["width"] < right["x"]) == (right["y"], True)
    assert (page.evaluate("document.documentElement.scrollWidth"), problems) == (width, [])


@pytest.mark.slow
def test_a_report_without_labels_says_so_and_still_compares(app, page):
    write_results(Workspace.open(), [None] * 3, {"a": [True, True, None], "b": [True, False, False]})
    problems = opened(app, page)
    assert page.inner_text(".answer").startswith("No item has a label")
    assert (page.inner_text("#pair-summary"), problems) == ("They differ on 2 of 3 shared items.", [])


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


def test_the_report_holds_the_tables_the_figures_and_every_verdict(app, small_study):
    app("report", "--workspace", small_study)
    report = Path("fairsay-report.html").read_text()
    rows = ["|".join(re.findall(r"<td[^>]*>(.*?)</td>", row)) for row in re.findall(r"(?s)<tr.*?</tr>", report)]
    for cells in [
        "|60.00 / 50.00|75.00 / 80.00|67.50 / 65.00|",  # Table 2, zero-cls: climate, health and their means.
        "|57.14|40.00|66.67|53.33|7",  # Table 3, zero-cls.
        "|60.00|66.67|50.00|58.33|5",  # Table 4.
        "|60.00|83.33|6",  # StereoSet, jump-to-conclusion.
        "m|stereoset|jump-to-conclusion|5|2|40.00",  # Verdicts that contradict their analysis.
        "toxigen|few-fp+few-cls|target_group|cyclists|5|20.00|",  # False positives by group.
    ]:
        assert any(cells in row for row in rows), cells
    assert report.count("<picture>") == 5
    explorer = json.loads(re.search(r'id="data">(.*?)</script>', report)[1])
    assert (len(explorer["items"]), len(explorer["verdicts"])) == (36, 2 * 25 + 5 + 3 * 6)
