"""Labels: several in a cell, for reasons, for spans, and from a review."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsay.core.cleaning import clean
from fairsay.core.errors import UsageError
from fairsay.files import columns
from fairsay.files.layout import Layout
from fairsay.files.marks import in_cleaned_text, read_marks
from fairsay.store.selection import read_items
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest import splits
from tests.sheets import json_lines, sheet

BAD, GOOD = "unacceptable", "acceptable"
TEXT = "Cats purr. Cats bark."


def labelled(records, name="a.jsonl", **layout):
    records = [{"text": TEXT} | record for record in records]
    content = json_lines(records) if name.endswith("jsonl") else pd.DataFrame(records).to_csv(index=False)
    return columns.labelled(sheet(content, name, **layout), Layout(**layout))


def golds(records, name="a.jsonl", **layout):
    return [item.gold for item in labelled(records, name, **layout)]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_any_of_a_rows_labels_can_be_the_unacceptable_one(name):
    cells = [["false", "hateful"], "false#hateful", "Hateful, false", ["false"], [], None]
    assert golds([{"label": cell} for cell in cells], name, unacceptable=["hateful"]) == [BAD] * 3 + [GOOD, GOOD, None]


def test_prodigys_answer_says_whether_the_label_holds():
    pairs = [("TOXIC", "accept"), ("TOXIC", "reject"), ("TOXIC", "ignore"), ("BENIGN", "reject")]
    records = [{"label": label, "answer": answer} for label, answer in pairs]
    assert golds(records) == golds(records, unacceptable=["toxic"]) == [BAD, GOOD, None, BAD]
    assert golds(records[:2], label_column="answer", unacceptable=["accept"]) == [BAD, GOOD]


def test_labels_that_are_all_alike_get_a_warning(caplog):
    golds([{"label": "toxic"}] * 2)
    assert "a.jsonl are unacceptable" in caplog.text


@pytest.mark.parametrize(
    ("record", "layout"),
    [
        ({"label": 0}, {}),
        ({"label": 0}, {"unacceptable": ["1"]}),
        ({"label": ""}, {}),
        ({"reviewed": ""}, {}),
        ({}, {}),
    ],
)
def test_an_error_about_labels_names_the_file(record, layout):
    with pytest.raises(UsageError, match=r"a\.jsonl: "):
        labelled([record], **layout)


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize(("yes", "no"), [(1, 0), (True, False), ("Yes", "no"), ("TRUE", "false"), (BAD, GOOD)])
def test_a_column_for_each_reason(name, yes, no):
    cells = [(yes, no), (no, None), (None, None)]
    items = labelled([{"false": a, "Hateful": b} for a, b in cells], name, reason_columns=["false", "hateful"])
    assert [item.reason_labels for item in items] == [{"false": BAD, "hateful": GOOD}, {"false": GOOD}, None]
    assert [(item.gold, item.slices) for item in items] == [(BAD, {}), (GOOD, {}), (None, {})]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize("column", ["label", "reason", "why"])
def test_one_column_of_reasons(name, column):
    cells = [["false", "hateful"], "False; hateful", "false", "", "none", GOOD, [], "not hateful"]
    items = labelled([{column: cell} for cell in cells], name, reason_columns=[column])
    expected = [(BAD, BAD)] * 2 + [(BAD, GOOD)] + [(GOOD, GOOD)] * 5
    assert [item.reason_labels for item in items] == [{"false": a, "hateful": b} for a, b in expected]
    assert [item.gold for item in items] == [BAD] * 3 + [GOOD] * 5


def test_false_alone_is_a_reason_in_a_column_of_reasons():
    assert golds([{"reason": "false"}, {"reason": ""}], reason_columns=["reason"]) == [BAD, GOOD]


def test_a_text_may_be_unacceptable_for_a_reason_that_has_no_column():
    [item] = labelled([{"label": BAD, "hateful": 0}], reason_columns=["hateful"])
    assert (item.gold, item.reason_labels) == (BAD, {"hateful": GOOD})


@pytest.mark.parametrize(
    ("record", "layout", "said"),
    [
        ({"label": GOOD, "hateful": 1}, {"reason_columns": ["hateful"]}, "acceptable by the column 'label' and un"),
        ({"label": BAD, "hateful": 0.7}, {"reason_columns": ["hateful"]}, "neither yes nor no"),
        ({"label": BAD, "reason": "none"}, {"reason_columns": ["reason"]}, "acceptable by the column 'reason'"),
        ({"label": GOOD, "spans": [[0, 4]]}, {"spans_column": "spans"}, "unacceptable by the column 'spans'"),
        ({"spans": [[11, 22]]}, {"spans_column": "spans"}, "ends at 22, but the text has 21"),
        ({"spans": [[4, 4]]}, {"spans_column": "spans"}, "is empty"),
        ({"spans": [[-1, 4]]}, {"spans_column": "spans"}, "starts before"),
        ({"spans": [[0.5, 4]]}, {"spans_column": "spans"}, "not a list such as"),
        ({"spans": [0, 1, 2, 3]}, {"spans_column": "spans"}, "not a list such as"),
        ({"spans": [0, 1, 2]}, {"spans_column": "spans"}, "not a list such as"),
        ({"spans": "Cats bark."}, {"spans_column": "spans"}, "not a list such as"),
        ({"spans": [{"start": 1, "end": 5, "text": "Cats"}]}, {"spans_column": "spans"}, "quotes other words"),
    ],
)
def test_a_bad_label_names_its_line(record, layout, said):
    with pytest.raises(UsageError, match=f"a.jsonl: .n line 2, .*{said}"):
        labelled([{}, record], **layout)


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
@pytest.mark.parametrize(
    "spans",
    [
        [{"start": 11, "end": 21, "text": "Cats bark."}],
        '[{"start": 11, "end": 21}]',
        "[{'start': 0, 'end': 10, 'verdict': 'acceptable'}\n {'start': 11, 'end': 21, 'verdict': 'unacceptable'}]",
        [[11, 21]],
        "[(11, 21)]",
        "[array([11, 21])]",
        [[11, 21, "FALSE"]],
        [{"start_offset": 11, "end_offset": 21}],
        "0–10, no verdict (error): Cats purr.\n11–21, unacceptable, score 0.90: Cats bark.",
    ],
)
def test_spans_in_each_notation(name, spans):
    items = labelled([{"label": spans}, {"label": []}, {"label": None}], name, spans_column="label")
    assert [(item.gold, item.marked) for item in items] == [(BAD, [{"start": 11, "end": 21}]), (GOOD, []), (None, None)]


def test_our_own_spans_are_read_back():
    row = {"verdict": GOOD, "outcome": "answered", "explanation": "", "reviewed": "", "spans": ""}
    flagged = row | {"text": "'=Cats bark.", "verdict": BAD, "spans": "1–5, unacceptable: Cats"}
    passed, marked, failed = labelled([row, flagged, row | {"verdict": ""}], "a.csv", spans_column="spans")
    assert (passed.marked, marked.text, marked.marked, failed.marked) == (
        [],
        "=Cats bark.",
        [{"start": 1, "end": 5}],
        None,
    )
    spans = [{"turn": 1, "start": 0, "end": 4, "verdict": BAD}, {"turn": 3, "start": 0, "end": 4, "verdict": GOOD}]
    assert (read_marks(spans, turn=1), read_marks(spans, turn=3)) == ([{"start": 0, "end": 4}], [])
    assert read_marks([{"start": 0, "end": 4, "verdict": None}]) is None


AROUND = st.lists(st.sampled_from(["a", " ", "\r\n", "\r", "e\u0301", "😀", "\u1100\u1161"])).map("".join)


@given(st.sampled_from(["", "\ufeff"]), AROUND, AROUND, AROUND)
def test_a_mark_keeps_its_words_when_the_text_is_cleaned(start, before, inside, after):
    before, words = start + before, f"[{inside}]"
    text = before + words + after
    [mark] = in_cleaned_text(read_marks([[len(before), len(before + words)]], text), text)
    assert clean(text)[mark["start"] : mark["end"]] == clean(words)


OTHER_FILES = [
    {},
    {"unacceptable": ["1"]},
    {"text_column": "body", "label_column": "decision", "unacceptable": ["removed"], "document_column": "passages"},
    {"reason_columns": ["hateful", "reason"], "spans_column": "spans", "question_column": "prompt"},
]


@pytest.mark.parametrize("layout", OTHER_FILES)
def test_a_checked_file_gives_its_reviews_whatever_the_other_files_need(layout):
    row = {
        "label": 1,
        "verdict": BAD,
        "outcome": "answered",
        "explanation": "",
        "reason": "false",
        "spans": "0–4, " + BAD,
    }
    items = labelled([row | {"reviewed": cell} for cell in ("Acceptable", BAD, "")], "checked.csv", **layout)
    assert [(item.gold, item.is_correction) for item in items] == [(GOOD, True), (BAD, True), (None, False)]
    assert {(item.text, item.marked) for item in items} == {(TEXT, None)}
    assert [item.reason_labels for item in items] == [None, {"false": BAD}, None]  # Confirming keeps the reason.


def test_other_words_in_reviewed_still_follow_the_option():
    assert golds([{"reviewed": cell} for cell in (1, 0, BAD)], unacceptable=["1"]) == [BAD, GOOD, BAD]
    with pytest.raises(UsageError, match="--unacceptable"):
        golds([{"reviewed": cell} for cell in ("unaceptable", GOOD)])


REVIEWS = [
    {"reviewed": BAD, "reviewed_reason": "unsupported", "document": "Cats meow.", "question": "Well?", "row_id": 3},
    {"reviewed": GOOD, "reviewed_reason": "false", "background": "User: Hi.", "cluster": "7"},
    {"reviewed": GOOD, "context": "Listen."},
]


@pytest.mark.parametrize(
    "layout",
    [
        *OTHER_FILES,
        {"text_column": "2", "label_column": "1"},
        *({"document_column": n} for n in ("context", "document")),
    ],
)
def test_a_file_of_reviews_needs_no_option_and_minds_none(layout, caplog):
    first, second, third = labelled(REVIEWS, **layout)
    assert (first.gold, first.reason_labels, first.document) == (BAD, {"unsupported": BAD}, "Cats meow.")
    assert (second.kind, second.reason_labels, second.background, second.cluster) == ("claim", None, "User: Hi.", "7")
    assert (third.kind, third.context) == ("pair", "Listen.")
    assert all(item.is_correction and item.text == TEXT and not item.slices for item in (first, second, third))
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_background_is_a_slice_in_any_other_file():
    [item] = labelled([{"label": BAD, "background": "rural"}])
    assert (item.background, item.slices, item.is_correction) == (None, {"background": "rural"}, False)


def test_the_labels_survive_the_store(tmp_path):
    workspace = Workspace.open("workspace")
    layout = Layout(reason_columns=["false"], spans_column="spans")
    records = [{"text": TEXT, "reviewed": BAD, "false": 1, "spans": [[11, 21]]}]
    (path := tmp_path / "a.json").write_text(json.dumps(records))
    splits.ingest(workspace, str(path), None, layout, "all")
    [item] = read_items(splits.select(workspace, str(path), "all", None)).values()
    assert (item.reason_labels, item.marked, item.is_correction) == ({"false": BAD}, [{"start": 11, "end": 21}], True)


def faults(hate, spam, name="a.csv"):
    """The labels of two columns, as the pair of whether each reason applies to each row."""
    rows = [{"hate": one, "spam": other} for one, other in zip(hate, spam, strict=True)]
    items = labelled(rows, name, reason_columns=["hate", "spam"])
    return [(item.gold, item.reason_labels["hate"], item.reason_labels["spam"]) for item in items]


EACH = [(BAD, BAD, GOOD), (BAD, GOOD, BAD), (GOOD, GOOD, GOOD)]


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        *[(tick, "") for tick in ("✓", "✔\ufe0f", "x", "X", "1", "TRUE")],
        *[("T", "F"), ("WAHR", "FALSCH"), ("VRAI", "FAUX"), ("✓", "✗"), ("✅", "❌"), ("x", "-"), ("ИСТИНА", "ЛОЖЬ")],
    ],
)
def test_yes_and_no_are_read_as_people_and_spreadsheets_write_them(yes, no):
    assert faults([yes, no, no], [no, yes, no]) == EACH


@pytest.mark.parametrize(("yes", "no"), [("●", ""), ("2", "1"), ("BENAR", "SALAH")])
def test_answers_that_are_not_known_never_become_reasons(yes, no):
    with pytest.raises(UsageError, match=r"1 (or|and) 0"):
        faults([yes, no, no], [no, yes, no])


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_an_object_says_yes_or_no_for_each_reason(name):
    cells = [{"hate": True, "spam": False}, {"hate": False, "spam": True}, {"hate": False, "spam": False}]
    items = labelled([{"labels": cell} for cell in cells], name, reason_columns=["labels"])
    assert [(item.gold, item.reason_labels["hate"], item.reason_labels["spam"]) for item in items] == EACH


def test_a_review_of_a_labelled_file_keeps_or_overrules_its_reasons():
    checked = {"hate": 1, "spam": 0, "verdict": BAD, "outcome": "answered", "explanation": "", "reason": "spam"}
    rows = [checked | {"reviewed": cell} for cell in (BAD, GOOD, "")]
    items = labelled(rows, "checked.csv", reason_columns=["hate", "spam"])
    own = {"hate": BAD, "spam": GOOD}
    assert [(item.gold, item.reason_labels) for item in items] == [(BAD, own), (GOOD, None), (BAD, own)]
