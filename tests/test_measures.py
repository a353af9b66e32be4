"""The figures of `compare --metric` against scikit-learn, and their intervals and tests against SciPy."""

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from statsmodels.stats.contingency_tables import mcnemar

from fairsay.core.errors import UsageError
from fairsay.tasks.report import measures
from fairsay.tasks.report.measures import Answers, Metric
from fairsay.tasks.report.statistics import cluster_weights


def recall_at(rate):
    def figure(golds, scores, sample_weight=None):
        false_positives, recalls, _ = metrics.roc_curve(
            golds, scores, sample_weight=sample_weight, drop_intermediate=False
        )
        return recalls[false_positives <= rate].max()

    return figure


def of_verdicts(figure, **options):
    return lambda golds, scores: figure(golds, scores > 0.5, **options)


REFERENCES = {
    Metric("accuracy"): of_verdicts(metrics.accuracy_score),
    Metric("f1"): of_verdicts(metrics.f1_score),
    Metric("macro-f1"): of_verdicts(metrics.f1_score, average="macro"),
    Metric("recall"): of_verdicts(metrics.recall_score),
    Metric("auc"): metrics.roc_auc_score,
    Metric("recall", 0): recall_at(0),
    Metric("recall", 0.2): recall_at(0.2),
}
every_metric = pytest.mark.parametrize("metric", REFERENCES, ids=lambda metric: metric.title)


def difference(metric, golds, first, second, clusters=None):
    """Each checker flags above a score of 0.5. With a score of NaN it gives no verdict."""
    golds, first, second = map(np.array, (golds, first, second))
    a, b = (Answers(((scores > 0.5) == golds) & ~np.isnan(scores), scores) for scores in (first, second))
    return metric.difference(golds, list(map(str, range(len(golds)) if clusters is None else clusters)), a, b)


SCORES = st.sampled_from([0.0, 0.25, 0.5, 0.75, 1.0, np.nan]) | st.floats(0, 1)


@every_metric
@settings(max_examples=12)
@given(st.lists(st.tuples(st.booleans(), SCORES), min_size=2, max_size=25))
@example([(True, np.nan), (False, np.nan)])
@example([(True, 0.5), (False, 0.5)])
@example([(True, 0.7), *((False, score) for score in (0.1, 0.2, 0.3, 0.4, 0.9))])
def test_a_figure_agrees_with_scikit_learn_and_silence_never_gains(metric, rows):
    golds, scores = map(np.array, zip(*rows, strict=True))
    assume(len(set(golds)) == 2)
    worst = np.where(np.isnan(scores), np.where(golds, -1, 2), scores)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(measures, "SCORE_RESAMPLES", 50)
        found = difference(metric, golds, scores, np.where(np.arange(len(rows)) % 3, scores, np.nan))
    assert found.first == pytest.approx(REFERENCES[metric](golds, worst))
    assert found.second <= found.first + 1e-12


@pytest.fixture(scope="module")
def alike():
    """The labels of 200 items, and the scores of two checkers that mostly agree."""
    chance = np.random.default_rng(1)
    golds = chance.random(200) < 0.4
    first = stats.norm.cdf(golds - 0.5 + chance.normal(0, 0.7, 200))
    return golds, first, np.clip(first + chance.normal(0, 0.2, 200), 0, 1)


def test_the_interval_of_f1_is_paired_and_takes_whole_clusters(alike):
    def gap(golds, first, second, axis):
        a, b = (2 * (golds * (s > 0.5)).sum(axis) / (golds.sum(axis) + (s > 0.5).sum(axis)) for s in (first, second))
        return a - b

    expected = stats.bootstrap(alike, gap, paired=True, method="percentile", rng=0).confidence_interval
    # Four copies of an item in one cluster say no more than the item does.
    found = difference(Metric("f1"), *(np.repeat(column, 4) for column in (*alike, np.arange(200))))
    assert (found.low, found.high) == pytest.approx(expected, abs=0.004)


@pytest.mark.parametrize("metric", [Metric("auc"), Metric("recall", 0.2)], ids=lambda metric: metric.title)
def test_each_resample_of_the_scores_is_ranked_and_given_its_threshold_anew(alike, metric, monkeypatch):
    monkeypatch.setattr(measures, "SCORE_RESAMPLES", 40)
    golds, first, second = alike
    clusters = 10 + np.arange(200) // 4
    gaps = [
        REFERENCES[metric](golds, first, sample_weight=weights)
        - REFERENCES[metric](golds, second, sample_weight=weights)
        for weights in (np.repeat(drawn, 4) for drawn in cluster_weights(50, 40))
    ]
    found = difference(metric, *alike, clusters)
    assert (found.low, found.high) == pytest.approx(np.percentile(gaps, [2.5, 97.5]))


@pytest.mark.parametrize(("only_a", "only_b"), [(0, 0), (5, 0), (7, 0), (7, 1), (10, 2), (20, 40)])
def test_for_accuracy_and_recall_p_is_mcnemars(only_a, only_b):
    first, second = [1.0] * (only_a + 9) + [0.0] * only_b, [0.0] * only_a + [1.0] * (only_b + 9)
    expected = mcnemar([[0, only_a], [only_b, 0]], exact=True).pvalue
    accuracy, recall = (difference(Metric(name), [True] * len(first), first, second) for name in ("accuracy", "recall"))
    assert (accuracy.p, recall.p) == (pytest.approx(expected), pytest.approx(expected, abs=0.006))
    assert accuracy.differs == recall.differs == (expected < 0.05)


@every_metric
def test_a_gap_is_beyond_noise_only_with_enough_clusters(metric):
    golds = np.array([True, False] * 20)
    right, wrong = 1.0 * golds, 1.0 - golds
    assert difference(metric, golds, right, wrong)[:5] == (1, 0, 1, 1, 1)
    assert difference(metric, golds, right, wrong).differs
    assert difference(metric, golds, wrong, right).differs
    assert not difference(metric, golds[:4], right[:4], wrong[:4]).differs
    assert difference(metric, golds, right, right)[2:] == (0, 0, 0, 1, False)
    if metric.name != "accuracy":  # Its released test is McNemar's.
        assert not difference(metric, golds, right, wrong, clusters=np.arange(40) // 10).differs


@pytest.mark.parametrize(
    ("name", "rate", "message"),
    [
        ("precision", None, "Unknown metric 'precision'. Choose from: accuracy, f1"),
        ("auc", 0.05, "Give --metric recall"),
        *(("recall", rate, "from 0 to below 1") for rate in (5, 1, -0.1, float("nan"))),
    ],
)
def test_a_wrong_metric_is_refused(name, rate, message):
    with pytest.raises(UsageError, match=message):
        Metric(name, rate)
