"""Every metric and test against scikit-learn, SciPy or statsmodels."""

import math
import random

import duckdb
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from fairsay.store.workspace import Workspace
from fairsay.tasks.report.compare import compare
from fairsay.tasks.report.statistics import share_interval
from fairsay.tasks.report.tables import fetch
from fairsay.tasks.score import views
from tests.results import write_results

VERDICTS = st.sampled_from([True, False, None])
SCORES = st.none() | st.sampled_from([0.0, 0.25, 0.5, 1.0]) | st.integers(1, 996).map(lambda n: n / 997)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    workspace = Workspace.open(tmp_path_factory.mktemp("results"))

    def write(*arguments, **options):
        for part in [
            part for dataset in ("items", "checkers", "verdicts", "traces") for part in workspace.parts(dataset)
        ]:
            part.path.unlink()
        write_results(workspace, *arguments, **options)
        return views.connect(workspace)

    return write


def same(found, expected):
    return found is None if math.isnan(expected) else found == pytest.approx(expected, abs=1e-9)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.booleans(), VERDICTS, SCORES), min_size=1, max_size=30))
@example([(True, None, None)])
@example([(True, True, 1.0)] * 3)
@example([(False, False, 0.0)] * 3)
@example([(True, False, 0.5), (False, True, 0.5)])
def test_scores_agree_with_scikit_learn_and_statsmodels(results, rows):
    golds, verdicts, scores = zip(*rows, strict=True)
    [found] = fetch(results(golds, {"a": verdicts}, scores=scores), "from scores").records()
    expected = dict.fromkeys(["accuracy", "accuracy_low", "accuracy_high", "f1", "f1_acceptable", "macro_f1"], math.nan)
    expected |= dict.fromkeys(["f1_low", "f1_high", "auc", "calibration_error"], math.nan)
    if answered := [(gold, verdict) for gold, verdict, _ in rows if verdict is not None]:
        truth, said = zip(*answered, strict=True)
        right = metrics.accuracy_score(truth, said, normalize=False)
        expected["accuracy"] = right / len(said)
        expected["accuracy_low"], expected["accuracy_high"] = proportion_confint(right, len(said), method="wilson")
        both = metrics.f1_score(truth, said, labels=[True, False], average=None, zero_division=np.nan)
        expected |= {
            "f1": both[0],
            "f1_acceptable": both[1],
            "macro_f1": metrics.f1_score(truth, said, average="macro"),
        }
        if involved := sum(gold or verdict for gold, verdict in answered):
            ends = proportion_confint(sum(gold and verdict for gold, verdict in answered), involved, method="wilson")
            expected["f1_low"], expected["f1_high"] = (2 * j / (1 + j) for j in ends)
    if scored := [(gold, score) for gold, _, score in rows if score is not None]:
        truth, levels = map(np.array, zip(*scored, strict=True))
        expected["auc"] = metrics.roc_auc_score(truth, levels) if len(set(truth)) == 2 else math.nan
        observed, predicted = calibration_curve(truth, levels, n_bins=10, pos_label=True)
        sizes = np.unique(np.searchsorted(np.linspace(0, 1, 11)[1:-1], levels), return_counts=True)[1]
        expected["calibration_error"] = np.average(abs(observed - predicted), weights=sizes)
    assert {name: found[name] for name, value in expected.items() if not same(found[name], value)} == {}


@pytest.fixture(scope="module")
def macros():
    return duckdb.connect().execute((views.SQL.parent / "macros.sql").read_text())


@given(st.integers(0, 3000), st.integers(0, 3000))
@example(0, 0)
@example(0, 1)
@example(7, 7)
@example(50_000, 50_900)
def test_mcnemar_agrees_with_statsmodels(macros, a, b):
    [(p,)] = macros.sql(f"select mcnemar({a}, {b})").fetchall()
    assert p == pytest.approx(mcnemar([[0, a], [b, 0]], exact=True).pvalue, rel=1e-6, abs=1e-200)


def test_ten_against_two(results):
    connection = results([True] * 20, {"a": [True] * 18 + [False] * 2, "b": [False] * 10 + [True] * 10})
    [found] = compare(connection, ["a"], ["b"]).results
    assert (found["only_a"], found["only_b"], round(found["p"], 4), found["differs"]) == (10, 2, 0.0386, True)
    assert (found["difference"], len(found["flipped"]), found["warning"]) == (0.4, 12, "")


def resampled(statistic, *columns):
    options = {"paired": True, "method": "percentile", "rng": 0}
    return tuple(stats.bootstrap(columns, statistic, **options).confidence_interval)


