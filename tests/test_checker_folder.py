"""A classifier with several reasons, and a checker that is a folder."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers

import fairsay
from tests import tiny
from tests.support import write_corpus

JIGSAW = ["toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate"]
MANIFEST = {
    "type": "classifier",
    "format": 1,
    "name": "ours",
    "model": "model",
    "reasons": {"spam": {"threshold": 0.9}, "rude": {"threshold": 0.3, "review_between": [0.2, 0.6]}},
}


def write_folder(folder="ours", **changes):
    tiny.classifier(f"{folder}/model", ["spam", "rude", "long"], [1, 0, 5], problem_type="multi_label_classification")
    Path(folder, "checker.json").write_text(json.dumps(MANIFEST | changes))
    return folder


def test_a_classifier_keeps_its_harms_apart_and_takes_a_threshold_for_each(app):
    logits = [1, -3, -3, -3, 2, -3, 5]
    name = tiny.classifier("tiny", [*JIGSAW, "female"], logits, problem_type="multi_label_classification")
    run = ["run", "--classifier", name, "--corpus", write_corpus(2), "--format=json"]
    for options, reason, scored in [
        ([], "insult", JIGSAW),
        (["--threshold", "insult=0.95"], "toxic", JIGSAW),
        (["--only", "threat"], None, ["threat"]),
    ]:
        [checker_id] = {row["checker_id"] for row in app(*run, *options).rows}
        found = app.sql(f"select distinct reason, map_keys(scores) from verdicts where checker_id = '{checker_id}'")
        assert found == [(reason, scored)]
        assert fairsay.check("One.", checker=checker_id).reason == reason


def test_a_folder_is_a_checker_with_the_same_id_wherever_it_lies(app):
    result = fairsay.check("One.", checker=write_folder())
    assert (result.reason, result.review, list(result.scores)) == ("rude", True, ["spam", "rude"])
    shutil.copytree("ours", "elsewhere/copy")
    runs = [["--checker", "ours"], ["--checker", "elsewhere/copy", "--workspace", "other"]]
    rows = [app("run", *options, "--corpus", write_corpus(2), "--format=json").rows[0] for options in runs]
    assert (rows[0]["checker_id"], rows[0]["strategy"]) == (rows[1]["checker_id"], "ours")
    assert app("table", "scores", "--checker", "elsewhere/copy", "--format=json").rows
    Path("elsewhere/copy/model/extra.json").write_text("{}")
    assert app("run", *runs[1], "--corpus", "own.jsonl", "--format=json").rows[0]["checker_id"] != rows[0]["checker_id"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2}, "format"),
        ({"type": "plugin"}, "type"),
        ({"model": "../outside"}, "outside its folder"),
        ({"trust_remote_code": True}, "trust_remote_code"),
        ({"reasons": {"sarcasm": {"threshold": 0.5}}}, "Unknown label 'sarcasm'"),
        ({"reasons": {"spam": {"threshold": 50}}}, "threshold"),
    ],
)
def test_a_manifest_that_is_not_understood_is_refused(changes, message):
    with pytest.raises(fairsay.UsageError, match=message):
        fairsay.load(write_folder(**changes))


@pytest.mark.parametrize(
    ("given", "message"), [("ours/model", "folder with a checker.json"), ("ours/checker.json", "Name its folder")]
)
def test_a_part_of_the_folder_is_no_checker(given, message):
    write_folder()
    with pytest.raises(fairsay.UsageError, match=message):
        fairsay.load(given)


def test_calibrate_keeps_the_reasons_of_a_folder(app):
    torch.manual_seed(0)
    folder = write_folder()
    network = transformers.AutoModelForSequenceClassification.from_pretrained("ours/model")
    network.classifier.weight.data[1].normal_()
    network.classifier.bias.data[0] = -9
    network.save_pretrained("ours/model")
    results = fairsay.check([f"{'a b ' * number}?" for number in range(40)], checker=folder)
    ranked = [result.text for result in sorted(results, key=lambda result: result.scores["rude"])]
    rows = [{"text": text, "gold": "acceptable"} for text in ranked[:20]]
    rows += [{"text": text, "gold": "unacceptable", "reason": "rude"} for text in ranked[20:]]
    options = {"split": "all", "reason_column": "reason", "false_positive_rate": 0}
    fairsay.calibrate(write_corpus(rows), checker=folder, out="mine.json", **options)
    after = fairsay.check(ranked, checker="mine.json")
    assert [result.reason for result in after[:20]] == [None] * 20
    assert (after[-1].verdict, list(after[-1].scores)) == ("unacceptable", ["spam", "rude"])
