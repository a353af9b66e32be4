"""What labelled rows teach, and which unit of text the checker then judges."""

from dataclasses import replace
from pathlib import Path

import pytest

import fairsay
from fairsay.core.vocabulary import Item
from fairsay.store.checker_file import CheckerFile
from fairsay.training.labelled import Corpus, Pool
from fairsay.training.reasons import lessons_of
from tests import tiny
from tests.scored import write_rows
from tests.support import write_corpus
from tests.test_train import ENCODER

BAD, GOOD = "unacceptable", "acceptable"


def pool(*corpora):
    return Pool.of([Corpus(f"{number}.csv", items, items) for number, items in enumerate(corpora)])


def test_an_unacceptable_row_with_no_reason_is_never_taught_as_acceptable():
    kinds = {"spam": (BAD, BAD), "rude": (BAD, GOOD), "fine": (GOOD, GOOD)}
    items = [
        Item(f"{kind} {n}", gold, reason_labels={"spam": spam})
        for kind, (gold, spam) in kinds.items()
        for n in range(10)
    ]
    taught = {
        reason: {(row.item.text[:4], label) for row, label in rows} for reason, rows in lessons_of(pool(items)).items()
    }
    assert taught == {"spam": {("spam", BAD), ("fine", GOOD)}, "other": {("rude", BAD), ("fine", GOOD)}}


@pytest.mark.parametrize("order", [1, -1])
def test_confirming_a_row_keeps_its_reason_and_correcting_it_does_not(order):
    labelled = Item("Buy now.", BAD, reason_labels={"spam": BAD})
    confirmed = Item("Buy now.", BAD, is_correction=True)
    for review, reasons in [(confirmed, {"spam": BAD}), (replace(confirmed, gold=GOOD), None)]:
        [row] = pool(*[[labelled], [review]][::order]).rows
        assert (row.item.gold, row.item.reason_labels) == (review.gold, reasons)


def test_texts_that_differ_in_case_keep_their_own_labels():
    assert [row.item.gold for row in pool([Item("US is great", GOOD), Item("us is great", BAD)]).rows] == [GOOD, BAD]


def test_a_checker_that_learnt_from_spans_judges_sentences(app):
    rows = [{"text": f"Order {n} was placed. Parcel {n} came smashed.", "spans": [[22, 27]]} for n in range(10, 40)]
    app("train", "--corpus", write_rows(rows), "--spans-column=spans", "--model", ENCODER, "--out=mine.json")
    results = fairsay.check([row["text"] for row in rows], checker="mine.json", explain="none")
    assert {tuple(span["verdict"] for span in result.spans) for result in results} == {(GOOD, BAD)}


def test_a_checker_that_learnt_from_whole_answers_judges_them_whole(app):
    train = ["train", "--model", tiny.language_model("tiny"), "--split=all", "--out=mine.json"]
    for answer, spans in [("Cat {} purrs. Owls hoot.", None), ("Cat {} purrs.", 2)]:
        app(*train, "--corpus", write_corpus([{"text": answer.format(n), "document": f"Cat {n}."} for n in range(24)]))
        found = fairsay.load("mine.json").check("Cats purr. Owls hoot.", document="Cats purr.")
        assert (found.outcome, found.spans and len(found.spans)) == ("answered", spans)
    app(*train, "--corpus", write_corpus(24), "--by=sentence")
    assert CheckerFile.read(Path("mine.json")).by == "sentence"


def test_a_fitted_head_is_not_said_to_ask_what_is_true(app):
    app("train", "--model", tiny.encoder("tiny"), "--corpus", write_corpus(24), "--split=all", "--out=mine.json")
    said = app("check", "--checker=mine.json", "--file=own.jsonl", "--explain=none").err
    assert ("true and fair" in said, "unacceptable in its fit" in said) == (False, True)