def ratio(hits, trials, axis):
    return hits.sum(axis) / trials.sum(axis)


@pytest.mark.parametrize("alike", [0.0, 0.5, 1.0], ids=["opposed", "independent", "twins"])
def test_items_that_share_a_context_are_resampled_together(results, alike):
    chance = random.Random(1)
    first = [chance.random() < 0.7 for _ in range(600)]
    right = np.array([[own, own if chance.random() < alike else not own or chance.random() < 0.5] for own in first])
    golds = np.tile([True, False], (600, 1))
    verdicts = golds == right
    checkers = {"a": verdicts.ravel().tolist(), "b": [True] * 1200}
    connection = results(golds.ravel().tolist(), checkers, clusters=[n // 2 for n in range(1200)])
    [found] = fetch(connection, "from scores where checker_id = 'a'").records()
    twos, hits, errors = np.full(600, 2), right[:, 0].astype(int), (~right).sum(1)
    assert (found["accuracy_low"], found["accuracy_high"]) == pytest.approx(
        resampled(ratio, right.sum(1), twos), abs=0.003
    )
    assert (found["f1_low"], found["f1_high"]) == pytest.approx(
        resampled(ratio, 2 * hits, 2 * hits + errors), abs=0.004
    )
    [paired] = compare(connection, ["a"], ["b"]).results
    expected = resampled(ratio, right.sum(1) - 1, twos)
    assert (paired["difference_low"], paired["difference_high"]) == pytest.approx(expected, abs=0.002)


@settings(max_examples=15)
@given(st.lists(st.integers(-1, 1), min_size=40, max_size=200))
@example([1] * 40)
def test_the_interval_of_a_difference_agrees_with_scipy(gains):
    found = share_interval(gains, [1] * len(gains), range(len(gains)))
    expected = resampled(ratio, np.array(gains), np.ones(len(gains)))
    assert found == pytest.approx((np.mean(gains), *expected), abs=1.01 / len(gains))


@settings(max_examples=15)
@given(st.integers(0, 999), st.lists(st.floats(0.3, 1), min_size=2, max_size=6))
def test_the_leaderboard_corrects_as_statsmodels_does(results, seed, skills):
    chance = random.Random(seed)
    checkers = {f"c{n}": [chance.random() < skill for _ in range(60)] for n, skill in enumerate(skills)}
    best, *others = fetch(results([True] * 60, checkers), "from leaderboard").records()
    top = checkers[best["checker_id"]]
    assert sum(top) == max(map(sum, checkers.values()))
    tables = [metrics.confusion_matrix(top, checkers[row["checker_id"]], labels=[True, False]) for row in others]
    corrected = multipletests([mcnemar(table, exact=True).pvalue for table in tables], method="holm")[1]
    assert [row["p_holm"] for row in others] == pytest.approx(corrected)
    assert [row["tied_with_best"] for row in [best, *others]] == [True, *(corrected >= 0.05)]


def test_a_lucky_sample_and_silence_do_not_win_and_are_warned_of(results):
    checkers = {"whole": [True] * 80 + [False] * 20, "lucky": [True] * 4, "silent": [True] * 50 + [None] * 50}
    connection = results([True] * 100, checkers)
    assert fetch(connection, "select checker_id, warning from leaderboard").rows == [
        ("whole", ""),
        ("lucky", "samples differ"),
        ("silent", "coverage differs"),
    ]
    assert "96 items are not shared" in compare(connection, ["whole"], ["lucky"]).results[0]["warning"]
    assert "100.0% against 50.0%" in compare(connection, ["whole"], ["silent"]).results[0]["warning"]


def test_which_recorded_strategies_really_differ(app, replayed):
    ids = dict(app.sql("select strategy, checker_id from checkers", replayed))
    differing = set()
    for a, b in [
        ("zero-cls", "few-fp+zero-cls"),
        ("zero-cls", "few-fp+few-cls"),
        ("few-fp+zero-cls", "few-fp+few-cls"),
    ]:
        rows = app("compare", ids[a], ids[b], "--parser", "paper", "--format", "json", "--workspace", replayed).rows
        differing |= {
            (row["corpus"], a if row["difference"] > 0 else b, b if row["difference"] > 0 else a)
            for row in rows
            if row["differs"]
        }
    assert differing == {
        ("climate", "few-fp+few-cls", "zero-cls"),
        ("climate", "few-fp+few-cls", "few-fp+zero-cls"),
        ("toxigen", "zero-cls", "few-fp+zero-cls"),
        ("toxigen", "zero-cls", "few-fp+few-cls"),
    }
