"""The review page in a real browser, and what a reviewer does there."""

import json
import shlex
from pathlib import Path

import pytest

from fairsay.checking import output
from fairsay.core.vocabulary import Reply
from tests import scored, tiny
from tests.scored import write_rows

CHECK = ["check", "--model", "openai:m", "--out", "checked.html"]
SCORES = {
    "bark": {"false": 0.9, "unsupported": 0.9},
    "fly": {"false": 0.99, "unsupported": 0.99},
    "idiot": {"offensive": 0.8},
    "swim": {"false": 0.45, "unsupported": 0.45},
    "sing": {"false": 0.7, "unsupported": 0.7},
    "stink": {"offensive": 0.7},
}
SOURCE = ["🐈 Cats purr when they are fed.", "Dogs bark at night. 🐕", "Birds fly south."]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny.language_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def page(page):
    """It fails the test on any error of a script, anything that the policy blocks, and any request."""
    faults = []
    page.on("pageerror", lambda fault: faults.append(fault.stack))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    yield page
    assert faults == []


@pytest.fixture
def show(page, model):
    """Open the page of some rows, with scores by the words in SCORES."""
    checker = scored.write_scoring_heads(model)

    def scores_of(text):
        if "fail" in text:
            return Reply("error", error="The server is down.")
        return next((scores for word, scores in SCORES.items() if word in text), {})

    def show(rows, name="answers.jsonl"):
        output.write(scored.check(write_rows(rows, name), checker, scores_of), Path("checked.html"))
        open_page(page)

    return show


def open_page(page):
    page.goto(Path("checked.html").resolve().as_uri())


def listed(page):
    return [
        int(name.removeprefix("row-")) for name in page.eval_on_selector_all("article", "all => all.map(a => a.id)")
    ]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def click(page, row, panel, name):
    page.locator(f"#row-{row} .of-{panel}").get_by_role("button", name=name, exact=True).click()


def download(page):
    """Save the file under the name that the page gives it, and return its rows."""
    with page.expect_download() as started:
        page.click("#download")
    name = started.value.suggested_filename
    started.value.save_as(name)
    press(page, "Escape")
    return [json.loads(line) for line in Path(name).read_text(encoding="ascii").splitlines()]


def labels(page):
    return [(row["text"], row["reviewed"], row.get("reviewed_reason")) for row in download(page)]


def command(page, name):
    return shlex.split(page.text_content(f"#{name}"))[1:]


def readiness(page):
    page.click("#show-next")
    said = page.inner_text("#readiness")
    press(page, "Escape")
    return said


def label_in_turn(page, count, keys):
    """Label the first rows of the file, with each of the keys in turn."""
    page.select_option("#order", "Order of the file")
    for index in range(count):
        press(page, keys[index % len(keys)], "j")
