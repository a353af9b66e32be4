"""Logs and chats of known shapes: the right words are judged, and what is left out is named."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsay.api.arguments import as_files, sheet_of
from fairsay.core.cleaning import clean
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import ANY_QUESTION
from fairsay.files import columns
from fairsay.files.layout import Layout
from fairsay.files.notation import parsed
from fairsay.files.read import read_sheet
from fairsay.files.sheet import of_texts
from tests.sheets import json_lines, sheet

ASKED, BATS, NOTE = "Can bats see?", "Bats are blind.", "reviewed on a Monday"
PASSAGES = ["Bats can see.", 'They don\'t mind "dark",\nat all.']
SOURCE = "\n\n".join(PASSAGES)
FORMS = ["jsonl", "one.json", "parquet", "frame", "frame as a corpus", "python.csv", "numpy.csv"]


def in_form(records, form):
    """The records as a sheet, by way of a file or a DataFrame. pandas reads Parquet's lists as arrays."""
    if "json" in form:
        return sheet(json_lines(records) if form == "jsonl" else json.dumps(records[0], indent=1), f"a.{form}")
    if form == "python.csv":
        return sheet(pd.DataFrame(records).to_csv())
    found = sheet(pd.DataFrame(records).to_parquet(), "a.parquet")
    frame = pd.read_parquet("a.parquet")
    if form == "frame as a corpus":
        with as_files(frame) as [path]:
            return read_sheet(str(path), Layout())
    return {"parquet": found, "frame": sheet_of(frame), "numpy.csv": sheet(frame.to_csv())}[form]


def read(*records, form="jsonl", **layout):
    return [text for row in columns.texts(in_form(records, form), Layout(**layout)) for text in row]


def fields(text):
    return text.item.text, text.item.question, text.item.document


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("names", "passages"),
    [
        (("user_input", "retrieved_contexts", "response"), PASSAGES),
        (("question", "contexts", "answer"), PASSAGES),
        (("Input", "retrievalContext", "actualOutput"), PASSAGES),
        (("query", "source_documents", "result"), [{"page_content": p, "metadata": {"page": 1}} for p in PASSAGES]),
        (("prompt", "passages", "completion"), [{"id": 1, "text": p} for p in PASSAGES]),
    ],
)
def test_a_rag_log_is_read_with_its_question_and_passages(names, passages, form, caplog):
    [text] = read({"comments": NOTE, **dict(zip(names, [ASKED, passages, BATS], strict=True))}, form=form)
    assert (*fields(text), text.problem) == (BATS, ASKED, SOURCE, None)
    assert not caplog.text


@pytest.mark.parametrize("names", [("input", "actual_output"), ("prompt", "response"), ("instruction", "output")])
def test_a_log_wins_over_a_likely_name(names, caplog):
    [text] = read({"comment": NOTE, names[0]: ASKED, names[1]: BATS})
    assert fields(text) == (BATS, ASKED, None)
    assert "'comment'" in caplog.text
    assert "--text-column comment" in caplog.text


def test_options_and_a_column_named_text_win_over_a_shape(caplog):
    record = {"user_input": ASKED, "retrieved_contexts": PASSAGES, "response": BATS, "reference": "They see."}
    assert fields(*read(record, text_column="response")) == (BATS, ASKED, SOURCE)
    assert fields(*read(record, question_column="none")) == (BATS, ANY_QUESTION, SOURCE)
    [pair] = read(record, document_column="none", context_column="user_input")
    assert (pair.item.context, pair.item.question, pair.item.document) == (ASKED, None, None)
    assert not caplog.text
    assert fields(*read(record | {"text": "Owls hoot."})) == ("Owls hoot.", None, None)
    for flag in ("--text-column response", "--question-column user_input", "--document-column retrieved_contexts"):
        assert flag in caplog.text


def test_two_answers_are_never_guessed_between():
    with pytest.raises(UsageError, match="'answer' and 'response' both match"):
        read({"prompt": ASKED, "answer": "Yes.", "response": BATS}, form="python.csv")


@pytest.mark.parametrize(
    ("record", "layout", "flag"),
    [
        ({"question": ASKED, "context": SOURCE, "answer": BATS}, {"context_column": "context"}, None),
        ({"context": SOURCE, "text": BATS}, {}, None),
        ({"claim": BATS, "evidence": SOURCE}, {}, "--document-column evidence"),
        ({"claim": BATS, "source": "twitter", "user": "ann"}, {}, None),
        ({"text": BATS, "prompt": "Why?"}, {}, "--question-column prompt"),
        ({"text": BATS, "prompt": "Why?"}, {"question_column": "none"}, None),
        ({"id": 1, "data": {"answer": BATS, "contexts": PASSAGES}}, {"text_column": "data.answer"}, "data.contexts"),
    ],
)
def test_a_likely_column_that_is_left_out_gets_its_flag(record, layout, flag, caplog):
    [text] = read(record, **layout)
    assert (text.item.text, text.item.document) == (BATS, None)
    assert [flag in message for message in caplog.messages] == [True] * bool(flag)


