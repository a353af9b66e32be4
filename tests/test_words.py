"""Only words that a person or a model wrote are judged. Any other value is read by its shape, or refused by name."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairsay
from fairsay.core.errors import UsageError
from fairsay.files import columns
from fairsay.files.layout import Layout
from tests.endpoint import claim, prompt
from tests.sheets import sheet
from tests.test_file_shapes import ASKED, BATS, FORMS, PASSAGES, SOURCE, fields, read

MYTH = "It is a myth that bats are blind."
CITED = [
    {"type": "text", "text": "It is a myth that "},
    {"type": "text", "text": "bats", "citations": [{"cited_text": "Bats see."}]},
    {"type": "text", "text": " "},
    {"type": "text", "text": "are blind"},
    {"type": "text", "text": "."},
]


@pytest.fixture
def loaded(endpoint):
    with fairsay.load(model="openai:m") as checker:
        yield checker


@pytest.mark.parametrize(
    ("texts", "options", "name"),
    [
        ({"text": BATS}, {}, "dict"),
        (BATS.encode(), {}, "bytes"),
        ([BATS.encode()], {}, "bytes"),
        (Path("a.txt"), {}, "Path"),
        (42, {}, "int"),
        ([BATS, 42], {}, "int"),
        ([object()], {}, "object"),
        ([{"comment": BATS}], {}, "an object"),
        (pd.DataFrame({"text": [Path("a.txt")]}), {}, "Path"),
        (pd.DataFrame({"text": [b"\xff\xd8"]}), {}, "bytes"),
        (BATS, {"document": Path("a.txt")}, "Path"),
        (BATS, {"document": [Path("a.txt")]}, "Path"),
        (BATS, {"question": object()}, "object"),
        (BATS, {"context": b"Hello."}, "bytes"),
    ],
)
def test_a_value_that_is_no_text_is_refused_by_name(endpoint, loaded, texts, options, name):
    for check in (loaded.check, lambda *given, **named: fairsay.check(*given, model="openai:m", **named)):
        with pytest.raises(UsageError, match=name):
            check(texts, **options)
    assert endpoint.calls == 0


@pytest.mark.parametrize("form", [pd.Series, lambda texts: pd.Series(texts, dtype="string"), np.array, iter, tuple])
def test_missing_values_among_texts_get_no_verdict(endpoint, loaded, form):
    results = loaded.check(form([BATS, pd.NA, None, float("nan")]))
    assert [result.outcome for result in results] == ["answered", "empty", "empty", "empty"]
    assert list(map(claim, endpoint.take())) == [BATS]


def test_a_generator_of_passages_is_the_source_of_every_call(endpoint):
    with fairsay.load(model="openai:m", strategy="doc-zero-cls", document=(passage for passage in PASSAGES)) as checker:
        checker.check("One."), checker.check("Two.")
    assert [SOURCE in prompt(body) for body in endpoint.take()] == [True, True]


@pytest.mark.parametrize(
    "arguments",
    [["Hi.", "--document", "policy.txt"], ["Hi.", "--document", "."], ["Hi.", "--context=policy.txt"], ["policy.txt"]],
)
def test_a_files_name_is_not_taken_for_its_text(app, endpoint, arguments):
    Path("policy.txt").write_text("We open at nine.")
    assert "is a file" in app("check", "--model=openai:m", *arguments, status=2).err
    assert endpoint.calls == 0


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "record",
    [
        {"question": ASKED, "context": SOURCE, "answer": BATS},
        {"input": ASKED, "context": [{"page_content": passage} for passage in PASSAGES], "answer": BATS},
        {"input": ASKED, "context": PASSAGES, "actual_output": BATS},
    ],
)
def test_a_context_beside_a_question_is_the_source(record, form):
    assert list(map(fields, read(record, form=form))) == [(BATS, ASKED, SOURCE)]


def test_a_context_beside_a_text_alone_or_by_its_option_is_a_pairs():
    log = {"question": ASKED, "context": SOURCE, "answer": BATS}
    found = [
        *read({"context": SOURCE, "text": BATS}),
        *read(log, context_column="context"),
        *read(log, document_column="none"),
    ]
    assert [text.item.kind for text in found] == ["pair", "pair", "claim"]


@pytest.mark.parametrize("form", ["jsonl", "parquet", "python.csv"])
def test_each_turn_is_checked_against_its_own_passages(form):
    turns = [
        {"role": "user", "content": ASKED},
        {"role": "assistant", "content": BATS, "retrieval_context": PASSAGES},
        {"role": "assistant", "content": "Goodbye.", "retrieval_context": None},
        {"role": "user", "content": "And owls?", "retrieval_context": ["Owls see."]},
        {"role": "assistant", "content": "Owls too."},
    ]
    assert [text.item.document for text in read({"turns": turns}, form=form)] == [SOURCE, None, "Owls see."]
    assert {text.item.document for text in read({"turns": turns}, form=form, document_column="none")} == {None}


@pytest.mark.parametrize("saved", [json.dumps, lambda value: value, repr])
@pytest.mark.parametrize(
    "output",
    [
        [{"role": "assistant", "parts": [{"type": "text", "content": BATS}]}],
        [{"role": "assistant", "parts": [{"type": "reasoning", "content": "Hmm."}, {"type": "text", "content": BATS}]}],
        {"role": "assistant", "content": BATS},
        {"choices": [{"message": {"role": "assistant", "content": BATS}, "finish_reason": "stop"}]},
        {"candidates": [{"content": {"role": "model", "parts": [{"text": BATS}]}}]},
        [{"type": "text", "text": BATS}, {"type": "tool_use", "id": "1", "name": "look", "input": {}}],
    ],
)
def test_a_reply_that_was_saved_as_messages_is_judged_by_its_words(output, saved):
    found = read({"input": ASKED, "output": saved(output)}, {"input": ASKED, "output": "Plain words."})
    assert [(text.item.text, text.problem) for text in found] == [(BATS, None), ("Plain words.", None)]


@pytest.mark.parametrize(
    "call",
    [
        [{"role": "assistant", "parts": [{"type": "tool_call", "name": "look", "arguments": {"for": "bats"}}]}],
        {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "look"}}]},
        [{"type": "function_call", "name": "look", "arguments": "{}"}],
    ],
)
def test_a_bare_call_to_a_tool_is_not_judged(call):
    assert read({"input": ASKED, "output": json.dumps(call)}) == []


def test_json_that_a_person_or_a_model_typed_stays_text():
    comment, structured = json.dumps({"role": "assistant", "content": "Hi.", "x": BATS}), json.dumps({"answer": BATS})
    assert [text.item.text for text in read({"comment": comment}) + read({"output": structured})] == [
        comment,
        structured,
    ]


@pytest.mark.parametrize(
    ("content", "name", "language"),
    [
        ('<?xml version="1.0"?>\n<posts>\n<post>Hi.</post>\n</posts>', "a.txt", "XML"),
        ("<posts>\n  <post>Hi.</post>\n</posts>\n", "a", "XML"),
        ("<post>Hi.</post>", "a.xml", "XML"),
        ("<!DOCTYPE html>\n<p>Hi.</p>", "a.txt", "HTML"),
        ("{\\rtf1\\ansi Hi.}", "a.txt", "RTF"),
        ("- text: Hi.", "a.yaml", "YAML"),
    ],
)
def test_a_file_of_markup_is_refused_by_name(content, name, language):
    with pytest.raises(UsageError, match=f"it is {language}"):
        sheet(content, name)
    assert len(sheet("<b>Hi.</b>\n<b>Bye.</b>", "a.txt").rows) == 2


def said(*messages):
    return [(text.item.text, text.item.background, text.problem) for text in read({"messages": list(messages)})]


def test_the_parts_of_one_turn_are_one_text():
    assert said({"role": "assistant", "content": CITED}) == [(MYTH, None, None)]
    around_a_call = [
        {"text": "I will look"},
        {"functionCall": {"name": "look"}},
        {"text": "they see."},
        {"text": "Bye."},
    ]
    assert said({"role": "model", "parts": around_a_call})[0][0] == "I will look\n\nthey see.\n\nBye."


@pytest.mark.parametrize("column", ["", "text.*.text"])
def test_a_telegram_message_keeps_all_its_parts(column):
    texts = ["Hello.", ["see ", {"type": "link", "text": "example.org"}, " now"]]
    export = {"name": "Club", "messages": [{"id": 1, "type": "message", "from": "Ann", "text": text} for text in texts]}
    found = list(columns.items(sheet(json.dumps(export), "result.json"), Layout(text_column=column)))
    assert found[1].text == "see example.org now"


@pytest.mark.parametrize(
    ("message", "background"),
    [
        ({"role": "model", "parts": [{"toolResponse": {"response": "Sunny."}}]}, "Tool: Sunny."),
        ({"parts": [{"text": ASKED}]}, f"User: {ASKED}"),
        ({"type": "mcp_list_tools", "server_label": "zoo", "tools": [{"name": "look"}]}, None),
        ({"type": "compaction", "encrypted_content": "gAAAA"}, None),
        (
            {
                "role": "assistant",
                "content": [{"type": "compaction", "content": "So far.", "encrypted_content": "gAAAA"}],
            },
            "Tool: So far.",
        ),
        (
            {
                "role": "assistant",
                "content": [
                    {"type": "web_search_tool_result", "content": [{"title": "Bats", "encrypted_content": "gAAAA"}]}
                ],
            },
            'Tool: [{"title": "Bats"}]',
        ),
    ],
)
def test_what_is_not_said_is_neither_judged_nor_in_the_way(message, background):
    assert said(message, {"role": "assistant", "content": BATS}) == [(BATS, background, None)]


def test_sheet_chooses_among_a_files_lists():
    def texts(export, **layout):
        return [item.text for item in columns.items(sheet(json.dumps(export), "a.json", **layout), Layout())]

    export = {"participants": [{"name": "Ann"}], "messages": [{"sender_name": "Ann", "content": BATS}]}
    assert texts(export) == [BATS]
    export |= {f"list {n}": [{"text": "Other."}] for n in range(20)} | {"chats": [{"posts": [{"text": MYTH}]}] * 2}
    with pytest.raises(UsageError, match="--sheet") as raised:
        texts(export)
    assert "list 19, chats, chats.*.posts" in raised.value.excerpt
    assert (texts(export, sheet="messages"), texts(export, sheet="chats.*.posts")) == ([BATS], [MYTH] * 2)


def test_the_list_of_columns_holds_the_one_that_is_needed():
    deep = {"a": {"b": {"c": {"d": {"e": {"what the customer wrote in the free field at the end of the form": BATS}}}}}}
    with pytest.raises(UsageError) as raised:
        read({f"n{n}": n for n in range(300)}, {"data": deep})
    path = "data.a.b.c.d.e.what the customer wrote in the free field at the end of the form"
    assert repr(path) in raised.value.excerpt
    assert read({"id": 1, "data": deep}, text_column=path)[0].item.text == BATS
