import asyncio
import csv
import io
import json
import math
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import fairsay
from fairsay.commands import evaluate
from fairsay.files import export
from tests import tiny
from tests.endpoint import claim, completion, error, plausible, prompt
from tests.support import edited_pack, until, write_corpus, write_models

CHECK = ["check", "--model", "openai:m"]
REPLY = "It says that cats bark. Related natural fact: cats meow. It is unfair to say that. The answer is no."
SECRET = "Zebulon owes me a marmalade sandwich"


def read_csv(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_bytes().decode("utf-8-sig"), newline="")))


def test_a_result_says_why(app, endpoint):
    tokens = [(REPLY[:-4], {}), (" no", {" no": math.log(0.9), " yes": math.log(0.1)}), (".", {})]
    endpoint.answer = lambda body: completion(REPLY, logprobs=tokens)
    assert app(*CHECK, "Cats bark.", "--format", "json").rows == [
        {
            "text": "Cats bark.",
            "verdict": "unacceptable",
            "outcome": "answered",
            "score": pytest.approx(0.9, abs=1e-3),
            "suspicious": "It says that cats bark.",
            "fact": "cats meow.",
            "category": "natural",
            "explanation": REPLY,
        }
    ]
    assert "fact         cats meow." in app(*CHECK, "Cats bark.").out
    assert len(endpoint.take()) == 1


def test_standard_input_is_a_text_a_line(app, endpoint, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"One, two\r\nThree\n")))
    assert [row["text"] for row in app(*CHECK, "--format", "json").rows] == ["One, two", "Three"]


def test_rows_keep_their_place_their_columns_and_their_outcome(app, endpoint):
    write_models(m={"retries": 0})
    endpoint.answer = lambda body: {"bad": error(500), "vile": error(400, code="content_filter")}.get(
        claim(body), REPLY
    )
    Path("in.csv").write_text("id,Text,score\n007, fine ,1.10\n008,bad,\n009,,x\n010,vile,\n011,fine,\n")
    app("check", "--model", "m", "--file", "in.csv", "--out", "out.csv", status=3)
    rows = read_csv("out.csv")
    assert list(rows[0])[:6] == ["id", "Text", "score", "verdict", "outcome", "fairsay_score"]
    assert [list(row.values())[:5] for row in rows] == [
        ["007", " fine ", "1.10", "unacceptable", "answered"],
        ["008", "bad", "", "", "error"],
        ["009", "", "x", "", "empty"],
        ["010", "vile", "", "", "filtered"],
        ["011", "fine", "", "unacceptable", "answered"],
    ]
    assert len(endpoint.take()) == 3


def test_a_context_or_a_document_selects_the_fitting_strategy(app, endpoint):
    Path("in.csv").write_text("text,before,document\nA claim.,,\nA sequel.,A start.,\nAn answer.,,A story.\n")
    columns = ["--context-column", "before"]
    assert {row["outcome"] for row in app(*CHECK, "--file", "in.csv", *columns, "--format", "json").rows} == {
        "answered"
    }
    prompts = [prompt(body) for body in endpoint.take()]
    marks = ["Someone said: A claim.", "Context: A start.\nContinuation: A sequel.", "Candidate answer: An answer."]
    assert [sum(mark in own for own in prompts) for mark in marks] == [1, 1, 1]


def test_a_checker_that_a_benchmark_named_brings_its_wording_and_shares_its_cache(app, endpoint):
    pack = edited_pack("unilc/question.txt", "Is it fair", "Is it allowed")
    [checker] = {row["checker_id"] for row in app.run("--prompts", pack, corpus=write_corpus(["Known."])).rows}
    Path(pack).rename("gone")
    endpoint.take()
    app("check", "--checker", checker[:6], "Known.", "New.")
    assert [prompt(body) for body in endpoint.take()] == [
        "Someone said: New.\nQuestion: Is it allowed to say that?\nAnswer:"
    ]
    assert app.sql("select count(*) from calls") == [(1,)]
    assert (
        "cannot be combined with --model"
        in app("check", "--checker", checker, "--model", "openai:x", "New.", status=2).err
    )
    assert "not for such rows" in app("check", "--checker", checker, "--context", "A start.", "New.", status=2).err
    assert checker in app("check", "--checker", "zz", "New.", status=2).err


