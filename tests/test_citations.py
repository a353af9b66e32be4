"""A citation is checked against the passage that it names."""

import json
from pathlib import Path

import pytest

import fairsay
from fairsay.checkers.strategies import sources
from fairsay.core import citations
from fairsay.files.passages import joined_passages
from tests import tiny
from tests.heads import REASONS, write_reason_heads

PASSAGES = ["We open at nine.\n\nOn Sundays we rest.", "Refunds take five days.", "Parking is free."]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("We open at nine [1].", [1]),
        ("We open[3] at nine.[1][2]", [1, 2, 3]),
        ("We open at nine [1,3] [5-7] [^9].", [1, 3, 5, 6, 7, 9]),
        ("We open at nine (Passages 1 and 3) [doc2] (source: 4).", [1, 2, 3, 4]),
        ("In passage 1, 25 people wait (Passage 2, step 7).", [1, 2]),
        ("Document 3 says so.", [3]),
        ("They document 10 cases (2) in [2023], and source 5 volts.", []),
        ("The passage 3.5 km long.", []),
        ("Use `items[7]`, or\n```\nprint(rows[0])\n```\nx = [1, 2]", []),
        ("See [1](https://example.org).", []),
    ],
)
def test_the_numbers_that_a_text_cites(text, numbers):
    assert citations.cited_numbers(text) == numbers


@pytest.mark.parametrize("label", ["[{}] ", "[Source {}] ", "passage {}:", "Document [{}]: ", "### Source {}\n"])
@pytest.mark.parametrize("heading", ["", "Passages:\n"])
def test_a_sentence_is_read_with_the_passages_that_it_cites(label, heading):
    passages = [label.format(number) + passage for number, passage in enumerate(PASSAGES, 1)]
    document = heading + "\n".join(passages)
    assert sources.cited(document, "It is free [3][1].") == f"{passages[0]}\n\n{passages[2]}"
    assert citations.missing_numbers("It is free [3][7].", document) == [7]
    for text in ("It is free.", "It is free [7].", "It is free [3]. We open at nine."):
        assert sources.cited(document, text) == document


@pytest.mark.parametrize(
    "document",
    [
        "We open at nine.\n\nParking is free.",
        "Owls hunt.\n\n[1] A book of owls.",
        "[1] Owls hunt.[7]\n\n[2] Cats purr.",
    ],
)
def test_a_source_with_no_numbers_or_with_such_a_note_of_its_own_is_read_whole(document):
    assert (sources.cited(document, "Owls hunt [7][2]."), citations.missing_numbers("Owls [7].", document)) == (
        document,
        [],
    )


@pytest.mark.parametrize(
    ("passages", "answer", "numbers"),
    [
        (PASSAGES, "Yes [2].", [1, 2, 3]),
        (PASSAGES, "Yes [0]. No [2].", [0, 1, 2]),
        (["One.", None, "", "Four."], "Yes [4].", [1, 4]),
        ([{"id": 17, "text": "One."}, {"id": 4, "text": "Two."}], "Yes [4].", [17, 4]),
        ([{"id": 17, "text": "One."}, {"id": 4, "text": "Two."}], "Yes [2].", [1, 2]),
        (["[5] One.", "[6] Two."], "Yes [2].", [5, 6]),
        (PASSAGES, "Yes.", []),
        (PASSAGES[:1], "Yes [2].", []),
        (PASSAGES, "Yes [1].\n\nSources:\n[1] parking.pdf", []),
    ],
)
def test_a_list_is_numbered_only_for_an_answer_that_cites_it(passages, answer, numbers):
    document = joined_passages(passages, answer)
    assert list(citations.numbered_passages(document)) == numbers
    assert citations.as_given(document) == joined_passages(passages)


def test_a_passage_that_is_not_there_is_never_passed_and_an_explainer_sees_what_was_cited(app, endpoint):
    model = tiny.language_model("tiny", max_position_embeddings=16384)
    passes_all = write_reason_heads(model, intercepts=dict.fromkeys(REASONS, -30))
    answer = "Refunds take five days [3]. Parking is free [7]."
    turn = {"role": "assistant", "content": answer, "retrieval_context": PASSAGES}
    for row in ({"retrieved_contexts": PASSAGES, "response": answer}, {"messages": [turn]}):
        Path("log.jsonl").write_text(json.dumps(row))
        check = ["check", "--checker", passes_all, "--file", "log.jsonl", "--format", "json"]
        [result] = app(*check, "--explain", "all", "--explainer", "openai:m").rows
        assert [(span["verdict"], span["reason"]) for span in result["spans"]] == [
            ("acceptable", None),
            ("unacceptable", "unsupported"),
        ]
        assert result["explanation"] == "It cites passage 7, which the source does not have."
    asked = json.dumps(endpoint.bodies)
    assert ("[Passage 3] Parking is free." in asked, "We open at nine" in asked) == (True, False)
    with fairsay.load(passes_all, only="unsupported") as loaded:
        [support] = loaded._models.checkers["document"].leaves()
        item = {"text": "Yes [2].", "document": joined_passages(PASSAGES, "[2]"), "question": "Is it?"}
        [*_, message] = support.last.request(item | {"context": None, "background": None}).messages
    assert message["content"].startswith("Source:\n[Passage 2] Refunds take five days.\n\nQuestion")
