"""Answers against their sources: the scores on span labels, the strategies and baselines, and their study."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from fairsay.checkers.asking import answered
from fairsay.checkers.heads.replies import SupportHead
from fairsay.checkers.judge import judge
from fairsay.checkers.judgement import Evidence
from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import Item
from fairsay.data import BUILT_IN_FILES
from fairsay.models import backends
from fairsay.models.backends.baseline import new_words
from fairsay.models.backends.predictions import read_predictions
from fairsay.plan.options import RunOptions
from fairsay.plan.predictions import prediction_checkers
from fairsay.plan.study import make_plan
from fairsay.store.workspace import Workspace
from fairsay.tasks.report.tables import fetch
from fairsay.tasks.score import views
from tests import tiny
from tests.endpoint import prompt
from tests.heads import write_reason_heads
from tests.results import write_results
from tests.support import write_corpus
from tests.test_ingest import ragtruth_files, write_files

TEXT = "Aaaa. Bbbb. Cccc."  # Its sentences are 0 to 5, 6 to 11 and 12 to 17.
SENTENCES = [(0, 5), (6, 11), (12, 17)]
LEVELS = ["answers", "sentences", "characters"]
LABELS = ["entailment", "neutral", "contradiction"]


def marks(*places):
    return [{"start": start, "end": end} for start, end in places]


def span_scores(answers, verdicts, *, clusters=None, tasks=None, of_sentences=None):
    """Score a checker's verdicts on copies of TEXT. An answer is its labelled spans. Returns rows by task and level."""
    workspace = Workspace.open(f"workspace-{len(list(Path().iterdir()))}")
    golds = [
        (bool(places), {"text": TEXT, "marked": marks(*places), "slices": {"task": tasks[n]} if tasks else {}})
        for n, places in enumerate(answers)
    ]
    write_results(workspace, golds, {"a": verdicts}, clusters=clusters)
    sentences = [
        (None, {"span_of": {"item_id": f"{n:06}"} | place}) for n in range(len(answers)) for place in marks(*SENTENCES)
    ]
    write_results(workspace, sentences, {"a": of_sentences} if of_sentences else {}, corpus="own:sentences")
    with views.reading(workspace) as connection:
        return {(row["task"], row["level"]): row for row in fetch(connection, "from span_scores").records()}


def counts(rows):
    return [tuple(rows["all", level][name] for name in ("tp", "fp", "fn", "tn")) for level in LEVELS]


@pytest.mark.parametrize(
    ("labelled", "verdict", "expected"),
    [
        ([(7, 9)], (True, {"marks": marks((6, 11))}), [(1, 0, 0, 0), (1, 0, 0, 2), (2, 3, 0, 12)]),
        ([(7, 9)], True, [(1, 0, 0, 0), (1, 2, 0, 0), (2, 15, 0, 0)]),
        ([(7, 9)], (True, {"marks": []}), [(1, 0, 0, 0), (1, 2, 0, 0), (2, 15, 0, 0)]),
        ([(7, 9)], False, [(0, 0, 1, 0), (0, 0, 1, 2), (0, 0, 2, 15)]),
        ([(7, 9)], None, [(0, 0, 1, 0), (0, 2, 1, 0), (0, 15, 2, 0)]),
        ([], None, [(0, 1, 0, 0), (0, 3, 0, 0), (0, 17, 0, 0)]),
        ([(0, 6)], (True, {"marks": marks((5, 6))}), [(1, 0, 0, 0), (0, 0, 1, 2), (1, 0, 5, 11)]),
        ([(0, 8), (2, 9)], (True, {"marks": marks((4, 13), (7, 8))}), [(1, 0, 0, 0), (2, 1, 0, 0), (5, 4, 4, 4)]),
    ],
)
def test_one_answer_at_each_level(labelled, verdict, expected):
    assert counts(span_scores([labelled], [verdict])) == expected


