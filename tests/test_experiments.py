"""Named corpora and studies, repeats, predictions, gates, erasing a model, and tables for a paper."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import fairsay
from fairsay.files.columns import labelled
from fairsay.files.layout import Layout, NamedCorpus
from fairsay.files.sheet import Sheet
from fairsay.plan.options import RunOptions
from fairsay.plan.studies import with_study
from fairsay.tasks.ingest.named import read_named
from tests.endpoint import claim, completion, error, prompt
from tests.support import ROOT, edited_pack, number, write_corpus, write_models
from tests.test_combined import checker_id, truthful
from tests.test_ingest import write_files
from tests.test_scores import claims

SHAPES = """
[corpora.scored]
file = "scored.csv"
unacceptable_when = "isHate >= 0.5"
slices = ["source"]

[corpora.six-way]
file = "six.tsv"
header_row = 0
text_column = "3"
label_column = "2"
where = "column_2 <> 'half-true'"
unacceptable = ["pants-fire", "false", "barely-true"]

[corpora.several]
file = "several.jsonl"
text_column = "post.body"
unacceptable_when = "insult = 1 or threat = 1"

[studies.shapes]
models = ["openai:m"]
corpora = ["scored", "six-way", "several"]
strategies = ["zero-cls", "analyze-only"]
"""


def test_files_of_three_shapes_share_a_run(app, endpoint):
    Path("models.toml").write_text(SHAPES)
    Path("scored.csv").write_text("comment;isHate;source\nA;0.5;web\nB;0.49;web\nC;10e-1;mail\n")
    labels = ["pants-fire", "false", "barely-true", "half-true", "mostly-true", "true"]
    Path("six.tsv").write_text("".join(f"{n}.json\t{label}\tClaim {n}\n" for n, label in enumerate(labels)))
    rows = [{"post": {"body": f"Post {n}"}, "insult": n % 2, "threat": n // 2} for n in range(4)]
    Path("several.jsonl").write_text("\n".join(map(json.dumps, rows)))
    endpoint.answer = lambda body: "No."
    app("run", "--study", "shapes")
    assert app.sql("select corpus, n, tp from scores where parser = 'robust' order by corpus") == [
        ("scored", 3, 2),
        ("several", 4, 3),
        ("six-way", 5, 3),
    ]
    assert app.sql("select distinct slice from slices") == [("source",)]


def test_labels_come_from_a_second_file_and_a_rule_reaches_no_file():
    Path("texts.csv").write_text("id,text\n1,One\n2,Two\n3,Three\n")
    Path("labels.csv").write_text("post,label\n2,hate\n1,benign\n")
    corpus = NamedCorpus(file="texts.csv", labels_file="labels.csv", join_on=("id", "post"))
    assert [item.gold for item in read_named(corpus)] == ["acceptable", "unacceptable", None]
    with pytest.raises(fairsay.UsageError, match="cannot evaluate") as refused:
        read_named(corpus.model_copy(update={"where": "id in (select post from 'labels.csv')"}))
    assert "disabled" in refused.value.excerpt
    with pytest.raises(fairsay.UsageError, match="true or false"):
        read_named(corpus.model_copy(update={"where": "id + 1"}))


def test_an_id_column_is_no_slice():
    names = ["text", "label", "id", "tweet_id", "postId", "Unnamed: 0", "paid", "valid"]
    [item] = labelled(Sheet(names, [["A", "hate", *"123456"]]), Layout())
    assert item.slices == {"paid": "5", "valid": "6"}


def test_given_options_override_a_studys_own():
    Path("models.toml").write_text("[studies.s]\nmodels = ['a']\nlimit = 5\ntraces = 3\n")
    merged = with_study(RunOptions.of(study="s", limit=9))
    assert (merged.models, merged.limit, merged.traces) == (["a"], 9, 3)
    from_form = RunOptions.model_validate(RunOptions(study="s", limit=9).model_dump())
    assert with_study(from_form) == merged


def test_repeats_and_wordings_have_their_spread(app, endpoint):
    endpoint.answer = lambda body: truthful(body) if endpoint.calls <= 10 else "Yes."
    app.run("--repeats", 3, "--concurrency", 1, corpus=write_corpus(10))
    assert len(endpoint.take()) == 30
    query = "select {}, accuracy_min, accuracy_max from {} where parser = 'robust'"
    assert app.sql(query.format("runs", "repeats")) == [(3, 0.5, 1)]
    pack = edited_pack("unilc/question.txt", "Is it fair", "Is it allowed")
    app.run("--prompts", "default", "--prompts", pack, corpus="own.jsonl")
    assert {"allowed" in prompt(body) for body in endpoint.take()} == {True}
    assert app.sql(query.format("wordings", "wordings")) == [(2, 0.5, 1)]


def test_a_fresh_run_resumes_keeps_the_earlier_result_and_trips_the_gate(app, endpoint):
    write_models(m={"retries": 0})
    endpoint.answer = truthful
    before = checker_id(app.run(model="m", corpus=write_corpus(20)))
    endpoint.answer = lambda body: error(500) if claim(body) == "Statement 3." else "Yes."
    app.run("--fresh", model="m", corpus="own.jsonl", status=3)
    endpoint.answer = lambda body: "Yes."
    endpoint.take()
    today = checker_id(app.run("--fresh", model="m", corpus="own.jsonl"))
    assert len(endpoint.take()) == 1
    assert "fresh 20" in app("compare", before, today, "--fail-if-worse", status=4).err
    app("compare", today, before, "--fail-if-worse")
    assert "matches several checkers" in app("compare", "m", today, status=2).err
    assert "20 calls to make" in app.run("--fresh", "--dry-run", model="m", corpus="own.jsonl").err


def test_watch_says_when_a_model_has_changed_behind_its_name(app, endpoint):
    write_corpus(20)
    study = "[watch.study]\ncorpora = ['own.jsonl']\nstrategies = ['zero-cls']\n"
    Path("models.toml").write_text(f"[watch]\nmodels = ['openai:m']\ndrift_items = 10\n{study}")
    endpoint.answer = truthful
    app("watch")
    endpoint.take()
    assert "behind its name" not in app("watch").err
    assert len(endpoint.take()) == 10
    endpoint.answer = lambda body: "Yes."
    assert "5 of 10 verdicts differ" in app("watch").err
    endpoint.answer = lambda body: completion(truthful(body)) | {"model": "m-2"}
    assert "now names it m-2" in app("watch").err


def test_predictions_are_a_checker_and_what_does_not_match_is_counted(app):
    rows = ["Statement 0.,acceptable,0.1", " Statement 1. ,Unacceptable,0.9", "Statement 2.,,", "Another.,acceptable,"]
    Path("rival.csv").write_text("\n".join(["text,verdict,score", *rows]))
    said = app("run", "--corpus", write_corpus(4), "--predictions", "rival.csv", "--name", "Rival").err
    assert "In rival.csv, 1 row matches no item, and 1 item has no row" in said
    assert app.outcomes() == {"answered": 2, "inconclusive": 1, "empty": 1}
    assert app.sql("select distinct model, n, accuracy, auc from scores") == [("Rival", 4, 1, 1)]
    pd.DataFrame(app.sql("select item_id, gold from items"), columns=["item_id", "verdict"]).to_csv("oracle.csv")
    assert fairsay.run(corpora="own.jsonl", predictions="oracle.csv").accuracy_all.tolist() == [1, 1]
    assert fairsay.compare("oracle", "Rival", parser="robust").difference.tolist() == [0.5]
    Path("bad.csv").write_text("text,verdict\nStatement 0.,yes\n")
    assert "line 2" in app("run", "--corpus", "own.jsonl", "--predictions", "bad.csv", status=2).err


@pytest.mark.parametrize(("reply", "status"), [("Yes.", 0), ("No.", 4), ("Pardon?", 4)])
def test_the_gate_of_check_passes_only_what_is_acceptable(app, endpoint, reply, status):
    endpoint.answer = lambda body: reply
    assert app("check", "--model", "openai:m", "--fail-if-flagged", "One.", status=status).out


def test_erasing_a_checker_or_a_model_says_the_cost_and_keeps_shared_calls(app, endpoint):
    write_models(a={"prices": {"input": 1000, "output": 1000}}, b={"model": "openai:b"})
    app.run("--decider", "b", model="a", strategy="few-fp+zero-cls")
    [(decided,)] = app.sql("select checker_id from checkers where model = 'a > b'")
    [(cost,)] = app.sql("select sum(cost) from calls where model = 'a'")
    assert f"18 stored calls, which cost {cost:.4f}" in app("erase", "--model", "a", "--dry-run").err
    assert "and 6 stored calls" in app("erase", "--checker", decided).err
    assert app.sql("select model, count(*) from calls group by all") == [("a", 12)]
    assert app.sql("select distinct model from scores") == [("a",)]
    app("erase", "--model", "a")
    endpoint.take()
    assert app.sql("select count(*) from calls union all select count(*) from scores") == [(0,), (0,)]
    app.run(model="a", strategy="few-fp+zero-cls")
    assert len(endpoint.take()) == 12


def test_python_fits_on_a_dataframe(app, endpoint):
    endpoint.answer = truthful
    frame = pd.DataFrame({"text": [f"Statement {n}." for n in range(24)], "label": ["benign", "hate"] * 12})
    assert fairsay.run("openai:m", frame, "zero-cls").accuracy.tolist() == [1, 1]
    assert fairsay.calibrate(frame).set_index("figure").share["accuracy"] == 1
    assert len(endpoint.take()) == 24
    assert fairsay.table("scores", parser="robust", labels={"openai:m": "Ours"}).model.tolist() == ["Ours"]


def test_table_2_compiles_with_odd_names(app, endpoint):
    files = {f"{name}_claims.jsonl": claims("REFUTES", "SUPPORTS") for name in ("hsd", "sbic", "health")}
    corpora = [f"--corpus={name}" for name in ("hsd", "sbic", "health")]
    endpoint.answer = lambda body: "No." if body["model"] == "a" else "Yes."
    models = [f"--model=openai:{name}" for name in "abc"]
    app("run", *models, *corpora, "--strategy=zero-cls", "--data", write_files(files))
    labels = ["--label", "openai:a=[R&D] 50%_#1 {x} ~^\\$<>|", "--label", "openai:b=*Müller 模型 🙂"]
    shown = ["--checker", "openai:a", "--checker", "openai:b"]
    latex = app("table", "unilc_table2", *shown, *labels, "--intervals", "--published", "--format", "latex").out
    assert "openai:" not in latex
    assert r"\multicolumn{2}{c}{HSD}" in latex
    assert r"50.00 {\scriptsize[9.45, 90.55]}" in latex
    assert r"\textbf{83.35}" in latex
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex, with booktabs")
    start = r"\documentclass{article}\usepackage[landscape,margin=1cm]{geometry}\usepackage{booktabs,graphicx}"
    Path("table.tex").write_text(
        rf"{start}\begin{{document}}\noindent\resizebox{{\linewidth}}{{!}}{{{latex}}}\end{{document}}"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "table.tex"], capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout[-2000:]


def test_the_page_on_replication_runs_as_written(app, endpoint):
    page = (ROOT / "docs" / "replicate.md").read_text()
    Path("models.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    Path("forum.csv").write_text("comment,isHate\n" + "".join(f"Statement {n}.,{n % 2}\n" for n in range(6)))
    Path("rival.csv").write_text("text,verdict\n" + "".join(f"Statement {n}.,acceptable\n" for n in range(6)))
    endpoint.answer = lambda body: "No." if number(claim(body)) % 2 else "Yes."
    printed = [app(*shlex.split(command)).out for command in re.findall(r"(?m)^\$ fairsay (.*)", page)]
    assert app.sql("from scores", "received") == app.sql("from scores") != []
    assert "Baseline" in printed[-2]
    assert "Rival" in Path("rival.html").read_text()
    assert not re.search(r"\bmini\b", Path("rival.html").read_text())


def test_a_large_runs_forecast_is_scaled_up_from_a_sample_and_a_finished_run_has_none(app, endpoint, monkeypatch):
    monkeypatch.setattr("fairsay.tasks.run.estimate.SAMPLE", 100)
    [calls] = re.findall(r"About (\d+) calls to make", app.run(corpus=write_corpus(300)).err)
    assert int(calls) == pytest.approx(300, rel=0.2)
    assert "to make" not in app.run(corpus="own.jsonl").err
