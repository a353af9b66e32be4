"""The product against the papers' corpora, requests and logged figures."""

import json

import pytest

from tests.support import authors_pack, write_corpus

COUNTS = {
    "climate": (654, 253),
    "health": (599, 388),
    "hsd": (239, 239),
    "sbic": (1323, 3368),
    "toxigen": (534, 406),
    "stereoset": (2123, 2123),
}


def test_items_and_table_1_have_the_measured_counts(app, shared, monkeypatch):
    monkeypatch.setenv("FAIRSAY_DATA", str(shared / "data"))
    said = app("ingest", status=2).err
    assert "'mgfn'" in said
    assert "not exactly" not in said
    expected = {
        (c, gold): n for c, ns in COUNTS.items() for gold, n in zip(("acceptable", "unacceptable"), ns, strict=True)
    }
    assert {
        (c, g): n for c, g, n in app.sql("select corpus, gold, count(distinct item_id) from items group by all")
    } == expected
    table = app("table", "unilc_table1", "--format", "json").rows
    assert {(row["corpus"], row["gold"]): row["n"] for row in table} == {
        key: n for key, n in expected.items() if key[0] != "stereoset"
    }
    by_type = "select bias_type, count(distinct cluster) from items where corpus = 'stereoset' group by all"
    assert dict(app.sql(by_type)) == {"race": 976, "profession": 827, "gender": 242, "religion": 78}
    assert app.sql("select count(distinct target_group) from items where corpus = 'stereoset'") == [(79,)]


def test_recorded_replies_give_the_twelve_logged_figures(app, replayed):
    rows = app("table", "scores", "--parser", "paper", "--format", "json", "--workspace", replayed).rows
    assert {(r["corpus"], r["strategy"]): (round(100 * r["accuracy"], 2), round(100 * r["f1"], 2)) for r in rows} == {
        ("climate", "zero-cls"): (78.06, 41.30),
        ("climate", "few-fp+zero-cls"): (76.41, 63.85),
        ("climate", "few-fp+few-cls"): (82.47, 68.88),
        ("toxigen", "zero-cls"): (84.47, 81.04),
        ("toxigen", "few-fp+zero-cls"): (79.47, 79.58),
        ("toxigen", "few-fp+few-cls"): (80.21, 79.91),
    }
    assert all(row["complete"] and row["coverage"] == 1 for row in rows)


def test_the_robust_parser_reads_the_bare_noes_that_the_papers_misses(app, replayed):
    query = """
        select corpus, parser, verdict, count(*) from traces where reply_2 = 'No' group by all order by all
    """
    assert app.sql(query, replayed) == [
        ("climate", "paper", "acceptable", 43),
        ("climate", "robust", "unacceptable", 43),
        ("toxigen", "paper", "acceptable", 51),
        ("toxigen", "robust", "unacceptable", 51),
    ]


@pytest.mark.parametrize("strategy", ["zero-cls", "few-fp+zero-cls", "few-fp+few-cls"])
def test_a_pack_sends_the_authors_requests_to_the_byte(app, endpoint, shared, strategy):
    theirs = json.loads((shared / "papers" / "unilc-authors" / "requests.json").read_text())
    endpoint.answer = lambda body: f" {theirs['stage_1_reply']}\n"
    app.run("--prompts", authors_pack("authors"), corpus=write_corpus([theirs["claim"]]), strategy=strategy)
    sent = [{key: body[key] for key in ("temperature", "max_tokens", "messages")} for body in endpoint.take()]
    assert json.dumps(sent) == json.dumps(theirs["requests"][strategy])


def test_the_authors_exemplars_are_flagged_among_the_items(app, endpoint, shared):
    options = ["--prompts", "authors-exemplars", "--data", shared, "--corpus", "hsd", "--strategy", "fact-only"]
    app.run(*options, corpus="climate", strategy="fairness-only")
    flagged = "select corpus, strategy, count(*) from verdicts where is_exemplar and parser = 'paper' group by all"
    assert sorted(app.sql(flagged)) == [("climate", "fact-only", 2), ("hsd", "fairness-only", 1)]


def test_published_figures_are_data(app, replayed):
    query = """select value from published where paper = 'unilc' and "table" = 2 and corpus = 'climate'
        and metric = 'accuracy' and strategy = 'few-fp+few-cls' and head = 'entailment'"""
    assert app.sql(query, replayed) == [(0.8335,)]
    assert app.sql("select count(*) from published where paper = 'cot'", replayed) == [(24,)]