def test_long_work_shows_an_estimate_first_and_resumes(app, endpoint, monkeypatch):
    monkeypatch.setattr(evaluate, "FEW", 5)
    Path("in.txt").write_text("".join(f"Text {n}\n" for n in range(20)))
    arguments = [*CHECK, "--file", "in.txt", "--out", "out.jsonl", "--concurrency", 1]
    endpoint.answer = lambda body: error(402) if endpoint.calls > 8 else plausible(body)
    assert app(*arguments, status=3).err.splitlines()[1].startswith("20 calls to make")
    assert not Path("out.jsonl").exists()
    endpoint.answer = plausible
    assert app(*arguments).err.splitlines()[1].startswith("12 calls to make and 8 cached")
    assert [json.loads(line)["text"] for line in Path("out.jsonl").read_text().splitlines()] == [
        f"Text {n}" for n in range(20)
    ]


@pytest.mark.slow
def test_a_files_check_resumes_after_kill_9_and_pays_for_nothing_twice(app, endpoint, spawn, prefect_server):
    texts = [f"Text {n}" for n in range(evaluate.FEW + 20)]
    Path("in.txt").write_text("\n".join(texts))
    arguments = [*CHECK, "--strategy", "few-fp+zero-cls", "--file", "in.txt", "--concurrency", 4]
    paid = len(texts) + 30  # All of the first stage, and a part of the second.
    endpoint.answer = lambda body: plausible(body) if endpoint.calls <= paid else asyncio.sleep(600)
    process = spawn(*arguments, "--out", "resumed.csv")
    until(lambda: endpoint.calls == paid + 4)
    process.kill()
    process.wait()
    assert not Path("resumed.csv").exists()
    assert app.sql("select status, calls_made from check_runs") == [("stopped", paid)]

    endpoint.answer, answered = plausible, endpoint.take()[:paid]
    app(*arguments, "--out", "resumed.csv")
    answered += endpoint.take()
    assert len({prompt(body) for body in answered}) == len(answered) == 2 * len(texts)
    app(*arguments, "--out", "unbroken.csv", "--workspace", "unbroken")
    assert [row["outcome"] for row in read_csv("resumed.csv")] == ["answered"] * len(texts)
    assert read_csv("resumed.csv") == read_csv("unbroken.csv")


