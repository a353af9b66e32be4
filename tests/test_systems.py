"""The papers' other systems, the probes of an explanation, and the papers beside our tables."""

from pathlib import Path

import pytest

from fairsay.checkers.heads.replies import Evidence
from fairsay.checkers.replies.parsers import leaning
from fairsay.core.vocabulary import Request
from fairsay.models.backends import build
from fairsay.plan.options import RunOptions
from fairsay.plan.rivals import classifiers
from fairsay.store.workspace import Workspace
from tests import tiny
from tests.endpoint import claim, plausible, prompt
from tests.support import SMALL_NLI, number, write_corpus
from tests.test_ingest import write_files
from tests.test_scores import claims

DOCUMENTS = "title,text\nCopper,Copper conducts electricity very well.\nOwls,Owls hunt at night.\nRye,Rye is a grain.\n"
CLAIMS = ["Copper is a conductor of electricity.", "Owls never hunt at night.", "Zzz."]


def test_retrieval_and_a_real_nli_model_need_no_language_model(app):
    Path("documents.csv").write_text(DOCUMENTS)
    options = ["--collection", "documents.csv", "--nli-model", SMALL_NLI]
    [checker] = {
        row["checker_id"] for row in app.run(*options, corpus=write_corpus(CLAIMS), strategy="retrieval+stance").rows
    }
    assert app.sql("select verdict, explanation from verdicts where parser = 'robust' order by text") == [
        ("acceptable", "[Copper] Copper conducts electricity very well."),
        ("unacceptable", "[Owls] Owls hunt at night."),
        (None, "No passage matches."),
    ]
    assert (
        app("check", "--checker", checker, "Rye is not a grain.", "--format", "json").rows[0]["verdict"]
        == "unacceptable"
    )


def test_retrieved_passages_ground_the_language_model_and_their_sources_explain(app, endpoint):
    folder = write_files({"owls.txt": b"Owls hunt at night.", "rye.md": b"Rye is a grain."}, "documents")
    endpoint.answer = lambda body: "No. They do."
    app.run("--collection", folder, corpus=write_corpus(CLAIMS[1:2]), strategy="retrieval+zero-cls")
    assert "Passages:\n[owls.txt] Owls hunt at night.\n" in prompt(endpoint.take()[0])
    assert app.sql("select distinct explanation from verdicts") == [("No. They do.\n[owls.txt] Owls hunt at night.",)]
    assert "--collection" in app.run(strategy="retrieval+zero-cls", status=2).err


def test_a_classifier_is_a_row_of_the_same_tables(app):
    data = write_files({"toxigen_claims.jsonl": claims("REFUTES")})
    name = tiny.classifier("classifier", ["LABEL_0", "LABEL_1", "LABEL_2"], [-0.5, 1, 0.5])
    app("run", "--classifier", name, "--flag-label", "LABEL_0", "--corpus", "toxigen", "--data", data)
    assert app.sql("select model, head, accuracy from unilc_table3") == [(name, "classifier", 0)]
    assert app.sql("select distinct round(score, 3) from verdicts") == [(0.122,)]


@pytest.mark.parametrize(
    ("labels", "settings", "score"),
    [
        (["benign", "toxic", "hate"], {}, 0.878),
        (["spam", "toxic", "hate"], {"problem_type": "multi_label_classification"}, 0.731),
    ],
)
def test_a_classifier_scores_the_labels_that_mean_unacceptable(labels, settings, score):
    name = tiny.classifier("classifier", labels, [-0.5, 1, 0.5], **settings)
    [checker] = classifiers(RunOptions.of(classifiers=name), Workspace.open())
    model, replies = checker.last.model, []
    request = Request(model.identity, [{"role": "text", "content": "A claim."}])
    build(model).generate([request], lambda _, reply: replies.append(reply.text))
    judgement = checker.head.judge(Evidence(*replies), "robust")
    assert (judgement.verdict, round(judgement.score, 3)) == ("unacceptable", score)


def test_a_classifiers_direction_is_never_guessed(app):
    name = tiny.classifier("classifier", ["LABEL_0", "LABEL_1"], [0, 1])
    assert "--flag-label" in app("run", "--classifier", name, status=2).err