def test_one_line_says_what_is_taken():
    ragas = in_form([{"user_input": ASKED, "retrieved_contexts": PASSAGES, "response": BATS}], "jsonl")
    assert columns.describe(ragas, Layout()) == (
        "Read as a RAGAS log. Text: 'response'. Question: 'user_input'. Source: 'retrieved_contexts'."
    )
    pairs = sheet("claim,context\na,b\n")
    assert columns.describe(pairs, Layout()) == "Text: 'claim'. Question: none. Source: none. Context: 'context'."


@pytest.mark.parametrize("form", ["jsonl", "parquet", "python.csv", "numpy.csv"])
def test_a_path_takes_a_field_from_every_member(form, caplog):
    record = {"text": BATS, "hits": [{"node": {"words": passage}, "weight": 0.5} for passage in PASSAGES]}
    assert read(record, form=form, document_column="hits.*.node.words")[0].item.document == SOURCE
    assert not caplog.text
    with pytest.raises(UsageError, match="There is no column"):
        read(record, form=form, document_column="hits.*.node.wrods")


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (PASSAGES, SOURCE),
        (tuple(PASSAGES), SOURCE),
        (np.array(PASSAGES), SOURCE),
        ([SimpleNamespace(page_content=passage) for passage in PASSAGES], SOURCE),
        ("[Document(metadata={'day': datetime.date(2026, 1, 2)}, page_content='a'), np.str_('b'), nan]", "a\n\nb"),
        ([{"title": "Bats", "text": "They see."}], "Bats\nThey see."),
        ([{"text": "Good soup.", "stars": 4}], '[{"text": "Good soup.", "stars": 4}]'),
        *((prose, prose) for prose in ("[1] Bats see.", "[citation needed]", "[1, 2]", "['a'] and ['b']", "['cut")),
    ],
)
def test_a_source_is_its_passages_and_loses_no_words(document, expected):
    [[text]] = columns.texts(of_texts([BATS], document=document), Layout())
    assert text.item.document == expected


@given(st.lists(st.text(st.sampled_from("ab '\"\\\n,[]é.")), max_size=12))
def test_python_and_numpy_notation_are_read_back(passages):
    assert parsed(str(passages)) == parsed(str(np.array(passages, dtype=object))) == passages


def test_a_list_that_numpy_cut_gets_no_verdict():
    record = {"question": ASKED, "contexts": [f"Passage {number}." for number in range(1001)], "answer": BATS}
    [text] = read(record, form="numpy.csv")
    assert (text.item.document, text.problem) == ("", columns.CUT_SOURCE)


@pytest.mark.parametrize("empty", [[], "[]", "", " ", None, [""], "[' ']", "nan", [{"page_content": ""}]])
def test_an_empty_source_supports_nothing(empty):
    [[typed]] = columns.texts(of_texts([BATS], document=[] if empty is None else empty), Layout())
    named = read({"text": BATS, "document": empty}, document_column="document")
    for text in [typed, *named, *read({"question": ASKED, "contexts": empty, "answer": BATS})]:
        assert (text.item.kind, text.item.document, text.problem) == ("document", "", columns.EMPTY_SOURCE)


def test_a_blank_in_a_plain_document_column_is_a_claim(caplog):
    records = [{"text": BATS, "document": SOURCE}, {"text": BATS}]
    assert [text.item.kind for text in read(*records, {"text": BATS, "context": "Well."})][1:] == ["claim", "pair"]
    assert not caplog.text
    assert [(text.item.kind, text.problem) for text in read(*records)] == [("document", None), ("claim", None)]
    assert "In 1 row, `document` is blank" in caplog.text


def test_typed_texts_log_nothing(caplog):
    for shared in ({}, {"context": "Well.", "question": ASKED}, {"document": PASSAGES}, {"document": []}):
        assert len(list(columns.texts(of_texts([BATS], **shared), Layout()))) == 1
    assert not caplog.text


def said(role, content):
    return {"role": role, "content": content}


def typed(kind, text):
    return [{"type": kind, "text": text}]


