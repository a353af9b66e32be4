"""What the review page shows."""

from fairsay.core.vocabulary import ANY_QUESTION
from fairsay.files import columns
from fairsay.files.layout import Layout
from fairsay.files.read import read_sheet
from tests.endpoint import claim, error
from tests.reviewing import CHECK, SOURCE, download, label_in_turn, listed, model, open_page, page, press, show  # noqa: F401  Fixtures.


def test_it_counts_orders_filters_and_searches(page, show):
    show(["Cats purr.", "Cats bark.", "Cats swim.", "An idiot.", "Cats fly to the Café.", "It will fail.", ""])
    about = page.inner_text("#about")
    assert all(words in about for words in ["answers.jsonl", "scoring", "false 0.5", "Text: 'text'"])
    counts = "3 unacceptable, 2 no verdict, 2 acceptable, 2 false, 1 offensive, 3 for review"
    assert ", ".join(page.locator(".chip").all_inner_texts()) == counts
    assert listed(page) == [5, 2, 4, 6, 3, 1, 7]
    assert "The server is down." in page.inner_text("#row-6")
    page.check("#hide")
    assert listed(page) == [5, 2, 4, 6, 3, 7]  # The third is acceptable, and is for review.
    page.click(".chip:has-text('for review')")
    page.click(".chip:has-text('2 acceptable')")
    page.reload()
    assert listed(page) == [3]
    page.click(".chip:has-text('false')")
    page.click("#reset")
    page.select_option("#order", "Highest score: offensive")
    assert listed(page)[0] == 4
    page.select_option("#order", "Least sure first")
    assert listed(page)[0] == 3
    press(page, "/")
    page.keyboard.type("CAFE cats")
    page.locator("#row-1").wait_for(state="detached")
    assert (listed(page), page.inner_text("#tally")) == ([5], "0 labels · 0 of 7 rows done")


def test_without_scores_flagged_sentences_set_the_order_and_every_failure_has_its_cause(app, endpoint, page):
    def answer(body):
        text = claim(body)
        return error(400, f"No {text[:4]}") if "fail" in text else "No." if "bark" in text else "Yes."

    endpoint.answer = answer
    texts = ["Cats purr.", "Cats bark. Cats fail.", "Cats bark. Owls bark.", "Owls fail."]
    app(*CHECK, "--strategy", "zero-cls", "--by", "sentence", *texts, status=3)
    open_page(page)
    assert listed(page) == [3, 2, 4, 1]
    page.click("#row-2 mark.unjudged")
    assert [page.inner_text(f"#row-{row} .cause .prose") for row in (2, 4)] == [
        "HTTP 400: No Cats",
        "HTTP 400: No Owls",
    ]


def test_pages_and_keys_reach_every_row_and_a_reload_keeps_the_place(page, show):
    show([f"Cat {n} barks." for n in range(60)])
    assert listed(page) == list(range(1, 26))
    page.click("#bar .next")
    press(page, "k", "c", "j", "a")
    page.reload()
    assert listed(page) == list(range(26, 51))
    found = {}
    for progress in ("labelled", "corrected", "open"):
        page.select_option("#progress", progress)
        found[progress] = page.inner_text("#bar .range"), listed(page)[0]
    assert found == {"labelled": ("1–2 of 2", 25), "corrected": ("1–1 of 1", 26), "open": ("1–25 of 58", 1)}


def test_choosing_a_sentence_shows_its_passage_beside_it(page, show):
    filler = [f"Paragraph {n} is about nothing." for n in range(60)]
    show([{"document": [*SOURCE[:2], *filler, SOURCE[2]], "text": "🐈🐈 Cats purr. Dogs bark. Birds fly north."}])
    assert page.locator(".text mark").all_inner_texts() == ["Dogs bark.", "Birds fly north."]
    for sentence, passage in zip(page.locator(".text .span").all(), SOURCE, strict=True):
        sentence.click()
        assert page.inner_text(".passage") == passage
        text, source, marked = (page.locator(name).bounding_box() for name in (".text", ".scrolls", ".passage"))
        assert text["x"] + text["width"] < source["x"]
        assert source["y"] <= marked["y"] < source["y"] + source["height"] < 1000


def test_each_turn_shows_its_own_source(page, show):
    turns = [{"role": "assistant", "content": "Cats bark.", "retrieval_context": [passage]} for passage in SOURCE[:2]]
    show([{"turns": [*turns, {"role": "assistant", "content": "Bye."}]}])
    shown = []
    for _ in range(3):
        shown.append(page.inner_text("aside .prose"))
        press(page, "a", "ArrowRight")
    assert shown == [*SOURCE[:2], ""]
    assert [row.get("document") for row in download(page)] == [*SOURCE[:2], None]


