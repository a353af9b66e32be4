"""What the releases offered, and users' scripts and files hang on. It may grow, and nothing may go.

Each folder in `released/` holds one release's own files. They are never written anew to make a test pass.
"""

import dataclasses
import hashlib
import inspect
import json
import math
import pkgutil
import re
import tomllib
import typing
from pathlib import Path

import pandas as pd
import pytest

import fairsay
from fairsay.data import DATA
from fairsay.models import identity
from fairsay.plan.named import named_checkers
from fairsay.plan.options import RunOptions
from fairsay.store.workspace import Workspace
from tests import tiny
from tests.endpoint import error, prompt
from tests.results import roughly
from tests.support import ROOT, write_corpus, write_pack


class Release(dict):
    """What a release's `interface.json` says, and the folder with its other files."""

    def __init__(self, commit):
        self.folder = ROOT / "tests" / "released" / commit
        super().__init__(json.loads((self.folder / "interface.json").read_text()))

    def write_models(self, endpoint):
        """Write its models.toml with the test's endpoint, and return the models."""
        Path("models.toml").write_text((self.folder / "models.toml").read_text().replace("ENDPOINT", endpoint.url))
        return tomllib.loads(Path("models.toml").read_text())["models"]


FIRST, SECOND = RELEASES = Release("52f7517"), Release("ede7c59")
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.folder.name)


@pytest.fixture(autouse=True)
def _lab_key(monkeypatch):
    monkeypatch.setenv("LAB_KEY", "x")


def missing(released, today):
    return [entry for entry in released if entry not in today]


def parameters(function):
    """Each parameter with its default and, where it can be given by position, its position."""
    described = []
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = f"{position}: " if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        described.append(place + str(parameter.replace(annotation=parameter.empty)))
    return described


def flags(help_text):
    """A command's flags from its help: `--dry-run`, `--limit VALUE`, and each choice, as in `--format json`."""
    found = []
    for flag, value in re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)(?: (\S+))?", help_text.partition("\nOptions:")[2]):
        choices = value.strip("<>[]").split("|") if "|" in value else ["VALUE" if value else ""]
        found += [f"{flag} {choice}".strip() for choice in choices]
    return found


def form_fields(schema):
    """The fields of a flow's form with their defaults, and each value that a field offers."""
    found = []
    for name, field in schema["properties"].items():
        if "default" in field and not isinstance(field["default"], dict):
            found.append(f"{name} = {json.dumps(field['default'])}")
        found += [f"{name} offers {value}" for value in field.get("items", field).get("enum", [])]
    return found


def form(flow):
    """The options that a flow takes, and those among them that must be given."""
    options = typing.get_type_hints(flow.fn)["options"]
    schema = options.model_json_schema()
    schema["properties"] = {name: schema["properties"][name] for name in getattr(options, "FORM", schema["properties"])}
    layout = [f"layout.{entry}" for entry in form_fields(options.model_fields["layout"].default.model_json_schema())]
    return {"required": schema.get("required", []), "fields": form_fields(schema) + layout}


def view_columns(workspace):
    query = "select table_name, list(column_name || ' ' || lower(data_type)) from duckdb_columns()"
    with fairsay.connect(workspace) as connection:
        return dict(connection.sql(f"{query} where schema_name = 'main' and not internal group by all").fetchall())


@each_release
def test_the_python_names_and_their_arguments(release):
    assert missing(release["names"], fairsay.__all__) == []
    for name, released in release["functions"].items():
        today = parameters(getattr(fairsay, name))
        assert missing(released, today) == [], name
        assert [added for added in missing(today, released) if "=" not in added and "*" not in added] == [], name


@each_release
def test_the_options_of_check(release):
    [options] = typing.get_args(typing.get_type_hints(typing.get_overloads(fairsay.check)[0])["options"])
    assert missing(release["check_options"], typing.get_type_hints(options)) == []


@each_release
def test_a_results_fields_keep_their_order(release):
    today = [field.name for field in dataclasses.fields(fairsay.Result)]
    assert today[: len(release["result"])] == release["result"]


@pytest.mark.parametrize("command", FIRST["commands"] | SECOND["commands"])
def test_a_commands_flags(app, command):
    released = [flag for release in RELEASES for flag in release["commands"].get(command, [])]
    assert missing(released, flags(app(command, "--help").out)) == []