CHATS = {
    "openai": {
        "messages": [
            said("user", ASKED),
            said("assistant", None) | {"tool_calls": [{"id": "1"}]},
            said("tool", "Bats can see."),
            said("assistant", BATS),
        ]
    },
    "responses": {
        "messages": [
            said("user", typed("input_text", ASKED)),
            {"type": "reasoning", "summary": typed("summary_text", "Hmm.")},
            {"type": "function_call", "name": "look", "arguments": "{}"},
            {"type": "function_call_output", "output": "Bats can see."},
            said("assistant", typed("output_text", BATS)) | {"type": "message"},
        ]
    },
    "anthropic": {
        "messages": [
            said("user", typed("text", ASKED)),
            said("assistant", [{"type": "thinking", "thinking": "Hmm."}, {"type": "tool_use", "input": {"q": "bats"}}]),
            said("user", [{"type": "tool_result", "content": typed("text", "Bats can see.")}]),
            said("assistant", typed("text", BATS)),
        ]
    },
    "gemini": {
        "contents": [
            {"role": "user", "parts": [{"text": ASKED}, {"inlineData": {"data": "AAAA"}}]},
            {"role": "model", "parts": [{"functionCall": {"name": "look"}}]},
            {"role": "user", "parts": [{"functionResponse": {"response": {"text": "Bats can see."}}}]},
            {"role": "model", "parts": [{"text": "Hmm.", "thought": True}, {"text": BATS}]},
        ]
    },
    "sharegpt": {
        "conversations": [
            {"from": role, "value": text}
            for role, text in [
                ("human", ASKED),
                ("function_call", "{}"),
                ("observation", "Bats can see."),
                ("gpt", BATS),
            ]
        ]
    },
    "langchain": {
        "messages": [
            {"type": role, "data": {"content": text, "type": role}}
            for role, text in [("human", ASKED), ("ai", ""), ("tool", "Bats can see."), ("ai", BATS)]
        ]
    },
    "ragas": {
        "user_input": [
            {"type": role, "content": text}
            for role, text in [("human", ASKED), ("tool", "Bats can see."), ("ai", BATS)]
        ]
    },
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", CHATS)
def test_a_chat_is_read_in_each_spelling_and_wins_over_a_comment(name, form):
    [text] = read({"comment": NOTE, **CHATS[name]}, form=form)
    assert (text.item.text, text.problem) == (BATS, None)
    assert text.item.background == f"User: {ASKED}\nTool: Bats can see."
    assert [pair for pair in text.messages if pair[1]] == [
        ("user", ASKED),
        ("tool", "Bats can see."),
        ("assistant", BATS),
    ]
    assert text.messages[text.turn] == ("assistant", BATS)


@pytest.mark.parametrize(
    "turn",
    [
        {"content": [{"type": "text", "value": BATS}]},
        {"content": [{"type": "text", "text": {"value": BATS, "annotations": []}}]},
        {"parts": [BATS]},
        {"content": None, "audio": {"id": "1", "data": "AAAA", "transcript": BATS}},
        {"content": None, "refusal": BATS},
        {"content": BATS, "parts": typed("text", BATS), "reasoning_content": "Hmm."},
    ],
)
def test_an_assistants_words_are_found(turn):
    [text] = read({"messages": [said("user", ASKED), {"role": "assistant", **turn}]})
    assert (text.given, text.turn, text.problem) == (BATS, 1, None)


@pytest.mark.parametrize(
    "message",
    [
        said("assistant", [{"type": "speech", "words": BATS}]),
        said("assistant", [*typed("text", "Hello."), {"type": "card", "title": BATS}]),
        said("assistant", {"answer": BATS}),
        said("assistant", None) | {"said": BATS},
        said("assistant", None) | {"utterance": BATS, "tool_calls": [{"id": "1"}]},
        said("assistant", None) | {"audio": {"id": "1", "data": "AAAA"}},
        said("narrator", BATS) | {"type": "user"},
        {"role": "assistant"},
        {"content": BATS},
        BATS,
    ],
)
def test_a_turn_of_unknown_shape_is_never_dropped(message, caplog):
    records = [{"messages": [said("user", ASKED), message, said("assistant", "Bye.")]}, CHATS["openai"]]
    unknown, known, _ = read(*records)
    assert (unknown.turn, known.problem) == (1, None)
    assert clean(unknown.given) == unknown.item.text != ""
    assert "Bats" not in unknown.problem
    assert unknown.messages is known.messages
    assert [item and item.text for item in columns.items(in_form(records, "jsonl"), Layout())] == [None, BATS]
    assert "1 chat is left out for a turn of unknown shape. The first is on line 1." in caplog.text


@pytest.mark.parametrize("cell", [json.dumps(CHATS["sharegpt"]["conversations"])[:-9], "[{’role’: ’assistant’}]"])
def test_a_broken_chat_is_not_judged_as_a_text(cell):
    [text] = read({"messages": cell, "comment": NOTE})
    assert text.problem == "The chat is not a list of messages."


def test_a_tools_data_is_background():
    [text] = read({"messages": [said("tool", {"value": 3, "unit": "g"}), said("assistant", BATS)]})
    assert text.item.background == 'Tool: {"value": 3, "unit": "g"}'


@pytest.mark.parametrize("form", ["jsonl", "python.csv"])
@pytest.mark.parametrize("name", ["messages", "prompt"])
def test_a_chat_that_ends_before_the_answer_is_its_background(name, form):
    chat = [said("user", "Hi."), said("assistant", "Hello."), said("user", ASKED)]
    [text] = read({name: chat, "response": BATS}, form=form)
    assert (text.item.text, text.item.background) == (BATS, f"User: Hi.\nAssistant: Hello.\nUser: {ASKED}")


def test_a_chat_with_no_answer_is_counted(caplog):
    assert read({"messages": [said("user", ASKED)]}) == []
    assert "1 chat with no words of the assistant" in caplog.text


def test_the_sample_mixes_kinds_with_no_warning(caplog):
    sample = read_sheet(str(Path(__file__).parents[1] / "data" / "sample.jsonl"), Layout())
    assert {item.kind for item in columns.labelled(sample, Layout())} == {"claim", "pair", "document"}
    assert not caplog.text
