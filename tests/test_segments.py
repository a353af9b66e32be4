"""Where a text's spans are, and what each is told of the text before it."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsay.tasks.ingest.spans import split

PIECES = [
    "Owls hunt.",
    "It is so!",
    "Dr. Lee",
    "1.",
    "- ",
    "# ",
    "> ",
    "```",
    "|",
    "e\u0301",
    "👩‍👩‍👧",
    "你好。",
    "\ud800",
]
SPACES = [" ", "  ", "\t", "\n", "\n\n", "\r\n", "\r", "\x00", "\x0b", "\x85", "\u00a0", "\u2028", "\ufeff"]
TEXTS = st.lists(st.sampled_from(PIECES + SPACES) | st.text(max_size=8), max_size=25).map("".join)


def spans(text, unit="sentence"):
    return [text[start:end] for (start, end), _ in split(text, unit)]


@settings(max_examples=400)
@given(TEXTS, st.sampled_from(["sentence", "paragraph"]))
def test_spans_are_in_order_trimmed_and_lose_no_letter_of_prose(text, unit):
    places = [place for place, _ in split(text, unit)]
    assert all(first.end <= second.start for first, second in pairwise(places))
    assert all(0 <= start < end <= len(text) for start, end in places)
    assert all(span == span.strip() for span in spans(text, unit))
    if not any(mark in text for mark in ("#", "```", "~~~", "[")):
        assert [*filter(str.isalpha, "".join(spans(text, unit)))] == [*filter(str.isalpha, text)]


def test_code_headings_and_list_marks_are_not_claims():
    text = (
        "# Owls\r\n\r\nDr. Lee counted 3.5 owls an acre. They\r\nhunt at night.\r\n\r\n"
        "```python\r\nprint('Owls bark.')\r\n\r\nexit()\r\n```\r\n\r\n---\r\n"
        "1. Owls fly\r\n2. Owls hoot.\r\n   - [x] Some fish.\r\n\r\n> Owls are wise.\r\n• Owls blink\r\n"
    )
    rest = ["Owls fly", "Owls hoot.", "Some fish.", "Owls are wise.", "Owls blink"]
    assert spans(text) == ["Dr. Lee counted 3.5 owls an acre.", "They\r\nhunt at night.", *rest]
    assert spans(text, "paragraph") == ["Dr. Lee counted 3.5 owls an acre. They\r\nhunt at night.", *rest]


@pytest.mark.parametrize(
    "text", ["```\nOwls bark.", "    Owls bark.", "Owls bark.\n---", "<div>\nOwls bark.\n</div>", "[a]: Owls bark."]
)
def test_markup_hides_no_prose(text):
    assert any("Owls bark." in span for span in spans(text))


def test_a_span_gets_only_the_sentences_that_it_refers_to():
    text = "Owls hunt. Enzo lived in Modena. He was born there. He raced.\n\nHe built cars. He died. Cats purr."
    assert [earlier for _, earlier in split(text, "sentence")] == [
        "",
        "",
        "Enzo lived in Modena.",
        "Enzo lived in Modena. He was born there.",
        "Enzo lived in Modena. He was born there. He raced.",
        "Enzo lived in Modena. He raced. He built cars.",
        "",
    ]


def test_what_came_before_does_not_grow_with_the_text():
    found = list(split("Enzo raced. " + "He won again. " * 5000, "sentence"))
    assert len(found) == 5001
    assert max(len(earlier) for _, earlier in found) < 50


def test_a_long_paragraph_is_split_as_a_short_one_is():
    sentences = ["Dr. Lee saw 3.5 owls in the café.", "你好。", "A long " + "long " * 2000 + "owl flew.", "Why?"]
    assert spans(" ".join(sentences[:2] * 500 + sentences * 3)) == sentences[:2] * 500 + sentences * 3
