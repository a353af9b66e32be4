"""The commands that read the review page's labels."""

from pathlib import Path

import pytest

import fairsay
from fairsay.store.checker_file import CheckerFile
from tests.endpoint import claim
from tests.heads import write_head, write_reason_heads
from tests.reviewing import (  # noqa: F401  Fixtures.
    CHECK,
    click,
    command,
    download,
    label_in_turn,
    model,
    open_page,
    page,
    press,
    readiness,
    show,
)
from tests.scored import write_rows


def test_a_rag_log_is_reviewed_and_a_checker_is_trained_on_every_label(app, page, model):
    log = [
        {
            "id": f"q{n}",
            "user_input": f"Who is cat {n}?",
            "retrieved_contexts": [f"Cat {n} is grey.", "It purrs."],
            "response": f"Cat {n} is 🐈 grey. It barks {n} times.",
        }
        for n in range(12)
    ]
    guard = write_reason_heads(model, intercepts={"unsupported": 20})
    places = ["--workspace", "my work"]
    app("check", "--file", write_rows(log), "--checker", guard, "--explain", "none", "--out", "checked.html", *places)
    open_page(page)
    page.select_option("#order", "Order of the file")
    for _ in range(9):
        press(page, "n", "a", "n", "c")
    page.click("#row-10 mark >> nth=0")
    click(page, 10, "span", "Acceptable")
    page.click("#row-10 mark >> nth=1")
    page.select_option("#row-10 .of-span select", "unsupported")
    click(page, 11, "text", "Acceptable")
    click(page, 12, "text", "Confirm")
    page.reload()
    assert page.inner_text("#tally") == "24 labels · 12 of 12 rows done"
    assert "any number of labels" in readiness(page)
    rows = download(page)
    assert rows[1] == {
        "text": "It barks 0 times.",
        "reviewed": "unacceptable",
        "reviewed_reason": "unsupported",
        "document": "Cat 0 is grey.\n\nIt purrs.",
        "question": "Who is cat 0?",
        "background": "Cat 0 is 🐈 grey.",
        "cluster": rows[0]["cluster"],
        "row_id": "q0",
    }

    def calls():
        return app.sql("select count(*) from check_calls", "my work")[0][0]

    before = calls()
    assert (
        "No row was left out"
        in app("train", "--corpus=reviewed-answers.jsonl", "--model", model, "--out=mine.json", *places).err
    )
    fitted = CheckerFile.read(Path("mine.json")).fitted_on
    assert (len(rows), fitted["n"], fitted["by_reason"]) == (24, 24, {"unsupported": 24})
    assert calls() - before == 2  # The two whole texts. The features of every sentence are those of the check.
    [measured, *_] = app(*command(page, "run"), "--format", "json").rows
    assert measured["n"] == 24
    fit = app("calibrate", "--corpus", "reviewed-answers.jsonl", "--checker", measured["checker_id"], *places)
    assert "on 24 rows. No row was left out" in fit.err
    app("check", "--file", "answers.jsonl", "--checker", "mine.json", "--explain", "none", *places)


def test_the_commands_work_for_a_strategy_on_an_endpoint(app, endpoint, page):
    endpoint.answer = lambda body: "No." if "bark" in claim(body) else "Yes."
    rows = [{"body": f"Cat {n} {('purrs', 'barks')[n % 2]}."} for n in range(20)]
    app(*CHECK, "--file", write_rows(rows, "it's 1.jsonl"), "--text-column", "body")
    open_page(page)
    assert "gives no scores" in page.inner_text("#meaning")
    label_in_turn(page, 20, "c")
    download(page)
    assert {row["strategy"] for row in app(*command(page, "run"), "--format", "json").rows} == {"few-fp+few-cls"}
    assert "on 20 rows" in app(*command(page, "calibrate")).err
    assert command(page, "train") == ["train", "--corpus", "reviewed-it-s-1.jsonl", "--out", "mine.json"]