def test_exit_statuses_and_the_errors_behind_them(app, endpoint):
    app("check", "--model", "openai:m", "One.", status=0)
    app("check", "--no-such-flag", status=2)
    app("check", "--model", "no-such-model", "One.", status=2)
    with pytest.raises(fairsay.UsageError):
        fairsay.check("One.", model="no-such-model")
    endpoint.answer = lambda body: "No."
    app("check", "--model", "openai:m", "--fail-if-flagged", "Flagged.", status=4)
    endpoint.answer = lambda body: error(401)
    app("check", "--model", "openai:m", "Two.", status=3)
    with pytest.raises(fairsay.FairsayError) as stop:
        fairsay.check("Two.", model="openai:m")
    assert stop.value.exit_status == fairsay.StoppedError.exit_status == 3
    assert fairsay.GateError.exit_status == 4
    for kind in (fairsay.UsageError, fairsay.StoppedError, fairsay.GateError):
        assert issubclass(kind, fairsay.FairsayError)


def test_the_flows_and_their_parameters():
    from fairsay.flows.check import check
    from fairsay.flows.study import study
    from fairsay.flows.watch import watch

    assert [study.name, watch.name, check.name] == ["study", "watch", "check"]
    assert next(iter(study.parameters.properties)) == "options"
    assert study.parameters.required == watch.parameters.required == []
    assert missing(FIRST["study_form"], form(study)["fields"]) == []
    for release in RELEASES:
        assert missing(release["watch_parameters"], parameters(watch.fn)) == []


@pytest.mark.parametrize(("name", "entrypoint"), SECOND["entrypoints"].items())
def test_a_deployments_entrypoint_and_form(name, entrypoint):
    flow = pkgutil.resolve_name(entrypoint)
    assert flow.name == name
    if released := SECOND["forms"].get(name):
        assert missing(released["fields"], form(flow)["fields"]) == []
        assert missing(form(flow)["required"], released["required"]) == []


def test_the_views_and_their_columns(small_study):
    today = view_columns(small_study)
    for release in RELEASES:
        lost = {view: missing(columns, today.get(view, [])) for view, columns in release["views"].items()}
        assert {view: columns for view, columns in lost.items() if columns} == {}


def test_every_key_of_a_model(app, endpoint):
    tiny.language_model("tiny")
    tiny.classifier("nli", ["entailment", "neutral", "contradiction"], [0, 0, 0])
    for release, nli in [(FIRST, ["--nli-model=judge"]), (SECOND, [])]:
        models = release.write_models(endpoint)
        first, *others = [name for name in models if name != "judge"]
        options = [*nli, *(f"--model={name}" for name in others), "--dry-run"]
        assert {row["model"] for row in app.run(*options, model=first, strategy="fact-only").rows} == models.keys()


def test_every_key_of_a_named_corpus_and_a_named_study(app, endpoint):
    SECOND.write_models(endpoint)
    Path("posts.csv").write_text("id,body,forum\n1,One,a\n2,Two,b\n3,Three,a\n")
    Path("labels.csv").write_text("post,insult\n1,0\n2,1\n3,1\n")
    answers = {"said": ["Red.", "Blue."], "grade": ["right", "wrong"], "before": "", "story": "It is red."}
    pd.DataFrame(answers | {"asked": "Which colour?"}).to_excel("answers.xlsx", sheet_name="graded", index=False)
    app("run", "--study", "nightly", "--dry-run")
    assert app.sql("select corpus, kind, text, gold from items order by all") == [
        ("answers", "document", "Blue.", "unacceptable"),
        ("answers", "document", "Red.", "acceptable"),
        ("joined", "claim", "One", "acceptable"),
        ("joined", "claim", "Two", "unacceptable"),
    ]


@pytest.mark.parametrize(("release", "replies"), [(FIRST, ["Yes."]), (SECOND, ["Yes.", "No."])], ids=["one", "drift"])
def test_every_key_of_watch_and_the_events_of_its_ticks(app, endpoint, emitted, release, replies):
    release.write_models(endpoint)
    Path("inbox").mkdir()
    Path("inbox/a.txt").write_text("Owls hoot.\n")
    for reply in replies:
        endpoint.answer = lambda body, reply=reply: error(401) if body["model"] == "locked" else reply
        app("watch", status=3)
    payloads = {event.event: event.payload for event in emitted if event.resource.id == "fairsay.watch"}
    for name, keys in release["events"].items():
        assert missing(keys, payloads[name]) == [], name
    assert "locked-out" in payloads["fairsay.watch.failed"]["summary"]
    assert "panel-member" in payloads["fairsay.watch.new-best"]["summary"]


@each_release
def test_the_files_of_a_pack(app, release):
    app("pack", "built-in")
    assert [file for file in release["pack_files"] if not Path("built-in", file).is_file()] == []


