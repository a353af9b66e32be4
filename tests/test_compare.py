"""`compare` and its gate, on literal results."""

import random

import pytest
from sklearn import metrics

import fairsay
from fairsay.plan import named
from fairsay.store.workspace import Workspace
from tests.results import write_results

GOLDS = [True, False] * 50
WRONG = [not gold for gold in GOLDS]
COLUMNS = (
    "corpus parser n accuracy_a accuracy_b difference difference_low difference_high only_a only_b p differs "
    "better n_seen warning"
)


def write(checkers, golds=GOLDS, **options):
    write_results(Workspace.open(), golds, checkers, **options)


def seen(verdicts, how="fitted_on_item"):
    return [(verdict, {how: True}) for verdict in verdicts]


def scored(scores):
    return [(score > 0.5, {"score": score}) for score in scores]


def test_the_output_says_which_way_the_difference_points_and_who_is_better(app):
    write({"base": GOLDS, "new": WRONG[:20] + GOLDS[20:], "near": WRONG[:2] + GOLDS[2:]})
    direction = "`difference` is a's accuracy minus b's, so it is above 0 where b is worse.\n"
    worse = "On own (robust), a is better: b is 20.0 points behind a (beyond noise).\n"
    assert direction + worse in app("compare", "base", "new").out
    assert "b is better: b is 20.0 points ahead of a (beyond noise)" in app("compare", "new", "base").out
    assert "neither is shown to be better: b is 2.0 points behind a (within" in app("compare", "base", "near").out
    as_csv = app("compare", "base", "new", "--format", "csv")
    header, row = (line.split(",") for line in as_csv.out.splitlines())
    assert (header, row[5], direction + worse in as_csv.err) == (COLUMNS.split(), "0.2", True)


@pytest.mark.parametrize("flags", [["f1"], ["macro-f1"], ["auc"], ["recall"], ["recall", "--false-positive-rate", 0.1]])
def test_the_gate_trips_on_shuffled_scores_by_any_metric(app, flags):
    chance = random.Random(0)
    scores = [0.4 * gold + 0.6 * chance.random() for gold in GOLDS]
    write({"good": scored(scores), "shuffled": scored(chance.sample(scores, 100))})
    gate = ["--fail-if-worse", "--format", "json", "--metric", *flags]
    tripped = app("compare", "good", "shuffled", *gate, status=4)
    assert "worse beyond noise on own (robust)" in tripped.err
    [worse], [better] = tripped.rows, app("compare", "shuffled", "good", *gate).rows
    name = flags[0].replace("-", "_")
    assert worse["difference"] == pytest.approx(worse[f"{name}_a"] - worse[f"{name}_b"])
    assert (worse["better"], better["better"], better["difference"]) == ("a", "b", -worse["difference"])


def test_auc_is_the_same_in_python_and_in_percent_in_a_table(app):
    scores = [0.4 * gold + 0.6 * (index * 37 % 100) / 100 for index, gold in enumerate(GOLDS)]
    write({"base": scored(scores), "new": scored(scores[:90]) + GOLDS[90:]})
    expected = metrics.roc_auc_score(GOLDS, scores)
    [row] = fairsay.compare("base", "new", metric="auc").to_dict("records")
    assert (row["auc_a"], row["warning"]) == (pytest.approx(expected), "b has no score for 10 items, counted as wrong")
    assert row["auc_b"] == pytest.approx(metrics.roc_auc_score(GOLDS, scores[:90] + [-1, 2] * 5))
    assert f" {100 * expected:.2f} " in app("compare", "base", "new", "--metric", "auc").out


def test_recall_warns_of_a_checker_that_flags_everything():
    write({"base": GOLDS, "new": [True] * 100})
    found = fairsay.compare("base", "new", metric="recall")
    assert found.warning.tolist() == ["false-positive rates differ: 0.0% against 100.0%"]


