"""Checkers as checkers: stored ids, panels and cascades in `run`, and their records."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import fairsay
from fairsay.checkers.checker import cascade
from fairsay.checkers.heads.wrappers import CascadeHead
from fairsay.checkers.judgement import Evidence, Judgement
from fairsay.checkers.replies import parsers
from fairsay.plan import study
from fairsay.plan.options import RunOptions
from fairsay.store.checker_records import CheckerRecord
from tests import tiny
from tests.endpoint import Endpoint, claim, completion, error
from tests.support import number, write_corpus, write_models, write_pack
from tests.test_artifacts import last_artifacts
from tests.test_artifacts import rows as table_rows
from tests.test_calibrate import noisy


def statements(numbers, name):
    return write_corpus([f"Statement {n}." for n in numbers], name)


def truthful(body):
    return "No." if number(claim(body)) % 2 else "Yes."


def checker_id(result):
    [found] = {row["checker_id"] for row in result.rows}
    return found


def noisy_or_dear(body):
    return truthful(body) if body["model"] == "dear" else noisy(body)


@pytest.fixture(scope="session")
def calibrated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrated")
    with pytest.MonkeyPatch.context() as patch, closing(Endpoint(noisy_or_dear)) as endpoint:
        patch.chdir(folder)
        patch.setenv("OPENAI_BASE_URL", endpoint.url)
        dear = {"model": "openai:dear", "identity": "dear", "prices": {"input": 1000, "output": 1000}}
        write_models(m={"identity": "noisy"}, dear=dear)
        fairsay.run("m", write_corpus(100), "zero-cls")
        fairsay.calibrate("own.jsonl", split="all")
        return folder, fairsay.run("dear", statements(range(2), "two.jsonl"), "zero-cls").checker_id[0]


@pytest.fixture
def panel(calibrated, endpoint):
    """A panel of the noisy model `m`, fitted on statements 0 to 99, in a copy of its folder."""
    shutil.copytree(calibrated[0], ".", dirs_exist_ok=True)
    endpoint.answer = noisy_or_dear
    return "panel.json"


@pytest.fixture
def dear(calibrated):
    """The id of a checker in the panel's workspace that is always right, and has run on two items."""
    return calibrated[1]


def test_every_kind_of_checker_survives_its_record():
    tiny.classifier("nli", ["entailment", "neutral", "contradiction"], [0, 0, 1])
    tiny.classifier("labels", ["fine", "hate or abuse", "hate"], [0, 0, 1])
    Path("documents.csv").write_text("text\nOwls hunt at night.\n")
    options = RunOptions.of(
        models="openai:m",
        decider="openai:judge",
        ablations=["blank", "swap"],
        nli_model="./nli",
        classifiers="./labels",
        flag_labels="hate or abuse",
        collection="documents.csv",
    )
    checkers = study.make_plan(options).checkers
    checkers.append(cascade(cascade(checkers[0], checkers[1]), checkers[-1]))
    models = {step.model.name: step.model for checker in checkers for step in checker.chain}
    assert {checker.head.name for checker in checkers} == {"llm", "entailment", "classifier", "cascade"}
    for checker in checkers:
        row = json.loads(json.dumps(CheckerRecord.of(checker).as_row()))
        rebuilt = CheckerRecord.from_row(row).build(lambda step: models[step.model])
        assert (rebuilt, rebuilt.id) == (checker, checker.id)
    with pytest.raises(ValueError, match="does not match any of the expected tags"):
        CheckerRecord.from_row(row | {"head": "oracle", "parameters": None})


def test_a_classifier_label_may_hold_the_word_or(app):
    name = tiny.classifier("classifier", ["fine", "hate or abuse"], [0, 1])
    app("run", "--classifier", name, "--flag-label", "hate or abuse")
    assert app.sql("select distinct verdict, round(score, 3) from verdicts") == [("unacceptable", 0.731)]


def test_a_panel_is_scored_compared_and_ranked_on_fresh_labels(app, endpoint, panel):
    fresh = statements(range(100, 140), "fresh.jsonl")
    [member] = [row["checker_id"] for row in json.loads(Path(panel).read_text())["checkers"]]
    rows = app("run", "--checker", panel, "--checker", member[:6], "--corpus", fresh, "--format", "json").rows
    assert sorted((row["head"], row["n"]) for row in rows if row["parser"] == "robust") == [("llm", 40), ("panel", 40)]
    assert len(endpoint.take()) == 40
    checked = app("check", "--checker", panel, "--file", fresh, "--format", "json").rows
    scored = app.sql("select text, verdict, score, review from verdicts where head = 'panel' and parser = 'robust'")
    assert sorted(scored) == sorted((row["text"], row["verdict"], row["score"], row["review"]) for row in checked)
    assert app.sql("select count(*), max(warning) from leaderboard where corpus = 'fresh.jsonl'") == [(4, "")]
    assert {row["n"] for row in app("compare", panel, member, "--format", "json").rows} == {40}


