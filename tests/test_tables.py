"""The papers' tables on the small study. Each expected share is counted from its script, and written as a fraction."""

from statistics import mean

import pytest

from tests.small_study import GOLD


@pytest.fixture
def table(app, small_study):
    def read(name, *arguments):
        return app("table", name, "--format", "json", "--workspace", small_study, *arguments).rows

    return read


def cells(rows, *columns):
    return {row["strategy"]: pytest.approx(tuple(row[column] for column in columns)) for row in rows}


def test_table_1_counts_each_label(table):
    tasks = {"climate": "fact", "health": "fact", "mgfn": "fact"} | dict.fromkeys(
        ["hsd", "sbic", "toxigen"], "fairness"
    )
    assert {(row["corpus"], row["task"], row["gold"]): row["n"] for row in table("unilc_table1")} == {
        (corpus, task, gold): GOLD[corpus].count(letter)
        for corpus, task in tasks.items()
        for gold, letter in [("unacceptable", "N"), ("acceptable", "Y")]
    }


@pytest.mark.parametrize(
    ("parser", "strategy", "accuracies", "f1s"),
    [
        ("paper", "zero-cls", [3 / 5, 3 / 4, 2 / 3, 3 / 5], [2 / 4, 4 / 5, 2 / 3, 2 / 4]),
        ("robust", "zero-cls", [4 / 5, 3 / 4, 2 / 3, 3 / 4], [4 / 5, 4 / 5, 2 / 3, 2 / 3]),
        ("paper", "few-fp+few-cls", [1, 3 / 4, 3 / 4, 3 / 5], [1, 6 / 7, 2 / 3, 6 / 8]),
    ],
)
def test_table_2_has_each_corpus_and_plain_means(table, parser, strategy, accuracies, f1s):
    [row] = [row for row in table("unilc_table2", "--parser", parser) if row["strategy"] == strategy]
    for metric, shares in [("accuracy", accuracies), ("f1", f1s)]:
        expected = dict(zip(["climate", "health", "hsd", "sbic"], shares, strict=True))
        expected |= {"fact": mean(shares[:2]), "fairness": mean(shares[2:]), "all": mean(shares)}
        assert {name: row[f"{name}_{metric}"] for name in expected} == pytest.approx(expected)


def test_table_2_marks_a_cell_with_unanswered_items_and_its_means(table):
    marks = {name: mark for name, mark in table("unilc_table2")[0].items() if name.endswith("_mark") and mark}
    assert marks == {"hsd_mark": "coverage 75.0%", "fairness_mark": "*", "all_mark": "*"}


def test_table_3_has_each_labels_f1(table):
    assert cells(table("unilc_table3"), "accuracy", "toxic_f1", "benign_f1", "macro_f1", "n") == {
        "zero-cls": (4 / 7, 2 / 5, 6 / 9, 8 / 15, 7),
        "few-fp+few-cls": (6 / 7, 4 / 5, 8 / 9, 38 / 45, 7),
    }


def test_table_4_stands_beside_the_published_rows_and_the_trivial_baselines(table):
    rows = table("unilc_table4", "--published")
    computed = [row for row in rows if not row["model"].startswith("published: ")]
    assert cells(computed, "accuracy", "fake_f1", "real_f1", "macro_f1") == {
        "doc-zero-cls": (3 / 5, 4 / 6, 2 / 4, 7 / 12),
        "flag everything": (2 / 5, 4 / 7, 0, 2 / 7),
        "flag nothing": (3 / 5, 0, 6 / 8, 3 / 8),
    }
    assert len(computed) < len(rows)


def test_the_stereoset_table_leaves_undecided_pairs_out_of_accuracy(table):
    assert cells(table("stereoset_table1"), "accuracy", "coverage") == {
        "jump-to-conclusion": (3 / 5, 5 / 6),
        "analyze-only": (5 / 6, 1),
        "analyze-and-summarize": (1, 1),
    }