@pytest.mark.parametrize(
    ("golds", "base", "new", "metric", "message"),
    [
        (GOLDS, GOLDS, [], None, "b has not judged any of the 100 labelled items that a has on other"),
        (GOLDS, GOLDS, GOLDS[:89], None, "b has not judged 11 of the 100 labelled items that a has on other"),
        (GOLDS, GOLDS, seen(GOLDS), None, "other is left out, as a or b has seen each of their 100 shared items"),
        (GOLDS, scored(GOLDS), GOLDS, "auc", "There is no AUC on other, as b gives no scores"),
        (GOLDS, scored(GOLDS), [None] * 100, "auc", "There is no AUC on other, as b gives no scores"),
        ([True] * 9, scored([1] * 9), scored([0] * 9), "auc", "none of the items that count is labelled acceptable"),
        ([False] * 9, [False] * 9, [True] * 9, "f1", "none of the items that count is labelled unacceptable"),
    ],
    ids=["corpus", "items", "all_seen", "no_scores", "no_answers", "one_label", "no_positives"],
)
def test_the_gate_fails_on_what_it_cannot_compare(caplog, golds, base, new, metric, message):
    write({"base": scored(GOLDS), "new": scored(GOLDS)})
    write({"base": base, "new": new}, golds, corpus="other")
    with pytest.raises(fairsay.GateError, match=f"(?s){message}.*--corpus"):
        fairsay.compare("base", "new", metric=metric, fail_if_worse=True)
    assert "own" in fairsay.compare("base", "new", metric=metric).corpus.tolist()
    assert message in caplog.text
    assert len(fairsay.compare("base", "new", metric=metric, corpora="own", fail_if_worse=True)) == 1


@pytest.mark.parametrize(
    ("base", "new"),
    [(GOLDS, GOLDS[:90]), ([], GOLDS), (seen(GOLDS), seen(GOLDS))],
    ids=["a_few_items", "a_corpus_of_news_own", "the_training_corpus"],
)
def test_the_gate_passes_where_the_base_has_nothing_to_lose(base, new):
    write({"base": GOLDS, "new": GOLDS})
    write({"base": base, "new": new}, corpus="other")
    assert not fairsay.compare("base", "new", fail_if_worse=True).differs.any()


def test_with_nothing_left_to_compare_there_is_no_table_and_no_pass(app):
    write({"base": seen(GOLDS), "new": WRONG})
    for flags, status in [([], 2), (["--fail-if-worse"], 4)]:
        result = app("compare", "base", "new", *flags, status=status)
        assert (result.out, "has seen each of their 100 shared items" in result.err) == ("", True)
    assert "Unknown corpus 'typo'. Choose from: own." in app("compare", "base", "new", "--corpus", "typo", status=2).err


@pytest.mark.parametrize("how", ["fitted_on_item", "is_exemplar"])
def test_items_that_either_checker_has_seen_never_count(how):
    guesses = [True] * 100
    write({"chance": guesses, "memory": seen(GOLDS[:60], how) + guesses[60:]})
    for sides in [("chance", "memory"), ("memory", "chance")]:
        [row] = fairsay.compare(*sides, metric="accuracy").to_dict("records")
        assert (row["n"], row["n_seen"], row["difference"], row["p"], row["flipped"]) == (40, 60, 0, 1, [])
        assert row["warning"] == "60 items left out: seen in a fit or prompt"


def test_a_file_with_a_checker_for_each_kind_of_item_is_compared_on_both(monkeypatch):
    write({"base-claims": GOLDS, "new-claims": GOLDS})
    write({"base-pairs": GOLDS, "new-pairs": WRONG}, corpus="pairs")
    monkeypatch.setattr(named, "stored_ids", lambda name, *_: [f"{name}-claims", f"{name}-pairs"])
    with pytest.raises(fairsay.GateError, match="worse beyond noise on pairs"):
        fairsay.compare("base", "new", fail_if_worse=True)
    assert fairsay.table("scores", checker="new").corpus.tolist() == ["own", "pairs"]