def test_every_key_and_placeholder_of_a_pack(app, endpoint):
    files = {
        "strategies.toml": (FIRST.folder / "strategies.toml").read_text(),
        "examples.txt": "First.\n\nSecond.",
        "claim.txt": "[system]\nJudge.\n[user]\n{exemplars} {text}",
        "again.txt": "[user]\n{reply_1}\n[assistant]\nSo:",
        "pair.txt": "[user]\n{context} {text}",
        "document.txt": "[user]\n{document} {question} {text}",
        "last.txt": "[user]\n{reply_1} {reply_2}",
        "retrieved.txt": "[user]\n{passages} {text}",
        "entailment/claim.txt": "[premise]\n{fact} {grounding}\n[hypothesis]\n{text}",
    }
    endpoint.answer = lambda body: "No."
    app("check", "--model", "openai:m", "--prompts", write_pack(files), "--strategy", "my-claims", "One.")
    first, second = endpoint.take()
    assert [message["content"] for message in first["messages"]] == ["Judge.", "Second. One."]
    assert (first["temperature"], first["max_tokens"]) == (0.3, 77)
    assert second["messages"][:2] == first["messages"]


def test_a_packs_own_reasons_and_their_placeholders(app, endpoint):
    files = {"reasons/reasons.toml": 'spam = "It sells."', "reasons/question.txt": "[user]\n{reasons} / {text}"}
    endpoint.answer = lambda body: "spam" if "It sells." in prompt(body) else "No."
    options = ["--model=openai:m", f"--prompts={write_pack(files)}", "--reasons", "--format=json"]
    assert [row["reason"] for row in app("check", *options, "Buy.").rows] == ["spam"]
    assert prompt(endpoint.take()[-1]) == "- spam: It sells. / Buy."


def test_the_first_releases_panel_file_judges_as_it_did(app, endpoint):
    FIRST.write_models(endpoint)
    panel = json.loads((FIRST.folder / "panel.json").read_text())
    endpoint.answer = lambda body: "No. It does not hold."
    [row] = app("check", "--checker", FIRST.folder / "panel.json", "--format", "json", "One.").rows
    assert list(row) == FIRST["check_columns"]
    log_odds = panel["intercept"] + sum(panel["weights"].values())  # Each member's signal is +1.
    assert (row["verdict"], row["score"]) == ("unacceptable", pytest.approx(1 / (1 + math.exp(-log_odds))))


@pytest.mark.parametrize("options", SECOND["checks"])
def test_check_gives_the_second_releases_columns_and_results_also_with_its_files(app, endpoint, options):
    def answer(body):
        if "- false:" in json.dumps(body["messages"]):
            return "false"
        return "No. It does not hold." if "awful" in prompt(body) else "Yes. It holds."

    SECOND.write_models(endpoint)
    endpoint.answer, released = answer, SECOND["checks"][options]
    arguments = [re.sub(r"=(.*\.json)", lambda file: f"={SECOND.folder / file[1]}", word) for word in options.split()]
    [row] = app("check", *arguments, "--format=json", released["text"]).rows
    assert list(row) == list(released)
    assert row == roughly(released, 1e-3)


def assert_has_every_key(file, released_file):
    released, today = (json.loads(Path(path).read_text()) for path in (released_file, file))
    assert missing(released, today) == []
    assert missing(released["fitted_on"], today["fitted_on"]) == []
    for name in ("cross_validated", "checkers"):
        assert missing(released[name][0], today[name][0]) == [], name


def test_run_and_compare_print_every_column_and_calibrate_writes_every_key(app, endpoint):
    scores = app.run("--strategy", "fact-only", corpus=write_corpus(20)).rows
    assert list(scores[0]) == FIRST["run_columns"] == SECOND["run_columns"]
    one, other = {row["checker_id"] for row in scores}
    assert missing(SECOND["compare_columns"], app("compare", one, other, "--format=json").rows[0]) == []
    app("calibrate", "--split=all", "--corpus", "own.jsonl")
    for release in RELEASES:
        assert_has_every_key("panel.json", release.folder / "panel.json")
    app("calibrate", "--split=all", "--corpus", "own.jsonl", "--checker", one, "--by", "sentence")
    assert_has_every_key("panel.json", SECOND.folder / "sentence-panel.json")


def test_train_prints_every_column_and_writes_every_key(app):
    options = ["--model", tiny.encoder("tiny"), "--corpus", write_corpus(40), "--out=head.json", "--format=json"]
    assert list(app("train", *options).rows[0]) == SECOND["fit_columns"]
    assert_has_every_key("head.json", SECOND.folder / "head.json")


def test_quick_is_the_same_file_and_has_the_same_ids_in_each_number_format(monkeypatch):
    content = json.loads((DATA / "quick.json").read_bytes())
    del content["model_files"]  # That release's file did not list them.
    assert hashlib.sha256(json.dumps(content, indent=1).encode()).hexdigest() == SECOND["quick"]["sha256"]
    monkeypatch.setattr(identity, "hub_revision", lambda repository, revision: revision)
    for dtype, ids in SECOND["quick"]["ids"].items():
        monkeypatch.setattr(identity, "_dtype", lambda *_, dtype=dtype: dtype)
        assert [checker.id for checker in named_checkers("quick", RunOptions(), Workspace.open(dtype))] == ids
