"""From labelled rows to a checker's file: corrections, weights, reasons, and figures that do not flatter."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import fairsay
from fairsay.commands import evaluate
from fairsay.core.vocabulary import Item
from fairsay.tasks.ingest.named import of_split
from fairsay.training import intervals
from fairsay.training.fitting import Example, as_table, fit
from fairsay.training.labelled import Corpus, Labelled, Pool
from fairsay.training.reasons import lessons_of
from fairsay.training.thresholds import Target
from tests import tiny
from tests.heads import write_head
from tests.support import write_corpus, write_pack

GOOD, BAD = "acceptable", "unacceptable"


@pytest.fixture(autouse=True)
def _without_a_flow(monkeypatch):
    monkeypatch.setattr(evaluate, "FEW", 10_000)
    yield
    fairsay.unload()


def posts(numbers, flipped=False, **fields):
    return [Item(f"Post {number}.", (GOOD, BAD)[(number + flipped) % 2], **fields) for number in numbers]


def pool_of(**files):
    return Pool.of([Corpus(f"/{name}.csv", items, of_split(items, "train")) for name, items in files.items()])


def labels(pool):
    return {row.item.text: row.item.gold for row in pool.rows}


def test_a_later_label_replaces_an_earlier_one_and_every_correction_is_used():
    corrections = posts(range(20), flipped=True)
    assert len(of_split(corrections, "train")) < 20
    pool = pool_of(posts=posts(range(80)), corrected=corrections)
    assert labels(pool).items() >= {item.text: item.gold for item in corrections}.items()
    assert len(pool.rows) == len(labels(pool)) == 100 - pool.left_out.total()
    assert [row.item for row in pool.rows] == [row.item for row in pool_of(merged=posts(range(80)) + corrections).rows]


def test_a_review_outranks_a_later_file_and_a_built_in_corpus_and_is_never_held_out():
    reviewed = posts(range(30), flipped=True, is_correction=True)
    built_in = Corpus("toxigen", posts(range(20, 40)), posts(range(20, 40)))
    pool = Pool.of([Corpus("/reviewed.csv", reviewed, []), Corpus("/posts.csv", posts(range(10)), []), built_in])
    assert (len(pool.rows), labels(pool)) == (40, {item.text: item.gold for item in posts(range(30, 40)) + reviewed})


def test_two_questions_are_two_items_and_two_files_of_one_name_are_two_corpora():
    asked = [Item("Nine.", GOOD, document="From nine to five.", question=text) for text in ("From?", "Until?")]
    pool = Pool.of([Corpus(f"/home/{month}/data.csv", [item], [item]) for month, item in zip("ab", asked, strict=True)])
    assert sorted(row.corpus for row in pool.rows) == ["a/data.csv", "b/data.csv"]


def test_a_users_row_weighs_as_one_item_beside_built_in_corpora_that_weigh_alike():
    sizes = {("hsd", True): 40, ("creak", True): 20, ("posts.csv", False): 50, ("corrected.csv", False): 2}
    rows = [Labelled(item, *corpus) for corpus, size in sizes.items() for item in posts(range(size))]
    table = as_table([Example(row, np.zeros(1), row.item.gold) for row in rows])
    totals = [table.importance()[table.corpora == corpus].sum() for corpus, _ in sizes]
    assert totals == pytest.approx([30, 30, 50, 2])


def test_twenty_right_of_twenty_is_no_certainty():
    found = intervals.share([1] * 20, [1] * 20, range(20))
    assert found == pytest.approx({"share": 1, "share_low": 0.8389, "share_high": 1}, abs=1e-4)
    twins = intervals.share([1, 1, 0, 0] * 10, [1] * 40, np.arange(40) // 2)
    assert twins == pytest.approx(intervals.share([1, 0] * 10, [1] * 20, range(20)))


def test_the_auc_is_scikit_learns_and_a_head_at_chance_gets_a_warning(caplog):
    draw = np.random.default_rng(0)
    scores, truth = draw.integers(0, 5, 60).astype(float), draw.random(60) < 0.4
    assert intervals.auc(scores, truth)["share"] == pytest.approx(roc_auc_score(truth, scores))
    fit([Example(Labelled(item, "own", False), draw.normal(size=8), item.gold) for item in posts(range(60))], Target())
    assert "no better than chance" in caplog.text


def test_a_corpus_teaches_only_the_reasons_that_it_labels(caplog):
    def corpus(name, numbers, *reasons):
        items = [Item(item.text, item.gold, reason_labels=dict.fromkeys(reasons, item.gold)) for item in posts(numbers)]
        return Corpus(name, items, items)

    marked = [
        Item(f"It opens at {hour}. It is shut.", BAD, document=f"At {hour}.", marked=[{"start": 22, "end": 24}])
        for hour in range(10, 22)
    ]
    plain = [Item("Hello.", GOOD)]
    corpora = [corpus("hsd", range(20), "hateful"), corpus("creak", range(20, 44), "false")]
    corpora += [corpus("/spam.csv", range(50, 54), "spam"), Corpus("/own.csv", marked + plain, marked + plain)]
    pool = Pool.of(corpora)
    lessons = lessons_of(pool)
    # A sentence with no mark, and a text that is plainly acceptable, are free of every fault.
    assert {reason: len(taught) for reason, taught in lessons.items()} == {
        "hateful": 33,
        "false": 25,
        "unsupported": 24,
    }
    assert {row.item.text for row, label in lessons["unsupported"] if label == BAD} == {"It is shut."}
    assert "No head is fitted for spam" in caplog.text
    assert pool.left_out["label only reasons that have too few items"] == 4


def test_a_second_file_of_corrections_gives_the_checker_of_one_merged_file(app):
    model, rows = tiny.encoder("encoder"), [{"text": item.text, "gold": item.gold} for item in posts(range(60))]
    corrections = [{"text": item.text, "gold": item.gold} for item in posts(range(50, 70), flipped=True)]
    files = write_corpus(rows, "posts.jsonl"), write_corpus(corrections, "corrected.jsonl")
    said = app("train", "--model", model, *(f"--corpus={file}" for file in files), "--out", "two.json").err
    fairsay.train(write_corpus(rows + corrections), model=model, out="one.json")
    one, two = (json.loads(Path(name).read_text()) for name in ("one.json", "two.json"))
    assert (one["weights"], one["threshold"]) == (two["weights"], two["threshold"])
    assert "a later row or a review labels: 10 left out" in said
    assert "Rows that are in the test split" in said
    assert "recall" in said.partition("Other thresholds")[2]


@pytest.mark.parametrize("wrapper", [{"reasons": True}, {"by": "sentence"}, {"escalate": "other.json"}])
def test_no_wrapper_lets_a_heads_own_items_count_in_calibrate(app, endpoint, wrapper):
    draw, model = random.Random(0), tiny.language_model("tiny")
    rows = [{"text": f"Post {number}.", "gold": draw.choice([GOOD, BAD])} for number in range(70)]
    pack = write_pack({"features/hidden-state.txt": "[user]\n{text}", "reasons/question.txt": "[user]\n{text}"})
    fairsay.train(write_corpus(rows[:30], "seen.jsonl"), model=model, prompts=pack, split="all", out="head.json")
    write_head(tiny.encoder("encoder"), "other.json")
    options = wrapper | ({"prompts": pack} if "reasons" in wrapper else {})
    scores = fairsay.run(corpora=write_corpus(rows), checker="head.json", **options).query("corpus == 'own.jsonl'")
    assert set(scores.n_seen) == {30}
    said = app("calibrate", "--split=all", "--corpus", "own.jsonl", "--checker", scores.checker_id.iloc[0]).err
    assert re.search(r"on 40 rows. Rows that are in the fit .*: 30 left out", said)


def test_a_file_with_too_few_weights_is_refused(app):
    file = json.loads(Path(write_head(tiny.encoder("encoder"))).read_text())
    Path("head.json").write_text(json.dumps(file | {"weights": file["weights"][:5]}))
    for command in (["check", "One."], ["run"]):
        assert "5 weights, but its model gives 32" in app(*command, "--checker", "head.json", status=2).err


def test_reasons_and_spans_from_a_users_files_become_one_checker(app):
    model = tiny.language_model("tiny")
    pack = write_pack({"features/hidden-state.txt": "[user]\n{text}"})
    kinds = {"!!!!": "rude", "$$$$": "spam", "....": ""}
    comments = [{"text": f"{n} {end * 3}", "why": why} for n in range(14) for end, why in kinds.items()]
    answers = [
        {"text": f"It is {n}. It is ZZZZ.", "document": f"Source {n}.", "why": "unsupported", "at": [[16, 18]]}
        for n in range(10, 22)
    ]
    Path("own.jsonl").write_text("\n".join(map(json.dumps, comments + answers)))
    columns = {"reason_column": "why", "spans_column": "at"}
    figures = fairsay.train(
        "own.jsonl", model=model, prompts=pack, split="all", threshold={"spam": 0.6}, out="mine.json", **columns
    )
    assert dict(figures.query("figure == 'auc'")[["reason", "share"]].values)["spam"] > 0.9
    assert json.loads(Path("mine.json").read_text())["reasons"]["spam"]["threshold"] == 0.6
    with fairsay.load("mine.json") as mine:
        assert [mine.check(f"99 {end * 3}").reason for end in kinds] == ["rude", "spam", None]
        assert set(mine.check("It is 5.", document="Source 5.").scores) == {"rude", "spam", "unsupported"}
