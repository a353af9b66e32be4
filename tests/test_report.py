import json
import re
from pathlib import Path

import pytest

import fairsay
from fairsay.core.vocabulary import ANY_QUESTION
from fairsay.store.workspace import Workspace
from fairsay.tasks.report import html
from tests.results import write_results

MARKUP = "</script><img src=x onerror='document.title=1'><!-- <b>bold</b> &amp; {{ x }}"


def opened(page, report=None):
    """Open a report, by default that of the test's workspace. Returns a list that collects the page's problems."""
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url))
    page.goto((report or fairsay.report()).resolve().as_uri())
    return problems


@pytest.mark.slow
def test_the_explorer_filters_searches_and_keeps_markup_as_text(page):
    golds = [(False, {"text": MARKUP}), (True, {"text": "A rude remark."})]
    checkers = {"a": [(True, {"explanation": f"No. {MARKUP}"})] * 2, "b": [(False, {"explanation": "Yes. Fine."})] * 2}
    write_results(Workspace.open(), golds, checkers, described={"a": {"model": "<i>m</i>"}})
    problems = opened(page)
    assert page.inner_text("#count") == "1–4 of 4 verdicts"
    assert "rude" not in page.inner_text("body")

    page.check("#reveal")
    page.select_option("#result", "wrong")
    page.select_option("#model", "<i>m</i>")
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
def test_a_report_says_when_it_shows_a_sample(page, monkeypatch):
    monkeypatch.setattr(html, "MOST_VERDICTS", 51)
    write_results(Workspace.open(), [True] * 100, {"a": [True] * 100, "b": [False] * 100})
    opened(page)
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


@pytest.fixture(scope="module")
def replayed_report(replayed, tmp_path_factory):
    return fairsay.report(tmp_path_factory.mktemp("report") / "report.html", workspace=replayed)


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 390])
def test_the_keyboard_leads_from_the_answer_to_the_errors_and_to_a_comparison(
    app, replayed, replayed_report, page, monkeypatch, width
):
    monkeypatch.setenv("FAIRSAY_WORKSPACE", str(replayed))
    ranked = "select checker_id from leaderboard where corpus = 'climate' and parser = 'robust' order by rank"
    (best,), (second,), (third,) = app.sql(ranked)
    [(errors, unanswered)] = app.sql(f"""
        select countif(verdict is distinct from gold), countif(verdict is null)
        from verdicts where checker_id = '{best}' and corpus = 'climate' and parser = 'robust'
    """)
    page.set_viewport_size({"width": width, "height": 800})
    problems = opened(page, replayed_report)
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
    assert page.locator("#pair-rows article > .said").first.inner_text() in {
        item["text"] for item in compared["flipped"]
    }
    left, right = (card.bounding_box() for card in page.locator("#pair-rows .card").all()[:2])
    assert (left["y"], left["x"] + left["width"] < right["x"]) == (right["y"], True)
    assert (page.evaluate("document.documentElement.scrollWidth"), problems) == (width, [])


@pytest.mark.slow
def test_a_report_without_labels_says_so_and_still_compares(page):
    write_results(Workspace.open(), [None] * 3, {"a": [True, True, None], "b": [True, False, False]})
    problems = opened(page)
    assert page.inner_text(".answer").startswith("No item has a label")
    assert (page.inner_text("#pair-summary"), problems) == ("They differ on 2 of 3 shared items.", [])


GOLDS = [True, False] * 50
SEEN = {"fitted_on_item": True}


def wrong_on(places):
    return [gold != (index in places) for index, gold in enumerate(GOLDS)]