def test_only_the_sentence_that_has_no_verdict_counts_as_wrong():
    verdicts = [(None, {"marks": []}), (True, {"marks": marks((0, 5))})]
    rows = span_scores([[], [(0, 5)]], verdicts, of_sentences=[False, None, False, True, False, None])
    assert counts(rows) == [(1, 1, 0, 0), (1, 2, 0, 3), (5, 10, 0, 19)]
    assert rows["all", "sentences"]["coverage"] == pytest.approx(4 / 6)


def test_answers_that_a_checker_was_fitted_on_are_left_out():
    fitted = (True, {"fitted_on_item": True})
    rows = span_scores([[(0, 5)], [(0, 5)]], [fitted, False], tasks=["qa", "summary"])
    assert counts(rows) == [(0, 0, 1, 0), (0, 0, 1, 2), (0, 0, 5, 12)]
    assert [rows["qa", "answers"][name] for name in ("n", "n_seen", "f1", "tp", "f1_low")] == [0, 1, None, None, None]


def test_the_figures_are_those_of_scikit_learn_for_each_task_and_pooled():
    draw = random.Random(0)

    def stretches():
        return [tuple(sorted(draw.sample(range(len(TEXT) + 1), 2))) for _ in range(draw.choice([0, 0, 1, 2]))]

    labelled, flagged = ([stretches() for _ in range(60)] for _ in range(2))
    tasks = [draw.choice(["qa", "summary"]) for _ in labelled]
    rows = span_scores(labelled, [(bool(places), {"marks": marks(*places)}) for places in flagged], tasks=tasks)
    pieces = {"answers": [(0, 17)], "sentences": SENTENCES, "characters": [(n, n + 1) for n in range(17)]}
    assert len(rows) == 9
    for (task, level), row in rows.items():
        truth, said = (
            [
                any(start < last and first < end for start, end in places)
                for places, of_task in zip(side, tasks, strict=True)
                for first, last in pieces[level]
                if task in ("all", of_task)
            ]
            for side in (labelled, flagged)
        )
        for name in ("precision", "recall", "f1", "balanced_accuracy"):
            assert row[name] == pytest.approx(getattr(metrics, f"{name}_score")(truth, said))
            assert row[f"{name}_low"] < row[name] < row[f"{name}_high"]


