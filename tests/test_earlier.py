"""No command overwrites a person's work, and labels follow their texts."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from fairsay.flows.check_files import check_files
from tests import tiny
from tests.heads import write_head
from tests.support import write_corpus, write_models
from tests.test_check_files import options, write

TEXTS = ["Cats purr.", '=Cats bark, "they" say.', "US is great", "us is great", "Cats purr."]
FORMATS = {
    "csv": (pd.read_csv, lambda frame, name: frame.to_csv(name, index=False, sep=";")),
    "xlsx": (pd.read_excel, lambda frame, name: frame.to_excel(name, index=False)),
    "jsonl": (
        lambda name: pd.read_json(name, lines=True),
        lambda frame, name: frame.to_json(name, orient="records", lines=True),
    ),
    "parquet": (pd.read_parquet, pd.DataFrame.to_parquet),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny.encoder(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def check(app, model):
    checker = write_head(model)

    def check(texts, out, *more, status=0):
        if texts:
            pd.DataFrame({"text": texts}).to_csv("posts.csv", index=False)
            more = ["--file=posts.csv", *more]
        return app("check", "--checker", checker, "--explain=none", "--out", out, *more, status=status)

    return check


@pytest.mark.parametrize("form", FORMATS)
def test_labels_and_notes_follow_their_texts_into_the_next_check(check, form):
    (read, save), out = FORMATS[form], f"checked.{form}"
    check(TEXTS, out)
    frame = read(out)
    assert frame.checker.str.fullmatch("head, id [0-9a-f]{10}").all()
    frame["reviewed"] = [None, "unacceptable", "acceptable", None, "acceptable"]
    frame["note"] = [None, None, None, "Ask Ann.", None]
    save(frame, out)
    check(["New.", *TEXTS[2:], *TEXTS[:2]], out)
    found = read(out).fillna("")
    assert found.reviewed.tolist() == ["", "acceptable", "", "", "acceptable", "unacceptable"]
    assert found.note.tolist() == ["", "", "Ask Ann.", "", "", ""]

    labelled = Path(out).read_bytes()
    for texts, more in [(TEXTS, ["--limit=2"]), (["Other."], [])]:
        assert "would be lost" in check(texts, out, *more, status=2).err
    assert Path(out).read_bytes() == labelled


def test_an_output_without_labels_is_replaced_and_a_checked_input_keeps_one_column_for_them(check):
    check(TEXTS, "checked.csv")
    check(["Other."], "checked.csv")
    pd.read_csv("checked.csv").assign(reviewed="acceptable").to_csv("checked.csv", index=False)
    for _ in range(2):
        check([], "again.csv", "--file=checked.csv")
    assert pd.read_csv("again.csv").filter(like="reviewed").to_dict("list") == {"reviewed": ["acceptable"]}


@pytest.mark.parametrize("name", ["results.csv", "results.json", "results.html"])
def test_no_command_replaces_a_file_that_it_did_not_write(app, check, model, name):
    Path(name).write_text(content := '[{"text": "Cats purr.", "label": "acceptable"}]')
    assert "exists" in check(TEXTS, name, status=2).err
    for command in (["train", "--model", model], ["calibrate"]):
        assert "exists" in app(*command, "--corpus", write_corpus(30), "--out", name, status=2).err
    assert Path(name).read_text() == content


def test_the_form_keeps_the_copies_of_two_files_and_labels_that_it_cannot_carry(endpoint):
    write_models(m={})
    write({"jan/comments.csv": "text\nCats purr.\n", "feb/comments.csv": "text\nOwls hoot.\n"})

    def out(month):
        return check_files(options(file=f"{month}/comments.csv", out="checked"))[0].out

    january, february = out("jan"), out("feb")
    assert [pd.read_csv(path).text[0] for path in (january, february)] == ["Cats purr.", "Owls hoot."]
    pd.read_csv(january).assign(reviewed="acceptable").to_csv(january, index=False)
    assert (out("jan"), out("feb"), pd.read_csv(january).reviewed[0]) == (january, february, "acceptable")
    shutil.copy("feb/comments.csv", "jan/comments.csv")
    assert out("jan") not in (january, february)
    assert pd.read_csv(january).reviewed[0] == "acceptable"
