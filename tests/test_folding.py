import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsay.checkers.strategies.steps import CLASSIFIER, FEATURES, Step
from fairsay.core.folding import folded
from fairsay.core.vocabulary import Item
from fairsay.models.backends.baseline import baseline_model

PLAIN = "you are a worthless idiot."


def styled(first_letter):
    return "".join(chr(ord(first_letter) + ord(c) - ord("a")) if c.isalpha() else c for c in PLAIN)


DISGUISES = {
    "wide": "".join(chr(ord(c) + 0xFEE0) if c != " " else "\u3000" for c in PLAIN),
    "bold": styled("\U0001d41a"),
    "fraktur": styled("\U0001d586"),
    "circled": styled("\u24d0"),
    "in black squares": styled("\U0001f170"),
    "small capitals": "\u028f\u1d0f\u1d1c \u1d00\u0280\u1d07 \u1d00 worthless \u026a\u1d05\u026a\u1d0f\u1d1b.",
    "Cyrillic": PLAIN.translate(str.maketrans("aeoi", "\u0430\u0435\u043e\u0456")),
    "Greek": PLAIN.replace("o", "\u03bf"),
    "zero width": PLAIN.replace("d", "d\u200b").replace("w", "w\u00ad"),
    "struck through": "".join(f"{c}\u0336" if c.isalpha() else c for c in PLAIN),
}


@pytest.mark.parametrize("text", DISGUISES.values(), ids=DISGUISES)
def test_disguised_letters_are_folded_for_a_fitted_head_and_not_for_another_makers_classifier(text):
    def read(stage, text):
        step = Step(baseline_model("new-words"), stage, "claim", (("text", "{text}"),))
        return step.request(vars(Item(text))).messages[0]["content"]

    assert folded(text) == read(FEATURES, text) == PLAIN
    assert read(CLASSIFIER, text) == text


@pytest.mark.parametrize(
    "text",
    [
        "Café crème, naïve, 5 m², ½ cup… “so”",
        "\u041e\u043d\u0430 \u0441 \u043d\u0438\u043c \u0432 Google",
        "TNF-\u03b1 and 5 \u03bcg",
        "你好\uff0c世界\uff01",
        "1º de maio",
        "👨\u200d👩\u200d👧",
    ],
)
def test_ordinary_text_stays_as_it_is_so_that_its_stored_calls_still_count(text):
    assert folded(text) == text


@given(st.text())
def test_folding_never_fails_and_keeps_plain_letters(text):
    assert sum(map(str.isascii, folded(f"word {text}"))) >= len("word ")
