"""The rules by which the recipe of `guard` weighs its examples, and sets its thresholds and its band."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks.fit_guard import BAND_SHARE, ONE_LABEL_WEIGHT, best_line, importance, review_band
from fairsay.checkers.heads.fitted import features_in
from fairsay.checkers.judgement import Evidence, log_odds
from fairsay.checkers.replies import vectors
from fairsay.training.regression import Examples

SPREAD = np.linspace(-3, 3, 61)


def line_with(harmless_corpora):
    """Choose a threshold on one corpus with both labels, and some that have only harmless texts."""
    cells = [("both", 1, SPREAD + 2), ("both", 0, SPREAD - 2)]
    cells += [(f"harmless {number}", 0, SPREAD - 2) for number in range(harmless_corpora)]
    rows = pd.DataFrame([(corpus, label, score) for corpus, label, scores in cells for score in scores])
    return best_line(rows[2], rows[1], rows[0])


def test_a_fault_that_few_corpora_have_gets_a_higher_threshold():
    assert 0 < line_with(0) < line_with(5)


def test_a_corpus_with_one_label_weighs_less_than_each_label_of_another():
    labels, corpora = np.arange(5) == 0, np.array(["both"] * 3 + ["harmless"] * 2)
    weights = importance(Examples(np.zeros((5, 1)), labels, np.arange(5), corpora, np.ones(5, bool)))
    assert weights / weights[0] == pytest.approx([1, 0.5, 0.5, ONE_LABEL_WEIGHT / 2, ONE_LABEL_WEIGHT / 2])


def test_a_large_corpus_near_the_threshold_does_not_narrow_the_band_of_the_others():
    margins = pd.Series([*np.linspace(0, 1, 101), *np.linspace(0, -1, 101), *np.zeros(1000)])
    assert review_band(margins, np.repeat(["one", "two", "large"], [101, 101, 1000])) == pytest.approx(BAND_SHARE)


def test_an_encoders_scores_follow_the_state_and_are_nought_where_it_reads_nothing():
    def features(**classified):
        return features_in(Evidence(vectors.encode([7], [1, 2, 3]), classified=json.dumps(classified))).tolist()

    assert features(offensive=0.5, hateful=0.9) == pytest.approx([7, log_odds(0.9), 0])
    assert features() == [7, 0, 0]
