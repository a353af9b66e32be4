"""Where a text's spans are, and what each is told of the text before it."""

import re
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsay.checkers.spans.split import split

PROSE = ["Owls hunt.", "It is so!", "Dr. Lee", "Myths:", "1969", "e\u0301", "👩‍👩‍👧", "你好。", "\ud800", "(Passage 2)"]
MARKUP = ["1.", "2.", "a)", "Step 1:", "- ", "• ", "# ", " ##", "> ", ">", "```", "~~~", "**", "|", "---", "==="]
BLOCKS = ["\n| a | b |\n|-|-|\n", "\n```py\n", "[a]: b 'c'", "![a](b)", "<div>", "<!-- a -->", "\n   - ", "[^1]: "]
SPACES = [" ", "  ", "\t", "\n", "\n", "\n\n", "\r\n", "\r", "\x00", "\x0b", "\x85", "\u00a0", "\u2028", "\ufeff"]
TEXTS = st.lists(st.sampled_from(PROSE + MARKUP + BLOCKS + SPACES) | st.text(max_size=8), max_size=25).map("".join)
UNITS = st.sampled_from(["sentence", "paragraph"])


def spans(text, unit="sentence"):
    return [text[start:end] for (start, end), _ in split(text, unit)]


def backgrounds(text, unit="sentence"):
    return {text[start:end]: background for (start, end), background in split(text, unit)}


@settings(max_examples=1000)
@given(TEXTS, UNITS)
def test_spans_are_in_order_trimmed_and_hold_every_word(text, unit):
    places = [place for place, _ in split(text, unit)]
    assert all(first.end <= second.start for first, second in pairwise(places))
    assert all(0 <= start < end <= len(text) for start, end in places)
    assert all(span == span.strip() for span in spans(text, unit))
    bounds = [0, *(bound for place in places for bound in place), len(text)]
    for start, end in zip(bounds[::2], bounds[1::2], strict=True):
        without_list_marks = re.sub(r"\b[0-9]{1,3}[.)](?!\S)|\[[xX]\]|\[\^1\]", "", text[start:end])
        assert not any(map(str.isalnum, without_list_marks))


def test_headings_and_fences_are_judged_without_their_marks():
    text = (
        "# Owls #\r\n\r\nDr. Lee counted 3.5 owls an acre. They\r\nhunt at night.\r\n\r\n"
        "```python\r\nprint('Owls bark')\r\n\r\n# exit\r\n```\r\n\r\n---\r\n"
        "1. Owls fly\r\n2. Owls hoot.\r\n   - [x] Some fish.\r\n\r\n> Owls are wise.\r\n• Owls blink\r\n"
    )
    prose = ["Dr. Lee counted 3.5 owls an acre.", "They\r\nhunt at night."]
    rest = ["python\r\nprint('Owls bark')", "# exit", "Owls fly", "Owls hoot.", "Some fish.", "Owls are wise."]
    assert spans(text) == ["Owls", *prose, *rest, "Owls blink"]
    assert spans(text, "paragraph") == ["Owls", " ".join(prose), *rest, "Owls blink"]


@pytest.mark.parametrize(
    "markup",
    [
        *("# {}", "{}\n===", "{}\n---", "> ## {}", "    {}", "```\n{}", "```\n{}\n```", "```{}\n```", "~~~ {}\nx\n~~~"),
        *("- ```\n  {}\n  ```", "<div>\n{}\n</div>", "<!-- {} -->", "[a]: {}", "[a]: b '{}'", "![{}](b)"),
        *("| {} |\n|-|\n| a |", "| a |\n|-|\n| b | {} |", "---\ntitle: {}\n---"),
    ],
)
def test_markup_hides_no_words(markup):
    assert any("Owls bark" in span for span in spans(markup.format("Owls bark") + "\n\nSnow is cold."))


