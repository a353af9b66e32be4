"""The labels that the review page takes, keeps and takes back."""

import json
from pathlib import Path

from fairsay.checkers.seen import item_key
from fairsay.core.hashing import digest
from tests.reviewing import (  # noqa: F401  Fixtures.
    CHECK,
    SOURCE,
    click,
    command,
    download,
    label_in_turn,
    labels,
    listed,
    model,
    open_page,
    page,
    press,
    readiness,
    show,
)


def test_labels_never_contradict_each_other(page, show):
    texts = ["Birds fly. Cats purr.", "Dogs bark. Cats purr.", "- Owls sing."]
    show([{"document": SOURCE, "text": text} for text in texts])
    press(page, "a")
    assert labels(page) == [(texts[0], "acceptable", None), ("Birds fly.", "acceptable", None)]
    press(page, "j", "ArrowLeft", "2")  # The first text has this sentence too.
    assert "from the whole text in row 1" in page.inner_text("#notice")
    assert labels(page) == [("Birds fly.", "acceptable", None), ("Cats purr.", "unacceptable", "hateful")]
    press(page, "z", "z", "u", "ArrowRight", "a", "ArrowRight", "a")
    assert labels(page) == [("Birds fly.", "acceptable", None), ("Cats purr.", "acceptable", None)]
    press(page, "ArrowRight", "u")
    assert labels(page) == [(texts[0], "unacceptable", "unsupported")]
    press(page, "x")
    assert labels(page) == [("Birds fly.", "acceptable", None), ("Cats purr.", "acceptable", None)]
    press(page, "j", "j", "a", "ArrowRight", "u")  # A text of one sentence has one label.
    assert labels(page)[2:] == [("Owls sing.", "unacceptable", "unsupported")]


def test_labels_belong_to_their_texts_and_follow_other_tabs(page, show):
    show(["Cats bark.", "Cats purr.", "US is great", "us is great"])
    label_in_turn(page, 3, "cxa")
    given = [("Cats bark.", "unacceptable", "false"), ("US is great", "acceptable", None)]
    Path("inner").mkdir()
    for rows, name, expected in [
        (["us is great", "US is great", "Cats purr loudly.", "Cats bark."], "answers.jsonl", given[::-1]),
        (["Cats bark."], "inner/../answers.jsonl", given[:1]),
        (["Cats bark.", "US is great", {"text": "Cats bark.", "context": "Hello."}], "other.jsonl", given),
    ]:
        show(rows, name)
        assert labels(page) == expected
    with page.expect_popup() as opened:
        page.evaluate("void window.open(location.href)")
    click(opened.value, 3, "text", "Confirm")
    page.get_by_text("3 labels").wait_for()
    assert "Cats" not in page.evaluate("JSON.stringify(localStorage)")


def test_files_of_like_names_download_under_different_ones(page, show):
    for name in ("posts.jan.jsonl", "posts.feb.jsonl"):
        show(["Cats bark."], name)
        press(page, "c")
        download(page)
    assert {path.name for path in Path().glob("reviewed-*")} == {"reviewed-posts-jan.jsonl", "reviewed-posts-feb.jsonl"}


def test_labels_that_an_earlier_release_stored_by_number_are_taken_over_once(page, show):
    texts = ["Cats purr.", "CATS PURR.", "Cats bark."]
    show(texts)
    key = digest(
        str(Path("answers.jsonl").absolute()),
        [(item_key(text), None) for text in texts[1:]],
        [[0], [0], [1]],
        length=32,
    )
    stored = [[0, ["acceptable", None, 1]], [1, ["unacceptable", "hateful", 2]]]
    page.evaluate("([key, value]) => localStorage.setItem(key, value)", [f"fairsay-labels-{key}", json.dumps(stored)])
    page.reload()
    assert labels(page) == [("CATS PURR.", "acceptable", None), ("Cats bark.", "unacceptable", "hateful")]
    press(page, "x")
    page.reload()
    assert labels(page) == [("CATS PURR.", "acceptable", None)]


def test_taking_a_label_back_takes_back_all_that_it_did(page, show):
    text = "An idiot came. Birds fly. Cats purr."
    show([{"document": SOURCE, "text": text}])
    press(page, "n", "2")
    before = labels(page)
    assert before == [("An idiot came.", "unacceptable", "hateful")]
    click(page, 1, "text", "Acceptable")
    assert [label[1] for label in labels(page)] == ["acceptable"] * 3
    page.reload()
    click(page, 1, "text", "Acceptable")
    assert labels(page) == before
    click(page, 1, "text", "Acceptable")
    click(page, 1, "text", "Unacceptable")
    assert labels(page) == [(text, "unacceptable", "offensive"), *before]


def test_keys_do_not_label_from_a_menu_or_remove_a_reason(page, show):
    show(["Cats bark.", "Cats purr."])
    for menu in ("#order", "#row-1 select"):
        page.focus(menu)
        press(page, "c", "Escape")
        assert page.is_disabled("#download")
    press(page, "2", "u")
    assert labels(page) == [("Cats bark.", "unacceptable", "hateful")]


def test_the_first_n_goes_to_the_worst_text(page, show):
    show(["Cats sing.", "Cats fly.", "Cats bark."])
    press(page, "n", "c", "n", "a")
    assert labels(page) == [("Cats fly.", "unacceptable", "false"), ("Cats bark.", "acceptable", None)]


def test_it_warns_if_labels_cannot_be_stored(page, show):
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    show(["Cats bark."])
    press(page, "c")
    assert page.is_visible("#unsaved")
    assert labels(page) == [("Cats bark.", "unacceptable", "false")]
