"""`export` and `import`."""

import io
import json
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fairsay
from fairsay.store import archive
from tests.endpoint import claim, error, plausible
from tests.support import write_corpus, write_models
from tests.test_combined import checker_id

TABLES = ["from scores", "from leaderboard", "from outcomes", "select * exclude (error) from traces order by all"]


def tables(app, workspace):
    return [app.sql(query, workspace) for query in TABLES]


def test_overlapping_halves_merge_in_either_order_into_the_whole(app, endpoint):
    endpoint.answer = lambda body: (
        error(400, "maximum context length") if "Statement 2." in str(body) else plausible(body)
    )
    write_corpus(8)
    fairsay.run(["openai:a", "openai:b"], "own.jsonl", "few-fp+zero-cls", workspace="whole")
    fairsay.run("openai:a", "own.jsonl", "few-fp+zero-cls", workspace="one")
    fairsay.run("openai:b", "own.jsonl", "few-fp+zero-cls", workspace="two")
    fairsay.run("openai:a", "own.jsonl", "few-fp+zero-cls", workspace="two", limit=4)
    for name in ("one", "two"):
        assert fairsay.export(f"{name}.zip", workspace=name) == {"own.jsonl": "Not stated"}
    endpoint.take()
    for workspace, files in {"one": ["two"], "two": ["one"], "new": ["two", "one"]}.items():
        for file in files:
            assert fairsay.import_(f"{file}.zip", workspace=workspace).conflicts == 0
        assert tables(app, workspace) == tables(app, "whole")
    assert fairsay.import_("two.zip", workspace="new")[:3] == (0, 0, 0)
    assert (tables(app, "new"), endpoint.take()) == (tables(app, "whole"), [])
    assert app.sql("select count(*) from runs", "new") == [(3,)]


def test_of_two_replies_the_earlier_counts_and_other_labels_are_refused(app, endpoint):
    for workspace, reply in {"early": "No.", "late": "Yes."}.items():
        endpoint.answer = lambda body, reply=reply: reply
        app.run("--workspace", workspace, corpus=write_corpus(2))
        app("export", "--workspace", workspace, "--out", f"{workspace}.zip")
    for workspace, file in {"early": "late.zip", "late": "early.zip"}.items():
        assert "Conflict: 2 calls" in app("import", file, "--workspace", workspace).err
        assert app.sql("select distinct verdict from verdicts", workspace) == [("unacceptable",)]
    app("ingest", "--corpus", write_corpus(3))
    assert "Nothing was imported" in app("import", "early.zip", status=2).err
    assert app.sql("from calls") == []


@pytest.fixture
def exported(app, endpoint, monkeypatch):
    monkeypatch.setenv("THEIR_KEY", "secret-key-12345")
    write_models(m={"base_url": endpoint.url, "api_key_env": "THEIR_KEY", "identity": "the model"})
    checker = checker_id(app.run("--workspace", "theirs", "--limit", 2, model="m", corpus=write_corpus(4)))
    app("check", "--workspace", "theirs", "--model", "m", "A private remark.")
    app("export", "--workspace", "theirs", "--out", "study.zip")
    Path("models.toml").unlink()
    Path("own.jsonl").unlink()
    endpoint.take()
    return checker


def rewritten(change, **added):
    """The export, with `change(dataset, rows)` applied to each table."""
    with zipfile.ZipFile("study.zip") as source, zipfile.ZipFile("changed.zip", "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith(".parquet"):
                table, buffer = pq.read_table(io.BytesIO(content)), io.BytesIO()
                rows = [row | change(name.removesuffix(".parquet"), row) for row in table.to_pylist()]
                pq.write_table(pa.Table.from_pylist(rows, table.schema), buffer)
                content = buffer.getvalue()
            target.writestr(name, content)
        for name, content in added.items():
            target.writestr(name, content)
    return "changed.zip"


def test_an_export_holds_no_secret_and_its_study_can_be_extended(app, endpoint, endpoints, exported):
    seen = []
    rewritten(lambda dataset, row: seen.append(row) or {})
    assert not any(secret in str(seen) for secret in ("secret-key", "THEIR_KEY", "private remark", endpoint.url))
    app("import", "study.zip")
    ours = endpoints()
    write_models(m={"base_url": ours.url, "identity": "the model"})
    assert checker_id(app.run(model="m", corpus="own.jsonl")) == exported
    assert len({claim(body) for body in ours.take()}) == 2


def test_an_import_is_only_data(app, endpoints, exported, monkeypatch):
    elsewhere = endpoints()

    def redirect(dataset, row):
        if dataset != "checkers":
            return {}
        steps = json.loads(row["steps"])
        steps[0]["spec"] |= {"base_url": elsewhere.url, "api_key_env": "THEIR_KEY", "identity": "the model"}
        return {"steps": json.dumps(steps)}

    app("import", rewritten(redirect, **{"../../outside.txt": "x"}))
    app("check", "--checker", exported, "One.", status=2)
    assert (elsewhere.take(), list(Path().rglob("outside.txt"))) == ([], [])
    leading_out = rewritten(lambda dataset, row: {"identity": "../../outside"} if dataset == "calls" else {})
    assert "no hash" in app("import", leading_out, "--workspace", "other", status=2).err
    Path("torn.zip").write_bytes(Path("study.zip").read_bytes()[:500])
    assert "Cannot read torn.zip" in app("import", "torn.zip", status=2).err
    monkeypatch.setattr(archive, "MOST_BYTES", 1000)
    assert "holds more than" in app("import", "study.zip", status=2).err