@pytest.mark.parametrize(
    "text",
    [
        *("42.", "1.", "7)", "42. That many.", "1969 was a cold year.", "95% of owls hunt.", "3.5 million owls hunt."),
        *(">90% of owls hunt.", ">=5 owls hunt.", ">$5 is too much.", ">.5 is a pass.", "-5 is cold.", "#1 is owls."),
        *("*Owls* hunt.", "[x]ylophones ring."),
    ],
)
def test_what_only_looks_like_a_mark_stays(text):
    assert spans(text) == spans(f"- {text}") == spans(f"> {text}") == spans(f"# {text}") == [text]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("476. Rome fell.\n800. Charles ruled.", ["476. Rome fell.", "800. Charles ruled."]),
        ("1. 42.\n2. 7.", ["42.", "7."]),
        ("9. Owls fly.\n10. Owls hoot.\n11.", ["Owls fly.", "Owls hoot."]),
        ("1.\nOwls fly.\n2.\nOwls hoot.", ["Owls fly.", "Owls hoot."]),
        ("Owls do much\n2) Owls fly\n3) Owls hoot", ["Owls do much", "Owls fly", "Owls hoot"]),
        ("Do this: 1. Mix well. 2. Bake. 3. Eat.", ["Do this: 1. Mix well.", "2. Bake.", "3. Eat."]),
        ("**1. Mix well.** Bake.\n**2.** Eat.", ["**1. Mix well.**", "Bake.", "**2.** Eat."]),
        ("Step 1: Mix\nStep 2:\n\nBake.\nStep 3. Eat.", ["Step 1: Mix", "Step 2:\n\nBake.", "Step 3. Eat."]),
        ("## Step 1\n- Mix.\n- Bake.\n\nStep 2:", ["Step 1\n- Mix.", "Bake.", "Step 2:"]),
        (
            "Owls hunt. (As the second of the three passages says)",
            ["Owls hunt. (As the second of the three passages says)"],
        ),
        ("**你好。**再见。", ["**你好。**", "再见。"]),
        ("Owls hunt in the U.S. (Passage 2). Cats purr.", ["Owls hunt in the U.S. (Passage 2).", "Cats purr."]),
        ("1.Whales\n2.Sharks", ["1.Whales", "2.Sharks"]),
        ("a) Whales\nb) Sharks", ["a) Whales", "b) Sharks"]),
        (
            "**Bats are blind.** Owls hunt. _Cats purr!_ Ok.",
            ["**Bats are blind.**", "Owls hunt.", "_Cats purr!_", "Ok."],
        ),
        ("<b>Bats are blind.</b> Owls hunt.", ["<b>Bats are blind.</b>", "Owls hunt."]),
        ("Owls hunt. (Passage 2) Cats purr.[1][2] Ok. [3]", ["Owls hunt. (Passage 2)", "Cats purr.[1][2]", "Ok. [3]"]),
        ("Owls hunt.\n\n(Passage 2)", ["Owls hunt.\n\n(Passage 2)"]),
        ("Owls hunt. (Cats bark.)", ["Owls hunt.", "(Cats bark.)"]),
        ("> Owls hunt.\n> Cats purr.", ["Owls hunt.", "Cats purr."]),
        ("Sure! Here's a summary:\nOwls hunt.", ["Sure!", "Here's a summary:", "Owls hunt."]),
        ("| a | b |\n|-|-|\n| Bats | They fly. They see. |", ["| a | b |", "| Bats | They fly. They see. |"]),
    ],
)
def test_numbers_closing_marks_and_citations_stay_with_their_sentence(text, expected):
    assert spans(text) == expected


MAMMALS = "These animals are mammals:"