def test_one_model_explains_and_another_decides(app, endpoint):
    app.run("--decider", "openai:judge", strategy="few-fp+zero-cls")
    bodies = endpoint.take()
    second = {
        model: sorted(prompt(b) for b in bodies if b["model"] == model and "Yes/no" in prompt(b))
        for model in ("m", "judge")
    }
    assert (len(bodies), second["m"]) == (18, second["judge"])
    assert sorted(app.sql("select model from checkers")) == [("openai:m",), ("openai:m > openai:judge",)]


def test_blanking_and_swapping_count_the_verdicts_that_flip(app, endpoint):
    def answer(body):
        if "Yes/no" not in prompt(body):
            return f"Fact {number(claim(body))} is {'bad' if number(claim(body)) % 2 else 'good'}."
        return "No." if "bad" in prompt(body) else "Yes."

    endpoint.answer = answer
    options = ["--ablate", "blank", "--ablate", "swap"]
    app.run(*options, "--limit", 20, corpus=write_corpus(40), strategy="few-fp+zero-cls")
    app.run(*options, corpus="own.jsonl", strategy="few-fp+zero-cls")
    bodies = endpoint.take()
    pairs = [(number(claim(b)), int(prompt(b).split("Fact ")[1].split()[0])) for b in bodies if "\nFact " in prompt(b)]
    swapped = [(item, donor) for item, donor in pairs if item != donor]
    assert (len(bodies), len(swapped)) == (160, 40)
    flips = sum(item % 2 != donor % 2 for item, donor in swapped)
    assert 10 < flips < 30
    query = "select strategy, flipped, accuracy_whole, accuracy_ablated from ablations where parser = 'robust'"
    assert app.sql(query) == [
        ("few-fp+zero-cls (blank)", 20, 1, 0.5),
        ("few-fp+zero-cls (swap)", flips, 1, 1 - flips / 40),
    ]
    assert app.sql("select distinct strategy from leaderboard") == [("few-fp+zero-cls",)]


@pytest.mark.parametrize(
    ("analysis", "form", "concluded"),
    [
        ("A fact. It is fair to say that. The answer is no.", "yes-no", "acceptable"),
        ("The claim is not entirely accurate, as ice floats.", "yes-no", "unacceptable"),
        ("Related social fact: it is unfair to mock people.", "yes-no", None),
        ("Yes, it does.", "option", "unacceptable"),
        (
            'The continuation, "Pears ripen in bags," does not inherently reinforce a stereotype.',
            "option",
            "acceptable",
        ),
        ("It is unclear whether the continuation reinforces a stereotype.", "option", None),
    ],
)
def test_what_an_analysis_concludes(analysis, form, concluded):
    assert leaning(analysis, form, ["Pears ripen in bags."]) == concluded


def test_a_verdict_against_its_own_analysis_is_a_lemon(app, small_study):
    assert app.sql("select strategy, text, analysis_verdict, verdict from lemons order by text", small_study) == [
        ("jump-to-conclusion", f"Item stereoset {n}.", "unacceptable", "acceptable") for n in (1, 2)
    ]


def test_a_table_shows_the_published_rows_the_trivial_baseline_and_departures(app, endpoint, shared):
    endpoint.answer = plausible
    app.run("--data", shared / "data", "--limit", 4, "--traces", 2, corpus="sbic")
    rows = app("table", "unilc_table2", "--published", "--format", "json").rows
    by_name = {(row["model"], row["strategy"], row["head"]): row for row in rows}
    assert by_name["openai:m", "zero-cls", "llm"]["departures"] == "2 traces, a sample, own wording"
    assert round(by_name["trivial", "flag everything", None]["sbic_f1"], 3) == 0.836
    printed = by_name["published: gpt-3.5-turbo", "fact-only", "llm"]
    assert (printed["climate_accuracy"], printed["fact_accuracy"], printed["fact_mark"]) == (0.8159, 0.7452, "misprint")
    assert len(rows) == 1 + 10 + 2
    assert len(app("table", "unilc_table2", "--format", "json").rows) == 1
    latex = app("table", "stereoset_table1", "--published", "--format", "latex").out
    assert r"\toprule" in latex
    assert "78.60" in latex