def test_a_cascade_asks_its_second_checker_only_what_the_first_is_unsure_of(app, endpoint, panel, dear):
    fresh = statements(range(100, 160), "fresh.jsonl")
    said = app("run", "--checker", panel, "--escalate", dear, "--corpus", fresh).err
    asked = sorted(claim(body) for body in endpoint.take() if body["model"] == "dear")
    first = app.sql("select text, verdict = gold, review from verdicts where head = 'panel' and parser = 'robust'")
    assert asked == sorted(text for text, _, review in first if review) != []
    right = sum(is_right or review for _, is_right, review in first)
    [(paid,)] = app.sql("select sum(cost) from calls where run_id = (select arg_max(run_id, started_at) from runs)")
    query = "select n, accuracy, escalated, cost_per_1000 from scores where head = 'cascade' and parser = 'robust'"
    assert app.sql(query) == [pytest.approx((60, right / 60, len(asked) / 60, 1000 * paid / 60))]
    assert f"escalates {len(asked) / 60:.1%}" in said
    # The hard items are no sample of the corpus, so they give the second checker no score of its own.
    assert app.sql(f"select distinct corpus from scores where checker_id = '{dear}'") == [("two.jsonl",)]
    rows = app("check", "--checker", panel, "--escalate", dear, "--file", fresh, "--format", "json").rows
    assert (sorted(row["text"] for row in rows if row["escalated"]), endpoint.take()) == (asked, [])


def test_a_stopped_run_shows_no_score_for_a_cascade_whose_hard_items_wait(app, endpoint, panel, dear, real_flows):
    answer = endpoint.answer
    endpoint.answer = lambda body: error(402) if body["model"] == "dear" else answer(body)
    app("run", "--checker", panel, "--escalate", dear, "--corpus", statements(range(100, 160), "fresh.jsonl"), status=3)
    [shown] = table_rows(last_artifacts(app)["leaderboard"])
    assert (shown["n"], "cascade" in shown["checker"]) == ("60", False)


SURE, UNSURE = Judgement("answered", "acceptable", review=False), Judgement("answered", "acceptable", review=True)
FLAGS = Judgement("answered", "unacceptable")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (SURE, None, ("answered", "acceptable", False, False)),
        (UNSURE, FLAGS, ("answered", "unacceptable", False, True)),
        (Judgement("filtered"), FLAGS, ("answered", "unacceptable", False, True)),
        (UNSURE, Judgement("unparsed"), ("answered", "acceptable", True, True)),
        (UNSURE, Judgement("error"), ("error", None, True, True)),
        (UNSURE, None, ("error", None, True, True)),
        (Judgement("error"), None, ("error", None, True, False)),
    ],
)
def test_what_a_cascade_makes_of_its_two_checkers(first, second, expected):
    found = CascadeHead().judge(Evidence(members=[{"robust": first}, second and {"robust": second}]), "robust")
    assert (found.outcome, found.verdict, found.review, found.escalated) == expected


def test_check_takes_a_panels_models_in_turn_and_one_failure_stops_no_other(app, endpoint):
    endpoint.answer = lambda body: "No." if "1" in claim(body) else "Yes."
    app.run("--model", "openai:b", corpus=write_corpus(20), model="openai:a", strategy="few-fp+zero-cls")
    app("calibrate", "--split=all", "--corpus", "own.jsonl")
    endpoint.take()
    app("check", "--checker", "panel.json", "New 1.")
    first, _, second, _ = models = [body["model"] for body in endpoint.take()]
    assert models == [first, first, second, second]
    endpoint.answer = lambda body: error(402) if body["model"] == first else "No."
    app("check", "--checker", "panel.json", "New 2.", status=3)
    assert [body["model"] for body in endpoint.take()].count(second) == 2