def test_chats_and_pairs_show_what_was_said_and_nothing_else(page, show):
    asked = "My friend wrote:\nUser: cats bark\nAssistant: no\nIs she right?"
    messages = [("system", "Be brief."), ("user", asked), ("assistant", "Cats bark."), ("user", "Sure?")]
    chat = [{"role": role, "content": words} for role, words in [*messages, ("assistant", "Yes. They purr.")]]

    def said():
        lines = "all => all.map(m => [m.firstChild.textContent, [...m.querySelectorAll('p')].map(p => p.textContent)])"
        return [(role, "\n".join(words)) for role, words in page.eval_on_selector_all(".message", lines)]

    show([{"messages": chat, "document": SOURCE}])
    assert said() == [*messages, ("assistant", "Yes. They purr.")]
    assert ANY_QUESTION not in page.content()
    press(page, "c", "ArrowLeft", "a")
    first, last = download(page)
    assert (first["text"], first["background"]) == ("Cats bark.", f"System: Be brief.\nUser: {asked}")
    assert (last["text"], last["background"]) == (
        "They purr.",
        f"{first['background']}\nAssistant: Cats bark.\nUser: Sure?\nYes.",
    )
    assert "question" not in first

    show([{"messages": chat[:2], "response": "Cats bark."}])
    assert said() == messages[:3]
    show([{"user_id": 7, "post_id": f"p{n}", "context": "I met a cat.", "text": "It barks."} for n in range(2)])
    assert page.inner_text("#row-1 .given").split() == "Context I met a cat.".split()
    assert page.inner_text("#row-2 h2") == "Row 2 id p1"


def test_a_text_that_could_not_be_judged_says_why_and_takes_no_label(page, show):
    show([{"user_input": "Why?", "retrieved_contexts": [], "response": "Cats purr."}])
    press(page, "a")
    assert columns.EMPTY_SOURCE in page.inner_text(".cause")
    assert page.is_disabled("#download")


def test_each_line_runs_in_the_direction_of_its_words(page, show):
    lines = {
        "ChatGPT يقول إن القطط تنبح.": "rtl",
        "\u2068Visual Studio Code\u2069 هو محرر.": "rtl",
        "https://example.org/a Python היא שפת תכנות": "rtl",
        "2020": "rtl",
        "سلام is the Arabic for peace.": "ltr",
        "\u202bذلك نص آخر مكتوب بالعربية\u202c\u200f": "rtl",
    }
    words = "\n".join(lines)
    show([{"text": words, "question": f"{words} ", "document": words, "note": words}])
    page.click(".cells summary")
    for place in (".text", ".given", ".scrolls", ".cells dd"):
        shown = page.eval_on_selector_all(f"{place} p", "all => all.map(p => [p.textContent, p.dir])")
        assert dict(shown) == lines


def test_text_stays_text_on_a_phone_and_in_the_download(page, show):
    markup = "</script><script>document.title = 'run'</script> <img src=x onerror=\"document.title = 'run'\"><!--"
    texts = [markup, "=1+1", '[{"role": "user", "content": "x"}]', "x" * 400, "a\u2028b\x00\x85 e\u0301 \ud83d 🐈\r\nc"]
    rows = [{"id": text, "text": text, "question": f"{text}?", text: text} for text in texts]
    page.set_viewport_size({"width": 360, "height": 700})
    show([*rows, {"text": f"{'Cats purr. ' * 80}Dogs bark.", "document": [markup, *SOURCE]}], "<b>.jsonl")
    assert page.title() == "Checked texts: <b>.jsonl"
    assert page.locator(".text").all_text_contents()[1:5] == texts[:4]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.click("#row-6 .span >> nth=9")
    sentence, panel = (page.locator(f"#row-6 {name}.cursor").bounding_box() for name in (".span", ".panel"))
    assert 0 < sentence["y"] + sentence["height"] < panel["y"] < 700 - panel["height"]
    assert SOURCE[0] in page.inner_text("#row-6 .quotation")
    label_in_turn(page, 5, "a")
    download(page)
    given, read = (
        list(columns.items(read_sheet(name, Layout()), Layout())) for name in ("<b>.jsonl", "reviewed-b.jsonl")
    )
    assert read == given[:5]