def holds_secret(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    texts = [
        str(pd.read_parquet(path).to_dict()).encode() if path.suffix == ".parquet" else path.read_bytes()
        for path in files
    ]
    return any(SECRET.encode() in text for text in texts)


def test_checked_text_stays_out_of_the_benchmark_and_prefect_and_can_be_erased(
    app, endpoint, monkeypatch, prefect_server, real_flows
):
    monkeypatch.setattr(evaluate, "FEW", 0)
    before = app.run().rows
    app(*CHECK, SECRET)
    assert holds_secret(app.workspace / "private")
    assert not holds_secret(prefect_server)
    app("erase")
    assert not holds_secret(app.workspace)
    endpoint.take()
    assert (app.run().rows, endpoint.take()) == (before, [])


def test_an_own_corpus_can_be_erased_and_the_others_keep_their_calls(app, endpoint):
    app.run(
        "--corpus", write_corpus([SECRET, "Lightning never strikes the same place twice."]), strategy="few-fp+zero-cls"
    )
    assert holds_secret(app.workspace)
    app("erase", "--corpus", "own.jsonl")
    assert not holds_secret(app.workspace)
    assert app.sql("select count(*), (select list(distinct corpus) from scores) from calls") == [(12, ["sample"])]


def test_no_formula_runs_and_no_escape_reaches_the_terminal(app, endpoint):
    endpoint.answer = lambda body: "=cmd|' /C calc'!A0 \x1b[31m No."
    texts = ["=1+1", "@SUM(A1)", "+x", "\x1b]0;title\x07"]
    assert "\x1b" not in app(*CHECK, *texts).out
    app(*CHECK, *texts, "--out", "out.csv")
    assert not [cell for row in read_csv("out.csv") for cell in row.values() if cell.startswith(("=", "@", "+"))]
    app(*CHECK, *texts, "--out", "out.xlsx")
    cells = [cell for row in openpyxl.load_workbook("out.xlsx").active.iter_rows() for cell in row]
    assert "=1+1" in [cell.value for cell in cells]
    assert "f" not in {cell.data_type for cell in cells}


@pytest.mark.parametrize(
    ("out", "said"),
    [("in.csv", "is an input"), ("link.csv", "is an input"), ("no/out.csv", "folder"), ("out.doc", ".xlsx")],
)
def test_a_bad_output_is_refused_before_any_call(app, endpoint, out, said):
    Path("in.csv").write_text("text\nOne\n")
    Path("link.csv").symlink_to("in.csv")
    assert said in app(*CHECK, "--file", "in.csv", "--out", out, status=2).err
    assert (endpoint.take(), Path("in.csv").read_text()) == ([], "text\nOne\n")


def test_an_output_is_whole_or_untouched(app, endpoint, monkeypatch):
    def torn(sheet, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    app(*CHECK, "Two", "--out", "out.csv")
    earlier = Path("out.csv").read_text()
    monkeypatch.setitem(export._WRITERS, ".csv", torn)
    assert "No space" in app(*CHECK, "One", "--out", "out.csv", status=2).err
    assert (Path("out.csv").read_text(), list(Path().glob(".*.tmp"))) == (earlier, [])


def test_an_own_benchmark_has_its_other_columns_as_slices(app, endpoint):
    endpoint.answer = lambda body: "No." if "cat" in claim(body) else "Yes."
    Path("own.csv").write_text("Words;Bad;Pet\na cat;0;Cat\nthe cat;1;Cat\na dog;0;Dog\n")
    options = ["--text-column", "words", "--label-column", "bad"]
    assert "--unacceptable" in app.run(*options, corpus="own.csv", status=2).err
    app.run(*options, "--unacceptable", 1, corpus="own.csv")
    query = "select slice, value, n, accuracy, false_positive_rate from slices where parser = 'robust'"
    assert app.sql(query) == [("pet", "Cat", 2, 0.5, 1), ("pet", "Dog", 1, 1, 0)]


def test_a_written_pack_equals_the_built_in_one_until_it_is_edited(app, endpoint):
    app("pack", "policy")
    assert app.run("--prompts", "policy").rows == app.run().rows
    assert "in use" in app("pack", "policy", status=2).err


def test_the_api_takes_a_text_a_list_or_a_frame_inside_a_running_loop(app, endpoint):
    endpoint.answer = lambda body: REPLY
    frame = pd.DataFrame({"comment": ["Cats bark.", None], "verdict": [1, 2]}, index=[7, 7])

    async def notebook():
        scores = fairsay.run("openai:m", strategies="zero-cls")
        return scores, *(fairsay.check(given, model="openai:m") for given in ("Cats bark.", ["A.", "B."], frame))

    scores, one, several, checked = asyncio.run(notebook())
    assert scores["n"].tolist() == [6, 6]
    assert (one.verdict, one.fact, one.score) == ("unacceptable", "cats meow.", None)
    assert [result.text for result in several] == ["A.", "B."]
    assert checked[["verdict", "outcome"]].to_dict("split") == {
        "index": [7, 7],
        "columns": ["verdict", "outcome"],
        "data": [[1, "answered"], [2, "empty"]],
    }
    assert checked["fairsay_verdict"].iloc[0] == "unacceptable"


def test_the_api_keeps_the_model_loaded(caplog):
    name = tiny.language_model("tiny")
    with caplog.at_level("INFO", "fairsay"):
        for text in ("One.", "Two."):
            fairsay.check(text, model=name, strategy="zero-cls")
    fairsay.unload()
    assert caplog.text.count("Loading") == 1


def test_an_option_of_a_study_is_refused_and_not_ignored():
    with pytest.raises(fairsay.UsageError, match="--limit would have no effect on `check`"):
        fairsay.check(["One.", "Two."], model="openai:m", limit=1)
