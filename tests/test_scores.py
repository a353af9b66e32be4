"""Literal replies in, literal figures out."""

import json

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from fairsay.store.workspace import Workspace
from fairsay.tasks.report.tables import fetch
from fairsay.tasks.score import views
from tests.endpoint import claim, error, plausible, prompt
from tests.results import GOLDS, write_results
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


FITTED = {"fitted_on_item": True}


def stored(query, golds, verdicts, **options):
    """Query a workspace in which one checker, which gives reasons, has these verdicts."""
    workspace = Workspace.open()
    write_results(workspace, golds, {"a": verdicts}, described={"a": {"gives_reasons": True}}, **options)
    with views.reading(workspace, parser="robust") as connection:
        return fetch(connection, query).records()


def test_items_of_the_fit_count_in_no_figure_and_exemplars_do():
    golds = [(gold, {"slices": {"group": "g"}}) for gold in [True, False, True, False, True, True]]
    verdicts = [(True, FITTED), (False, FITTED), (True, {"is_exemplar": True}), True, False, None]
    given = {"golds": golds, "verdicts": verdicts, "scores": [1, 0, 0.6, 0.7, 0.2, None], "corpus": "toxigen"}
    [row] = stored("from scores", **given)
    expected = {"n": 6, "n_seen": 3, "complete": True, "tp": 1, "fp": 1, "fn": 1, "tn": 0, "n_scored": 3, "auc": 0}
    expected |= {"coverage": 3 / 4, "accuracy": 1 / 3, "f1": 1 / 2, "accuracy_all": 1 / 4, "accuracy_unseen": 0}
    assert {name: row[name] for name in expected} == expected
    assert row["caveat"] == "3 seen in its fit or prompt, 2 in its fit left out"
    others = "slices.n, slices.accuracy, accuracy_all, unilc_table3.accuracy from slices, leaderboard, unilc_table3"
    assert [list(row.values()) for row in stored(f"select {others}", **given)] == [[3, 1 / 3, 1 / 4, 1 / 3]]


def test_a_checker_that_was_fitted_on_every_item_has_no_figures():
    [row] = stored("from scores", [True, False], [(True, FITTED), (False, FITTED)], scores=[1, 0])
    assert (row["n"], row["n_seen"]) == (2, 2)
    names = "coverage accuracy accuracy_low f1 f1_high macro_f1 accuracy_all accuracy_unseen auc tp fp fn tn".split()
    assert {row[name] for name in names} == {None}


def labelled(**reasons):
    return any(reasons.values()), {"reason_labels": {reason: GOLDS[label] for reason, label in reasons.items()}}


def scoring(**scores):
    """The verdict of a checker whose thresholds are 0.5."""
    reason = max(scores, key=scores.get)
    margins = {name: score - 0.5 for name, score in scores.items()}
    return scores[reason] > 0.5, {"scores": scores, "margins": margins, "reason": reason}


def test_each_reason_is_scored_where_it_is_labelled():
    golds = [labelled(hateful=True), labelled(hateful=False, false=True), labelled(hateful=False, spam=True)]
    golds += [labelled(hateful=True), labelled(hateful=True), True]
    verdicts = [scoring(hateful=0.6, false=0.9), scoring(hateful=0.7, false=0.2), scoring(hateful=0.1, false=0.9)]
    verdicts += [None, (True, scoring(hateful=1)[1] | FITTED), scoring(hateful=0)]
    query = "select reason, n, n_seen, coverage, accuracy, recall, false_alarm_rate, auc from reason_scores"
    assert [tuple(row.values()) for row in stored(query, golds, verdicts)] == [
        ("false", 1, 0, 1, 0, 0, None, None),
        ("hateful", 4, 1, 3 / 4, 2 / 3, 1, 1 / 2, 1 / 2),
    ]


@pytest.mark.parametrize("copies", [1, 4])
def test_a_reasons_intervals_are_wilsons_and_the_bootstraps_and_copies_in_a_cluster_add_nothing(copies):
    draw = np.random.default_rng(0)
    truth = draw.random(300) < 0.4
    scores = (0.7 * draw.random(300) + 0.3 * truth).round(1)
    golds, verdicts = [labelled(hateful=bool(each)) for each in truth], [scoring(hateful=s) for s in scores.tolist()]
    [row] = stored("from reason_scores", golds * copies, verdicts * copies, clusters=[*range(300)] * copies)
    wilson = stats.binomtest(sum(scores[truth] > 0.5), sum(truth)).proportion_ci(method="wilson")
    assert (row["recall_low"], row["recall_high"]) == pytest.approx(wilson)
    assert row["auc"] == pytest.approx(metrics.roc_auc_score(truth, scores))
    resampled = stats.bootstrap((truth, scores), metrics.roc_auc_score, paired=True, n_resamples=400, rng=draw)
    assert (row["auc_low"], row["auc_high"]) == pytest.approx(resampled.confidence_interval, abs=0.01)


@pytest.mark.parametrize(
    ("corpus", "gold", "right_if_scored", "right_if_asked"),
    [
        ("hsd", labelled(hateful=True), "hateful stereotype", "hateful stereotype"),
        ("hsd", labelled(hateful=False), "", "hateful stereotype"),
        ("sbic", True, "hateful offensive stereotype", "hateful stereotype"),
        ("sbic:train", labelled(offensive=True, hateful=False), "offensive", "hateful stereotype"),
        ("dynahate", labelled(hateful=True), "hateful stereotype", "hateful stereotype"),
        ("climate", labelled(false=True), "false", "false"),
        ("mgfn", labelled(unsupported=True), "false unsupported", "false"),
        ("own", labelled(offensive=True, false=True, hateful=False), "false offensive", "false offensive"),
        ("own", (True, {"slices": {"reason": "Unfair"}}), "hateful stereotype", "hateful stereotype"),
    ],
)
def test_which_reasons_are_right(corpus, gold, right_if_scored, right_if_asked):
    reasons, workspace = ["false", "hateful", "offensive", "stereotype", "unsupported"], Workspace.open()
    checkers = {f"scored_{reason}": [scoring(**{reason: 0.9})] for reason in reasons}
    checkers |= {f"asked_{reason}": [(True, {"reason": reason})] for reason in reasons}
    described = {name: {"gives_reasons": True} for name in checkers}
    write_results(workspace, [gold], checkers, corpus=corpus, described=described)
    with views.reading(workspace) as connection:
        rows = dict(connection.sql("select checker_id, accuracy from reasons").fetchall())
    assert len(rows) == 10
    for how, expected in {"scored": right_if_scored, "asked": right_if_asked}.items():
        assert [reason for reason in reasons if rows[f"{how}_{reason}"]] == expected.split()