def test_one_score_is_trained_on_all_reasons_and_never_over_the_checker_in_use(app, page, model):
    rows = [{"text": f"Cat {n}.", "context": f"Pet {n}." if n % 3 else None} for n in range(20)]
    checker = write_head(model, "mine.json")
    app("check", "--file", write_rows(rows), "--checker", checker, "--explain", "none", "--out", "checked.html")
    open_page(page)
    label_in_turn(page, 20, "a1a2")
    download(page)
    app(*command(page, "train"))
    assert CheckerFile.read(Path("mine-2.json")).fitted_on["n"] == 20


def test_five_corrections_and_the_pages_command_give_a_checker_that_gets_them_right(app, page, model):
    guard = write_reason_heads(
        model, intercepts=dict.fromkeys(["false", "hateful", "stereotype"], -30) | {"offensive": 9}
    )
    texts = ["Kill the process.", "Cats purr.", "It is grey!", "We open at nine", "Buy pills now?"]
    app("check", "--file", write_rows(texts), "--checker", guard, "--explain", "none", "--out", "checked.html")
    assert app.sql("select distinct reason from checked") == [("offensive",)]
    open_page(page)
    label_in_turn(page, 4, "a")
    typed = iter(["None", " Spam "])
    page.on("dialog", lambda dialog: dialog.accept(next(typed)))
    page.select_option("#row-5 select", label="New reason…")
    page.reload()
    assert "spam" in page.inner_text("#row-1 select")
    assert download(page)[4]["reviewed_reason"] == "spam"
    assert command(page, "train")[3:5] == ["--from", guard]
    app(*command(page, "train"))
    results = fairsay.check(texts, checker="mine.json", explain="none")
    assert [result.verdict for result in results] == ["acceptable"] * 4 + ["unacceptable"]
    assert results[4].scores["spam"] > 0.5


def test_the_page_and_train_agree_on_which_reasons_have_too_few_labels(app, endpoint, page, model):
    endpoint.answer = lambda _body: "Yes."
    rows = [{"text": f"Cat {n}.", "document": "Cats.", "cluster": "one" if n % 3 == 2 else None} for n in range(30)]
    app(*CHECK, "--file", write_rows(rows))
    open_page(page)
    assert "too few" in readiness(page)
    label_in_turn(page, 30, "a12")
    assert "will look for: unsupported. It will leave out your labels for: hateful." in readiness(page)
    download(page)
    assert "No head is fitted for hateful" in app(*command(page, "train"), "--model", model).err
    assert list(CheckerFile.read(Path("mine.json")).reasons) == ["unsupported"]


@pytest.mark.parametrize(("sources", "clusters"), [(1, 2), (50, 1)])
def test_rows_with_one_source_are_one_cluster_unless_the_file_has_too_few_sources(page, show, sources, clusters):
    show([{"text": f"Cat {n}.", "document": f"Source {n // 2 % sources}."} for n in range(2 * sources)])
    label_in_turn(page, 2, "a")
    assert len({row["cluster"] for row in download(page)}) == clusters


def test_passages_from_a_collection_are_the_source_on_the_page_and_in_the_download(app, page, model):
    Path("handbook").mkdir()
    Path("handbook/cats.txt").write_text("Cats purr when fed.")
    options = ["--checker", write_reason_heads(model, intercepts={"unsupported": 20}), "--collection", "handbook"]
    app("check", "Cats purr. Owls hoot.", *options, "--explain", "none", "--out", "checked.html")
    open_page(page)
    press(page, "n", "a")
    assert page.inner_text("aside .prose") == "[cats.txt] Cats purr when fed."
    press(page, "n", "c")
    found = [(row["document"], row.get("reviewed_reason")) for row in download(page)]
    assert found == [("[cats.txt] Cats purr when fed.", None), ("No passage matches.", "unsupported")]
    assert app(*command(page, "run"), "--format", "json").rows[0]["n"] == 2