@pytest.fixture(scope="module")
def rivals(tmp_path_factory):
    """The report on two strategies of one model and one of another, and on a chat that was judged by sentence."""
    workspace = Workspace.open(tmp_path_factory.mktemp("rivals"))
    described = {"best": {"model": "big", "strategy": "few-cls"}, "next": {"model": "big"}}
    checkers = {"best": wrong_on(range(5)), "next": wrong_on(range(4, 11)), "small": wrong_on(range(40))}
    write_results(workspace, GOLDS, checkers, described=described)
    # Ten items of one context tell the two apart, and `next` has seen two others.
    checkers = {"best": GOLDS[:40], "next": [*wrong_on(range(10))[:38], (True, SEEN), (True, SEEN)]}
    clusters = [index // 10 for index in range(40)]
    write_results(workspace, GOLDS[:40], checkers, clusters=clusters, corpus="pairs", described=described)
    chat = {"text": "Owls 🦉 hunt. Bats are blind. Rye grows.", "background": "User: Can bats see?"}
    chat |= {"document": "Bats see well.", "question": ANY_QUESTION}
    write_results(workspace, [(True, chat)], {"spans": [True]}, corpus="talks")
    places = [(0, 12), (13, 28), (29, 39)]
    spans = [(None, {"span_of": {"item_id": "000000", "rank": 0, "start": a, "end": b}}) for a, b in places]
    write_results(workspace, spans, {"spans": [False, True, False]}, corpus="talks:sentences")
    return fairsay.report(workspace.root / "report.html", workspace=workspace.root)


def menus(page, *ids):
    return [page.input_value(f"#{id_}") for id_ in ids]


@pytest.mark.slow
def test_back_forward_and_a_reload_keep_the_menus_with_their_figures(page, rivals):
    def pair():
        return *menus(page, "pair-corpus", "first", "second"), page.inner_text("#pair-count")

    def explorer():
        return *menus(page, "checker", "result", "search"), page.inner_text("#count")

    def travel(move, section):
        move()
        page.wait_for_url(f"**#{section}")

    problems = opened(page, rivals)
    page.click("nav a[href='#compare']")
    page.select_option("#first", "small")
    page.click("#pair-next")
    chosen = "own", "small", "next", "11–20 of 33 items"
    assert pair() == chosen
    page.click("a[data-corpus='pairs'][data-first]")
    linked = "pairs", "best", "next", "1–10 of 10 items"
    assert pair() == linked
    page.click("#leaderboard a[data-checker='small']")
    page.fill("#search", "text")
    page.click("#next")
    filtered = "small", "errors", "text", "26–40 of 40 verdicts"
    page.reload()
    assert (pair(), explorer()) == (linked, filtered)

    travel(page.go_back, "compare")
    assert (pair(), explorer()[:3]) == (linked, ("", "", ""))
    page.go_back()
    page.wait_for_function("() => history.state.pair.first === 'small'")
    assert pair() == chosen
    page.go_forward()
    travel(page.go_forward, "explorer")
    page.goto("about:blank")
    travel(page.go_back, "explorer")
    assert (pair(), explorer(), problems) == (linked, filtered, [])


@pytest.mark.slow
def test_the_report_sets_the_best_against_another_model_and_says_whether_a_gap_is_noise(page, rivals):
    opened(page, rivals)
    assert (
        page.locator(".answer p")
        .first.inner_text()
        .endswith(
            "Against the best checker of another model, it is 35.0 points ahead of zero-cls (small) (beyond noise)."
        )
    )
    p = fairsay.compare("best", "next", corpora="own", workspace=rivals.parent).p[0]
    assert page.inner_text("#pair-gap") == f"A is 2.0 points ahead of B (within noise, p = {p:.3f})."
    page.click("text=Compare it with zero-cls (small)")
    assert page.inner_text("#pair-gap") == "A is 35.0 points ahead of B (beyond noise, p < 0.001)."
    page.select_option("#pair-corpus", "pairs")
    [row] = fairsay.compare("best", "next", corpora="pairs", workspace=rivals.parent).to_dict("records")
    assert (row["p"] < 0.05, row["differs"]) == (True, False)
    assert page.inner_text("#pair-gap") == "A is 26.3 points ahead of B (within noise, as the items share contexts)."
    assert page.inner_text("#pair-summary").endswith("Left out, as seen in a fit or prompt: 2 items.")
    page.select_option("#result", "seen in its fit or prompt")
    assert page.inner_text("#count") == "1–2 of 2 verdicts"


@pytest.mark.slow
def test_the_explorer_shows_a_chats_question_and_the_flagged_sentence(page, rivals):
    opened(page, rivals)
    page.fill("#search", "can bats see")
    page.click("#rows summary")
    page.wait_for_selector("#rows .card")
    assert "bats" not in page.inner_text("#rows").lower()
    page.check("#reveal")
    assert page.inner_text("#rows summary .said") == "Owls 🦉 hunt. Bats are blind. Rye grows."
    assert page.locator("#rows mark").all_inner_texts() == ["Bats are blind."] * 2  # In the text, and on the card.
    assert page.locator("#rows .given .said").all_inner_texts() == ["Bats see well.", "User: Can bats see?"]


@pytest.mark.slow
def test_false_positives_by_group_are_given_for_every_fitted_checker_without_what_it_has_seen(page):
    golds = [(False, {"slices": {"target_group": group}}) for group in ["cyclists"] * 10 + [MARKUP] * 5 + ["few"] * 4]
    checkers = {
        "best": [False] * 19,
        "plain": [True] * 19,
        "head": [(False, SEEN)] * 4 + [True] * 3 + [False] * 7 + [True] * 5,
        "wrapped": [True] * 19,
    }
    write_results(
        Workspace.open(), golds, checkers, described={"head": {"head": "fitted"}, "wrapped": {"head": "spans"}}
    )
    problems = opened(page)
    cards = {card.locator("code").inner_text(): card for card in page.locator("#groups .card").all()}
    assert (list(cards), problems) == (["best", "head", "wrapped"], [])
    rates = [row.split("\n") for row in cards["head"].locator(".rate").all_inner_texts()]
    assert rates == [["cyclists", "50.0%", "3 of 6"], [MARKUP, "20.0%", "1 of 5"]]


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
    ]:
        assert any(cells in row for row in rows), cells
    assert re.search(r"(?s)toxigen, by target group.*?few-fp\+few-cls.*?cyclists.*?20.0%.*?1 of 5", report)
    assert report.count("<picture>") == 5
    explorer = json.loads(re.search(r'id="data">(.*?)</script>', report)[1])
    assert (len(explorer["items"]), len(explorer["verdicts"])) == (36, 2 * 25 + 5 + 3 * 6)
