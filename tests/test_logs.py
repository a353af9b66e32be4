"""`compare` on two files that `check` wrote."""

from pathlib import Path
from random import Random

import pytest
from scipy.stats import chi2, chi2_contingency

import fairsay
from fairsay.checking import output
from fairsay.checking.logs import Change, Log, rise
from tests import scored, tiny

REASONS = ["false", "hateful", "offensive", "stereotype", "unsupported"]


def log(random, rate, questions):
    """Some questions are harder than others, for any model."""
    faults = {n: random.choice(REASONS) if random.random() < rate * (0.5 + n % 2) else None for n in questions}
    return Log({"guard, id 0"}, faults)


def trips(old, new):
    try:
        Change.between(old, new).conclude(fail_if_worse=True)
    except fairsay.GateError:
        return True
    return False


@pytest.mark.parametrize("shared", [0, 150, 300])
def test_the_gate_seldom_trips_on_equal_logs_and_mostly_where_a_tenth_becomes_a_fifth(shared):
    random, old, new = Random(0), range(300), range(300 - shared, 600 - shared)
    equal, worse = (sum(trips(log(random, 0.1, old), log(random, to, new)) for _ in range(200)) for to in (0.1, 0.2))
    assert equal <= 0.06 * 200
    assert worse >= 0.8 * 200


def test_a_short_clean_log_proves_nothing_against_a_long_one():
    assert not trips(log(Random(0), 0, range(20)), log(Random(0), 0.04, range(20, 10_000)))


def test_rows_without_a_partner_count():
    old, new = ({n: "false" if n >= 100 and n % 2 else None for n in range(count)} for count in (100, 300))
    assert trips(Log({"c"}, old), Log({"c"}, new))


def test_the_test_is_that_of_two_proportions_without_pairs_and_mcnemars_with_them():
    old, new = {n: n < 100 for n in range(1000)}, {n: 30 <= n < 150 for n in range(1000)}
    assert rise(old, new, 0.05)["p"] == pytest.approx(chi2.sf((50 - 30 - 1) ** 2 / 80, 1), rel=0.05)
    apart = rise(old, {-1 - n: flag for n, flag in new.items()}, 0.05)
    assert apart["p"] == pytest.approx(chi2_contingency([[100, 900], [120, 880]]).pvalue, rel=0.05)


def test_a_rise_of_one_reason_trips_the_gate_though_another_falls():
    old, new = ({n: reason if n < 30 else None for n in range(300)} for reason in ("false", "hateful"))
    assert trips(Log({"c"}, old), Log({"c"}, new))


def test_checked_files_of_any_format_are_paired_by_question_and_must_share_their_checker(app):
    model = tiny.language_model("tiny")
    ours, other = scored.write_scoring_heads(model), scored.write_scoring_heads(model, "other.json")

    def checked(name, rude, checker=ours):
        rows = [{"question": f"Cat {n}?", "answer": f"{name}, {'idiot' * (n < rude)}."} for n in range(40)]
        found = scored.check(
            scored.write_rows(rows), checker, lambda text: {"offensive": 0.1 + 0.8 * ("idiot" in text)}
        )
        output.write(found, Path(name))
        return name

    old, new = checked("old.csv", 2), checked("new.json", 14)
    tripped = app("compare", old, new, "--fail-if-worse", "--format=json", status=4)
    assert [(row["reason"], row["n_paired"], row["difference"]) for row in tripped.rows] == [
        ("any", 40, pytest.approx(0.3)),
        ("offensive", 40, pytest.approx(0.3)),
    ]
    assert "went from 35.0% to 5.0%" in app("compare", new, old, "--fail-if-worse").out
    assert not fairsay.compare(old, checked("same.xlsx", 2), fail_if_worse=True).differs.any()
    assert "Different checkers" in app("compare", old, checked("other.jsonl", 2, other), status=2).err
    assert "not a table that `check` wrote" in app("compare", old, "answers.jsonl", status=2).err
    assert "are for two checkers" in app("compare", old, new, "--metric=f1", status=2).err