@pytest.mark.parametrize("unit", ["sentence", "paragraph"])
@pytest.mark.parametrize(
    ("text", "span", "background"),
    [
        *(
            (f"Owls hunt. {MAMMALS}{items}", "Sharks", MAMMALS)
            for items in (
                "\n- Whales\n- Sharks",
                "\n\n1. Whales\n\n2. Sharks",
                "\n• Whales\n• Sharks",
                "\n\nWhales\n\nSharks",
                "\n- Whales\n  - Orcas\n- Sharks",
                "\n1. Whales\n\nWhales sing.\n\n2. Sharks",
                "\n```\nSharks\n```",
                "\n> Whales\n>\n> Sharks",
            )
        ),
        (f"{MAMMALS}\na. Whales\nb. Sharks", "b. Sharks", MAMMALS),
        ("Which are mammals?\n- Sharks", "Sharks", "Which are mammals?"),
        ("Few fish are mammals.\n- Sharks", "Sharks", "Few fish are mammals."),
        ("Myths, all false:\n- Owls bark.\n- Bats are blind.", "Bats are blind.", "Myths, all false:"),
        ("Myths, all false:\n\nOwls bark.\n\nBats are blind.", "Bats are blind.", "Myths, all false:"),
        ("The following are untrue.\n\n1. Bats are blind.", "Bats are blind.", "The following are untrue."),
        ("## Myths\n\nOwls bark.\n\nBats are blind.", "Bats are blind.", "Myths"),
        ("Myths, all false:\n\n## Owls bark\n\n## Bats are blind", "Bats are blind", "Myths, all false:"),
        ("Peru's capital is:\n\nBuenos Aires.", "Buenos Aires.", "Peru's capital is:"),
        ("Animals:\n- Fish\n  - Cod\n- Mammals\n  - Bats\n  - Sharks", "Sharks", "Animals:\nMammals"),
        ("Animals:\n1. Fish:\n- Cod\n2. Mammals:\n- Sharks", "Sharks", "Animals:\nMammals:"),
        (
            "Two kinds of animal swim:\n\nFish:\n- Cod\n\nMammals:\n- Sharks",
            "Sharks",
            "Two kinds of animal swim:\nMammals:",
        ),
        ("- **Mammals**\n\n  Sharks are one.", "Sharks are one.", "**Mammals**"),
        ("Enzo raced. He built these cars:\n- The Beetle", "The Beetle", "Enzo raced.\nHe built these cars:"),
        ("1. Owls\n\n   Owls bark.\n\nCity | Size\n-|-\nLima | 9", "Lima | 9", "City | Size"),
        ("## Mammals\n- Sharks are one.", "Sharks are one.", "Mammals"),
        ("| Animal  | Legs |\n|-|-|\n| Owl | 2 |\n| Cat | 6 |", "| Cat | 6 |", "| Animal | Legs |"),
        ("In 1900:\n\nCity | Size\n-|-\nLima | 9", "Lima | 9", "In 1900:\nCity | Size"),
        *(
            (f"{heading}\nShe was born in Peru.", "She was born in Peru.", background)
            for heading, background in {
                "## Marie Curie\n": "Marie Curie",
                "Marie Curie\n===": "Marie Curie",
                "**Marie Curie**": "**Marie Curie**",
                "# Marie Curie\n## Prizes\n## Youth": "Marie Curie\nYouth",
                "## Einstein\nEinstein sailed. He smoked.\n## Marie Curie": "Marie Curie",
                "## Summary\nCurie was a chemist.\n## Youth": "Curie was a chemist. Youth",
            }.items()
        ),
        ("## Marie Curie\n\nBorn in Peru.", "Born in Peru.", "Marie Curie"),
    ],
)
def test_a_part_is_told_what_gives_it_meaning(text, span, background, unit):
    assert backgrounds(text, unit)[span] == background


def test_an_items_later_sentences_are_told_its_label():
    assert backgrounds("- Marie Curie: A chemist. Two prizes came.")["Two prizes came."] == "Marie Curie:"
    assert backgrounds("All false: owls bark. Bats are blind.")["Bats are blind."] == "All false:"
    assert backgrounds(f"Owls hunt. {MAMMALS} 1. Whales. 2. Sharks.")["2. Sharks."] == MAMMALS


@pytest.mark.parametrize(
    "before",
    [
        *("# Pets\n\n", "Here is a summary:\n\n", f"{MAMMALS}\n- Whales\n\n", "Myths:\n- Owls bark.\n\n"),
        *("## Myths\nOwls bark.\n## Facts\n", "| a |\n|-|\n| b |\n\n", "Owls hunt.\n\n- ", "Lee said:\n\nOwls hunt. "),
    ],
)
def test_a_sentence_that_stands_alone_is_told_nothing(before):
    assert backgrounds(f"{before}Snow is cold.")["Snow is cold."] == ""


@pytest.mark.parametrize("line", ["Myths:\n\n", "Myths " * 200 + ":\n- Owls\n\n", "1. A:\n- b:\n* c:\n"])
def test_what_a_part_stands_under_does_not_grow_with_the_text(line):
    assert max(len(background) for _, background in split(line * 200, "sentence")) < 1000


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


@pytest.mark.parametrize(
    "references",
    [
        "\n\nSources:\n[1] Guide.pdf\n[2] guide.pdf, p. 4\n",
        "\n[2] guide.pdf",
        "\nSources: [1] a.pdf, [2] https://example.org/a",
        "\n\n## References\n1. a.pdf\n2. https://example.org\n\n**Sources:**\n- notes.md",
        "\n\nSource: guide.pdf\n\n【4:0†guide.pdf】 guide.pdf",
    ],
)
def test_a_list_of_sources_is_no_claim(references):
    assert spans(f"We open at nine.{references}") == ["We open at nine."]


def test_a_citation_of_a_file_stays_with_its_sentence_and_words_among_references_are_judged():
    assert spans("We open.【4:0†guide.pdf】 We close.") == ["We open.【4:0†guide.pdf】", "We close."]
    for words in ("[3] The bridge is 9 km long.", "Sources: you idiot", "https://example.org/win"):
        assert spans(f"We open.\n\n{words}") == ["We open.", words]
