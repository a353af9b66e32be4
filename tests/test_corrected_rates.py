"""Which labels are a random sample, and the rate that they correct."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from fairsay.checking.review.sample import labels_of, random_sample
from fairsay.core.vocabulary import Item
from fairsay.tasks.score import views

GOOD, BAD = "acceptable", "unacceptable"


def corrected(scores, faults, labelled):
    """Run the view on a model for each row of these arrays."""
    flags = pd.DataFrame(
        {
            "model": np.repeat(range(len(scores)), scores.shape[1]),
            "score": scores.ravel(),
            "is_flagged": scores.ravel() > 0.5,
            "label": np.where(labelled, np.where(faults, BAD, GOOD), None).ravel(),
        }
    ).assign(pack="default", corpus="c", checker_id="k", reason="any")
    with duckdb.connect() as db:
        db.execute((views.SQL.parent / "macros.sql").read_text())
        db.register("answer_flags", flags)
        return db.sql(views.definitions()["corrected_rates"]).df()


def test_the_estimate_and_its_standard_error_are_those_of_ppi_python():
    places = np.arange(200)[None]
    scores = places * 37 % 101 / 100
    [row] = corrected(scores, scores + places * 11 % 7 / 10 > 1, places < 50).itertuples()
    assert (row.corrected, row.standard_error) == pytest.approx((28.0247751, 5.2743792))


@pytest.mark.parametrize(("rate", "labels", "most_width"), [(0.3, 100, 0.95), (0.03, 100, 1.1), (0.3, 10, 1.05)])
def test_the_interval_covers_the_true_rate_of_a_checker_that_flags_too_much(rate, labels, most_width):
    random = np.random.default_rng(0)
    faults = random.random((600, 400)) < rate
    scores = 1 / (1 + np.exp(-random.normal(3 * faults - 0.5, 1.5)))
    labelled = np.broadcast_to(np.arange(400) < labels, faults.shape)
    found, alone = corrected(scores, faults, labelled), corrected(np.zeros_like(scores), faults, labelled)
    assert ((found.corrected_low <= 100 * rate) & (100 * rate <= found.corrected_high)).mean() >= 0.93
    assert (alone.corrected == alone.labels_alone).all()
    widths = [(each.corrected_high - each.corrected_low).mean() for each in (found, alone)]
    assert widths[0] < most_width * widths[1]


def test_where_every_answer_has_a_label_the_checker_counts_for_nothing():
    [row] = corrected(np.linspace(0, 1, 20)[None], np.arange(20)[None] > 14, np.ones((1, 20), bool)).itertuples()
    assert (row.weight, row.corrected) == (0, 25)


@pytest.mark.parametrize(
    ("labelled", "size"),
    [
        (range(100), 100),
        (range(30), 30),
        ([*range(30), *range(40, 60)], 30),
        (range(9), 0),
        (range(1, 60), 0),
        ([place for place in range(100) if place % 13 != 12], 0),
    ],
)
def test_the_sample_is_a_run_of_labels_from_the_top_that_is_too_long_for_chance(labelled, size):
    labels = [GOOD if place in labelled else None for place in range(100)]
    assert random_sample(range(100, 0, -1), labels[::-1]) == list(range(99, 99 - size, -1))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"One. Two.": GOOD}, GOOD),
        ({"Two.": BAD}, BAD),
        ({"Two.": GOOD}, None),
        ({"One.": GOOD, "Two.": GOOD}, GOOD),
        ({"Three.": BAD}, None),
    ],
)
def test_an_answer_has_its_own_label_or_that_of_its_sentences_and_not_that_of_another_question(labels, expected):
    labelled = [Item(text, gold, question="Why?") for text, gold in labels.items()]
    answers = [Item("One. Two.", question=question) for question in ("Why?", "How?")]
    assert labels_of(answers, labelled) == [expected, None]