@pytest.mark.parametrize("sources", [5, 40])
def test_the_intervals_hold_the_truth_when_a_sources_answers_are_alike(sources):
    """Each of 200 tasks is one experiment. A source is easy or hard, and the checker is right on 70% overall."""
    draw, answers, verdicts, clusters, tasks = np.random.default_rng(0), [], [], [], []
    for source in range(200 * sources):
        skill = draw.beta(1.4, 0.6)
        for is_faulty in [True, False] * 2:
            answers.append([(0, 5)] * is_faulty)
            verdicts.append(is_faulty == bool(draw.random() < skill))
            clusters.append(source)
            tasks.append(str(source // sources))
    rows = span_scores(answers, verdicts, clusters=clusters, tasks=tasks)
    for name in ("recall", "f1", "balanced_accuracy"):
        held = [
            rows[str(n), "answers"][f"{name}_low"] < 0.7 < rows[str(n), "answers"][f"{name}_high"] for n in range(200)
        ]
        assert 0.92 <= np.mean(held) < 1, name


def judged(checker, *items):
    loaded = backends.build(checker.last.model)

    def ask(step, requests):
        replies = {}
        loaded.generate(requests, lambda request, reply: replies.update({request.key: reply}))
        asked.extend(replies.values())
        return replies

    asked = []
    return [each.by_parser["robust"] for each in answered(judge(checker, items), ask)], asked


def write_rows(*rows, name="rival.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def predicted(rows, *texts, **options):
    options = RunOptions.of(**{"predictions": write_rows(*rows), "corpora": "ragtruth"} | options)
    [checker] = prediction_checkers(options, ["claim"])
    return [(each.verdict or each.outcome, each.marks) for each in judged(checker, *map(Item, texts))[0]]


def test_spans_imply_the_verdict_and_a_blank_is_none(caplog):
    rows = [{"text": "One.", "spans": [[0, 3]]}, {"text": "Two.", "spans": []}, {"text": "Six.", "spans": None}]
    found = predicted(rows, "One.", "Two.", "Six.")
    assert found == [("unacceptable", marks((0, 3))), ("acceptable", []), ("inconclusive", None)]
    assert "1 row of rival.jsonl with no verdict" in caplog.text


@pytest.mark.parametrize(
    ("given", "place", "text", "word"),
    [
        ("  Tea is\r\nhot.", (10, 13), "Tea is\nhot.", "hot"),
        ("Cafe\u0301 is hot.", (6, 8), "Caf\u00e9   is hot.", "is"),
    ],
)
def test_spans_move_to_the_items_own_spacing(given, place, text, word):
    [(_, [mark])] = predicted([{"text": given, "spans": [place]}], text)
    assert text[mark["start"] : mark["end"]] == word


def test_rows_that_disagree_on_their_spans_give_no_verdict():
    assert predicted([{"text": "One.", "spans": [[0, n]]} for n in (2, 3)], "One.") == [("inconclusive", None)]


def test_a_span_past_the_end_of_its_text_is_no_verdict():
    with pytest.raises(UsageError, match=r"rival\.jsonl, row 1: a span ends at 9"):
        predicted([{"text": "One.", "spans": [[0, 9]]}], "One.")
    assert predicted([{"item_id": "One.", "spans": [[0, 9]]}], "One.") == [("unparsed", None)]


def test_the_column_of_spans_is_the_named_one_and_never_silently_the_corpus_own(caplog):
    rows = [{"text": "One.", "found": [[0, 1]], "spans": [[0, 2]]}]
    assert predicted(rows, "One.", spans_column="found") == [("unacceptable", marks((0, 1)))]
    with pytest.raises(UsageError, match="has no column 'lost'"):
        predicted(rows, "One.", spans_column="lost")
    own = {"corpora": write_corpus(2), "spans_column": "found"}
    assert (predicted(rows, "One.", **own), caplog.text) == ([("unacceptable", marks((0, 2)))], "")
    assert predicted([{"text": "One.", "found": []}], "One.", **own) == [("acceptable", [])]
    assert "is read as the labels of the corpus, and as the system's spans" in caplog.text


def test_a_column_of_spans_beside_verdicts_is_not_read_without_span_labels():
    rows = [{"text": "One.", "verdict": "toxic", "spans": "any words"}]
    assert predicted(rows, "One.", corpora="sample") == [("unacceptable", None)]
    assert read_predictions("rival.jsonl").spans == ""


@pytest.mark.parametrize(("text", "share"), [("OWLS hunt.", 0), ("Owls hunt 3 mice, mice!", 0.6), ("…", 0)])
def test_the_share_of_new_words(text, share):
    assert new_words("Owls hunt at night.", text) == share


@pytest.mark.parametrize(
    ("entailment", "neutral", "verdict"),
    [(0.4, 0.35, "acceptable"), (0.3, 0.69, "unacceptable"), (0.1, 0, "unacceptable")],
)
def test_anything_but_entailment_is_unsupported(entailment, neutral, verdict):
    reply = json.dumps({"entailment": entailment, "neutral": neutral, "contradiction": 1 - entailment - neutral})
    assert SupportHead().judge(Evidence(reply), "robust")[1:3] == (verdict, pytest.approx(1 - entailment))


def test_a_source_too_long_for_the_nli_model_is_narrowed_and_says_so():
    nli = tiny.classifier("nli", LABELS, [2, 0, 0], max_position_embeddings=80)
    [checker] = make_plan(RunOptions.of(strategies="doc-entailment", nli_model=nli)).checkers
    long = "\n\n".join(["Owls are birds.", *(f"Filler that is numbered {n}." for n in range(30)), "Owls hunt voles."])
    items = [Item("Owls hunt.", document=source, question="?") for source in ("Owls hunt.", long, "owls " * 30)]
    judgements, replies = judged(checker, *items)
    assert [(each.outcome, each.source_narrowed) for each in judgements] == [
        ("answered", False),
        ("answered", True),
        ("too_long", None),
    ]
    [narrowed] = [reply.sent["texts"][0] for reply in replies if "narrowed" in reply.text]
    assert narrowed == "Owls are birds.\n\nFiller that is numbered 0.\n\nOwls hunt voles."


@pytest.fixture
def study(monkeypatch, endpoint):
    """The options that give the study tiny models."""
    monkeypatch.setitem(BUILT_IN_FILES, "guard", Path(write_reason_heads(tiny.language_model("lm"), "guard.json")))
    return {"study": "grounded", "models": "openai:m", "nli_model": tiny.classifier("nli", LABELS, [2, 0, 0])}


def planned(**options):
    return {checker.strategy.partition(" ")[0]: checker for checker in make_plan(RunOptions.of(**options)).checkers}


def test_each_row_of_the_study_runs_alone_as_the_same_checker(study):
    whole = planned(**study)
    assert len(whole) == 8
    assert ({checker.unit for checker in whole.values()}, whole["guard"].scored_reasons) == (
        {"sentence"},
        ["unsupported"],
    )
    for name, checker in whole.items():
        row = study | {"strategies": name, "nli_model": study["nli_model"] if name == "doc-entailment" else None}
        row = {"study": "grounded", "checkers": name} if name == "guard" else row
        assert [alone.id for alone in planned(**row).values()] == [checker.id]
    [rival] = planned(study="grounded", predictions=write_rows({"text": "One.", "spans": []})).values()
    assert (rival.strategy, rival.unit) == ("predictions", None)


def test_the_new_strategies_run_only_where_they_are_named(endpoint):
    assert list(planned(models="openai:m", corpora="ragtruth")) == [
        "doc-zero-cls",
        "doc-fact-only",
        "doc-few-fp+zero-cls",
    ]


def test_the_study_prints_its_table_beside_the_published_figures(app, endpoint, study):
    def answer(body):
        return "No." if "Pigs" in prompt(body).rpartition("Sentence:")[2] else "Yes."

    endpoint.answer = answer
    data = ["--data", write_files(ragtruth_files())]
    said = app("run", "--study=grounded", "--model=openai:m", "--nli-model", study["nli_model"], *data).err
    assert all(
        words in said for words in ["published: LettuceDetect large", "not run here", "false_alarm_rate", "66.7 ["]
    )
    query = "select strategy, sentence_balanced_accuracy, answer_f1 from grounded where task = 'all' and n = 6"
    rows = {strategy.removesuffix(" by sentence"): figures for strategy, *figures in app.sql(query)}
    assert len(rows) == 8
    assert [rows[name] for name in ("doc-supported", "new-words", "flag-everything", "doc-entailment")] == [
        [1, 1],
        [1, 1],
        [0.5, pytest.approx(2 / 3)],
        [0.5, 0],
    ]
    without_source = "select distinct verdict from verdicts where strategy like 'doc-supported%' and source is null"
    assert app.sql(without_source) == [("unacceptable",)]  # No passage has a word of that sentence.


def test_spans_of_a_system_that_does_not_split_are_scored_and_survive_an_export(app):
    answers = [{"text": TEXT.replace("A", letter), "gold": None, "wrong": [[7, 9]]} for letter in "XY"]
    rival = write_rows(*({"text": row["text"], "spans": [[8, n]]} for row, n in zip(answers, (9, 13), strict=True)))
    app("run", "--corpus", write_corpus(answers), "--spans-column", "wrong", "--predictions", rival)
    rows = app("table", "span_scores", "--run", "last", "--format", "json").rows
    assert [(row["level"], row["tp"], row["fp"], row["fn"]) for row in rows] == [
        ("answers", 2, 0, 0),
        ("sentences", 2, 1, 0),
        ("characters", 2, 4, 2),
    ]
    assert rows[1]["balanced_accuracy"] == 7 / 8
    app("export", "--out", "rival.zip")
    app("import", "rival.zip", "--workspace", "received")
    assert app.sql("from span_scores", "received") == app.sql("from span_scores")