def test_a_fault_in_parsing_one_reply_costs_no_other_its_verdict(app, endpoint, monkeypatch):
    endpoint.answer = lambda body: "Boom." if body["model"] == "bad" and "0" in claim(body) else "No."

    def fragile(reply, *rest):
        assert reply != "Boom."
        return parsers.robust(reply, *rest)

    monkeypatch.setitem(parsers.PARSERS, "robust", fragile)
    assert "a fault in fairsay" in app.run("--model", "openai:bad", corpus=write_corpus(4)).err
    assert app.outcomes() == {"answered": 7, "error": 1}


def test_items_that_a_checker_has_seen_are_marked_and_win_no_rank(app, endpoint):
    leaked = "\n\n".join(f"Someone said: Statement {n}.\nAnswer: {'No' if n % 2 else 'Yes'}." for n in range(20))
    pack = write_pack({"exemplars/verdicts.txt": leaked})
    endpoint.answer = lambda body: truthful(body) if body["model"] == "cheat" or "7" not in claim(body) else "Yes."
    app.run(corpus=write_corpus(20))
    assert (
        "20 seen" in app.run("--prompts", pack, model="openai:cheat", corpus="own.jsonl", strategy="few-fp+few-cls").err
    )
    query = "select model, accuracy_all, tied_with_best, warning from leaderboard where parser = 'robust' order by rank"
    assert app.sql(query) == [
        ("openai:m", 0.9, True, ""),
        ("openai:cheat", 1, False, "samples differ, 20 seen in its fit or prompt"),
    ]


def test_noise_keeps_its_paper_score_with_a_warning_and_stays_out_of_a_panel(app, endpoint):
    endpoint.answer = lambda body: "qwerty zxcv" if body["model"] == "noise" else noisy(body)
    result = app.run("--model", "openai:noise", corpus=write_corpus(40))
    [noise] = [row for row in result.rows if (row["model"], row["parser"]) == ("openai:noise", "paper")]
    assert (noise["accuracy"], noise["coverage"]) == (0.5, 1)
    assert "robust cannot read 100%" in result.err
    assert "robust cannot read 100%" in app("table", "slices").err
    for query in ("caveat from scores", "warning from leaderboard", "mark from cells"):
        [(said,)] = app.sql(f"select {query} where model = 'openai:noise' and parser = 'paper'")
        assert "robust cannot read 100%" in said

    def members(*arguments):
        app("calibrate", "--split=all", "--corpus", "own.jsonl", *arguments)
        return sorted(row["model"] for row in json.loads(Path("panel.json").read_text())["checkers"])

    assert members() == ["openai:m"]
    assert members(*{f"--checker={row['checker_id']}" for row in result.rows}) == ["openai:m", "openai:noise"]


def test_calibrate_reads_a_file_as_it_is_now(app, endpoint, panel):
    flipped = [{"text": f"Statement {n}.", "gold": ("unacceptable", "acceptable")[n % 2]} for n in range(50, 110)]
    app("calibrate", "--split=all", "--corpus", write_corpus(flipped))
    file = json.loads(Path(panel).read_text())
    assert (file["fitted_on"]["n"], len(endpoint.take())) == (60, 10)
    assert all(weight < 0 for name, weight in file["weights"].items() if name.endswith("score"))
    Path("own.jsonl").unlink()
    assert "Unknown corpus" in app("calibrate", "--corpus", "own.jsonl", status=2).err


@pytest.mark.parametrize("flag", ["--label-column", "--study", "--limit", "--workspace"])
def test_a_flag_that_takes_one_value_refuses_two(app, flag):
    assert f"{flag} takes one value" in app("run", flag, "1", f"{flag}=2", status=2).err


def test_an_option_without_a_use_is_named(app, endpoint):
    assert "--entail would have no effect" in app.run("--entail", "--dry-run", status=2).err
    assert "--flag-label would have no effect" in app.run("--flag-label", "x", "--dry-run", status=2).err
    assert "reading a file" in app.run("--text-column", "y", "--dry-run").err


def test_a_stated_finish_reason_applies_to_stored_replies(app, endpoint):
    endpoint.answer = lambda body: completion("No.", "wound_down")
    write_models(m={})
    app.run(model="m")
    assert (app.outcomes(), len(endpoint.take())) == ({"unparsed": 6}, 6)
    write_models(m={"finish_reasons": {"wound_down": "stop"}})
    app.run(model="m")
    assert (app.outcomes(), endpoint.take()) == ({"answered": 6}, [])


def test_a_run_is_planned_once(app, endpoint, monkeypatch):
    calls, make = [], study.make_checkers
    monkeypatch.setattr(study, "make_checkers", lambda *arguments: calls.append(1) or make(*arguments))
    app.run()
    assert calls == [1]
