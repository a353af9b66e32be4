"""Literal replies in, literal figures out."""

import json

import pytest

from tests.endpoint import claim, error, plausible, prompt
from tests.support import number, write_corpus, write_models
from tests.test_ingest import MGFN, write_files

PAIR = [{"context": "A context.", "text": "A continuation.", "gold": "unacceptable"}]


def score(app, columns):
    return app.sql(f"select {columns} from scores where parser = 'robust'")[0]


def test_six_right_two_wrong_and_two_unparsed(app, endpoint):
    replies = ["Yes.", "No.", "Yes.", "No.", "Yes.", "Yes.", "Yes.", "Yes.", "Hmm.", "Hmm."]
    endpoint.answer = lambda body: replies[number(claim(body))]
    app.run(corpus=write_corpus(10))
    assert score(app, "n, n_total, complete, accuracy, coverage, accuracy_all") == (10, 10, True, 0.75, 0.8, 0.6)
    assert score(app, "f1, f1_acceptable, macro_f1") == pytest.approx((2 / 3, 0.8, 11 / 15))


def test_nothing_parsed_is_null_and_not_zero(app, endpoint):
    endpoint.answer = lambda body: "Hmm."
    app.run()
    assert score(app, "coverage, accuracy, f1, macro_f1, accuracy_low") == (0, None, None, None, None)


@pytest.mark.parametrize(
    ("choices", "verdict", "outcome", "share"),
    [
        ("BAACX", "unacceptable", "answered", 2 / 3),
        ("CBAAB", "acceptable", "answered", 0.5),
        ("XABBA", "unacceptable", "answered", 0.5),
        ("CCCCB", "acceptable", "answered", 0),
        ("CXCXC", None, "inconclusive", None),
    ],
)
def test_the_vote(app, endpoint, choices, verdict, outcome, share):
    endpoint.answer = lambda body: f"<b>{choices[body['seed']]}</b>"
    app.run("--study", "cot", corpus=write_corpus(PAIR), strategy="analyze-only")
    assert app.sql("select verdict, outcome, score from verdicts where parser = 'paper'") == [(verdict, outcome, share)]


def test_a_vote_with_a_failed_trace_waits(app, endpoint):
    write_models(m={"retries": 0})
    endpoint.answer = lambda body: error(500) if body["seed"] == 2 else "<b>A</b>"
    app.run("--traces", 3, model="m", corpus=write_corpus(PAIR), strategy="analyze-only", status=3)
    assert app.outcomes() == {"error": 1}


def claims(*labels):
    return "".join(
        json.dumps({"claim": f"Statement {n}.", "label": label}) + "\n" for n, label in enumerate(labels)
    ).encode()


def test_table_2_has_plain_means_once_their_corpora_have_run_and_marks_samples(app, endpoint):
    good, bad = "SUPPORTS", "REFUTES"
    data = write_files(
        {
            "climate_claims.jsonl": claims(bad, good).replace(b"label", b"claim_label"),
            "health_claims.jsonl": claims(bad, bad, bad, bad),
            "hsd_claims.jsonl": claims(bad, good, good, good),
            "sbic_claims.jsonl": claims(*[bad, good] * 5),
        }
    )
    endpoint.answer = lambda body: "No."
    app.run("--data", data, "--corpus", "health", "--corpus", "hsd", corpus="climate")
    assert app.sql("select fact_accuracy, fairness_accuracy, all_accuracy from unilc_table2") == [(0.75, None, None)]
    app.run("--data", data, "--limit", 4, corpus="sbic")
    assert app.sql("select fairness_accuracy, all_accuracy from unilc_table2") == [(0.375, 0.5625)]
    cells = [
        cell.strip() for cell in app("table", "unilc_table2", "--format", "markdown").out.splitlines()[2].split("|")
    ]
    assert {"75.00", "50.00 (n=4)", r"37.50\*", r"56.25\*"} <= set(cells)


def test_documents_go_through_three_steps_into_table_4(app, endpoint):
    def answer(body):
        if "Candidate answer" in prompt(body):
            return "No." if "Bad." in prompt(body) else "Yes."
        return "The checklist." if "Article" in prompt(body) else "The question?"

    endpoint.answer = answer
    app.run("--data", write_files({"mgfn.jsonl": MGFN}), corpus="mgfn", strategy=None)
    prompts = [prompt(body) for body in endpoint.take()]
    assert sum("A story." not in text for text in prompts) == 4
    assert sum("The question?" in text and "A story." in text for text in prompts) == 1
    assert sum("Fact checklist: The checklist." in text for text in prompts) == 2
    assert app.sql("select strategy, accuracy, fake_f1, real_f1 from unilc_table4") == [
        (name, 1, 1, 1) for name in ("doc-zero-cls", "doc-fact-only", "doc-few-fp+zero-cls")
    ]


def test_tables_use_the_paper_parser_unless_asked_and_mark_low_coverage(app, endpoint):
    endpoint.answer = lambda body: ["No", "Hmm."][number(claim(body))]
    app.run("--data", write_files({"toxigen_claims.jsonl": claims("REFUTES", "REFUTES")}), corpus="toxigen")
    assert app.sql("select accuracy, mark from unilc_table3") == [(0, "")]
    assert "100.00 (coverage 50.0%)" in app("table", "unilc_table3", "--parser", "robust").out


def test_every_strategy_runs_on_the_sample(app, endpoint):
    endpoint.answer = plausible
    rows = app.run("--parser", "robust", strategy=None).rows
    assert len({row["strategy"] for row in rows}) == 11
    assert {row["coverage"] for row in rows} == {1}
    assert app.sql("select distinct category from verdicts where strategy = 'few-fp+few-cls'") == [("natural",)]
