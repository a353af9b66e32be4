from pathlib import Path

import pytest

from fairsay.tasks.report import html
from fairsay.tasks.store.workspace import Workspace
from tests.endpoint import plausible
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
    page.wait_for_selector(".card")
    assert page.locator(".card .said").all_inner_texts() == [f"No. {MARKUP}", "Yes. Fine."]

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


def test_each_figure_is_drawn_from_a_study(app, endpoint, shared):
    endpoint.answer = plausible
    app.run("--data", shared / "data", "--corpus", "climate", "--limit", 6, corpus="stereoset", strategy=None)
    app("figures", "--format", "svg")
    drawn = {path.stem: path.read_text() for path in Path("figures").iterdir()}
    assert drawn.keys() == {"reasoning-depth", "confusion", "fact-categories", "accuracy-and-cost"}
    assert "openai:m (n=6)" in drawn["reasoning-depth"]
    assert "natural" in drawn["fact-categories"]
    app("report")
    assert Path("fairsay-report.html").read_text().count("data:image/svg+xml") == 4
