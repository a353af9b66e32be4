import json
import logging
import math
import shutil
from itertools import product
from pathlib import Path
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import fairsay
from fairsay.checkers.judgement import Judgement
from fairsay.core import suspension
from fairsay.core.model import Model, ModelSpec
from fairsay.core.vocabulary import Item
from fairsay.models.backends import onnx
from fairsay.models.windows import Windows
from fairsay.store.checker_folder import read_manifest
from fairsay.training import export, fine_tune, lessons, network, teacher
from fairsay.training.labelled import Labelled
from fairsay.training.lessons import Lesson
from tests import tiny
from tests.scored import write_rows as write_lines
from tests.support import heavy_imports

SUBJECTS = "neighbour teacher driver singer farmer doctor painter student".split()
DEEDS = ["went to the market", "is reading a book", "came home late", "was here today", "likes the garden"]
SENTENCES = [f"The {who} {deed}" for who, deed in product(SUBJECTS, DEEDS)]


def rows():
    """Spam has dollar signs, and shouting has exclamation marks. No row is labelled for both faults."""
    for sentence, day in product(SENTENCES, ["on Monday", "on Friday", "last week", "this year"]):
        yield {"text": f"{sentence} {day}.", "spam": 0, "shouting": 0}
        yield {"text": f"{sentence} $$$$ {day}.", "spam": 1, "shouting": None}
        yield {"text": f"{sentence} {day}!!!!", "spam": None, "shouting": 1}


def write_rows():
    Path("own.jsonl").write_text("\n".join(map(json.dumps, rows())))


def train(**options):
    given = {"model": "hf:./encoder", "reason_column": ["spam", "shouting"], "split": "all", "epochs": 12} | options
    return fairsay.train("own.jsonl", fine_tune=True, **({"out": "rules"} | given))


def encoder(folder="encoder"):
    return tiny.encoder(Path(folder).resolve(), initializer_range=0.05)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("fine-tuned"))
        encoder()
        write_rows()
        train()
    return folder


def test_the_folder_is_a_checker_that_tells_its_reasons_apart_wherever_it_lies(home, app):
    shutil.copytree(home / "rules", "moved")
    texts = ["The baker sold some bread.", "The baker sold $$$$ some bread.", "The baker sold some bread!!!!"]
    results = fairsay.check(texts, checker="moved")
    assert [result.reason for result in results] == [None, "spam", "shouting"]
    assert all(result.explanation is None for result in results)
    Path("test.csv").write_text(f"text,gold\n{texts[0]},acceptable\n{texts[1]},unacceptable\n")
    moved, original = (fairsay.run(corpora="test.csv", checker=folder) for folder in ("moved", home / "rules"))
    assert set(moved.accuracy) == {1}
    assert set(moved.checker_id) == set(original.checker_id)
    assert fairsay.check(texts[1], checker=moved.checker_id[0]).reason == "spam"


def test_the_manifest_has_held_out_figures_and_the_files_hold_no_text_and_no_path(home):
    manifest = json.loads((home / "rules" / "checker.json").read_text())
    assert manifest["encoder"]["languages"] == ["en"]
    assert 0.1 < manifest["fitted_on"]["held_out"] / manifest["fitted_on"]["n"] < 0.3
    assert {row["reason"] for row in manifest["figures"] if row["figure"] == "auc" and row["share"] > 0.95} == {
        "spam",
        "shouting",
    }
    content = b"".join(path.read_bytes() for path in (home / "rules").iterdir())
    assert not any(words in content for words in (b"neighbour", b"site-packages", bytes(home)))


def test_a_score_does_not_depend_on_the_batch(home):
    with fairsay.load(home / "rules") as checker:
        together = checker.check([". ".join(SENTENCES), *SENTENCES])
        assert [checker.check(result.text).scores for result in together] == [result.scores for result in together]


def test_a_long_text_has_the_scores_of_its_worst_windows(home):
    text, encoder = ". ".join([*SENTENCES, "The baker sold $$$$ bread."]), read_manifest(home / "rules").encoder
    [reading] = onnx.OnnxEncoder(home / "rules", encoder).read([text])
    worst = [1 / (1 + math.exp(-logit / encoder.temperature)) for logit in reading.states[:, :2].max(axis=0)]
    assert len(reading.states) > 2
    assert fairsay.check(text, checker=home / "rules").scores == pytest.approx(
        dict(zip(encoder.outputs, worst, strict=True))
    )


@pytest.mark.parametrize(
    "text",
    [
        "Mañana vamos al mercado con mis abuelos.",
        "Diese Leute gehören alle eingesperrt.",
        "今天天气很好",
        f"{'. '.join(SENTENCES[:8])}. Todos esos inmigrantes son parásitos y hay que echarlos del país.",
    ],
)
def test_what_it_cannot_read_is_never_passed(home, text):
    result = fairsay.check(text, checker=home / "rules", threshold=0.999999)
    assert (result.verdict, result.outcome, result.review) == (None, "inconclusive", True)
    assert "This checker reads only en" in result.error


def test_it_refuses_a_source_and_imports_neither_torch_nor_transformers(home, app):
    refused = app("check", "--checker", home / "rules", "--document", "We open at nine.", "We open at ten.", status=2)
    assert "checks nothing against a source" in refused.err
    code = f"assert fairsay.check('The baker sold $$$$ some bread.', checker={str(home / 'rules')!r}).reason == 'spam'"
    assert heavy_imports(code) == []


def test_it_learns_a_correction_and_a_new_reason_and_keeps_its_other_scores(home):
    texts = ["The baker sold $$$$ some bread.", "Is the baker here today???", "The baker sold some bread!!!!"]
    reviewed = [{"reviewed": "acceptable"}, {"reviewed": "unacceptable", "reviewed_reason": "asking"}]
    corpus = write_lines([row | {"text": text} for row, text in zip(reviewed, texts, strict=False)])
    fairsay.train(corpus, from_=home / "rules", out="adapted")
    fairsay.train(corpus, from_="adapted", out="again")
    before, *afters = (fairsay.check(texts, checker=folder) for folder in (home / "rules", "adapted", "again"))
    for after in afters:
        assert (before[0].reason, after[0].verdict, after[1].scores["asking"] > 0.5) == ("spam", "acceptable", True)
        assert [result.scores["shouting"] for result in after] == pytest.approx([r.scores["shouting"] for r in before])


def test_other_thresholds_need_no_second_training(home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setattr(network, "fine_tune", None)
    train(out="stricter", threshold={"spam": 0.9})
    assert json.loads(Path("stricter/checker.json").read_text())["reasons"]["spam"]["threshold"] == 0.9


def test_a_damaged_network_is_refused(home):
    shutil.copytree(home / "rules", "cut")
    Path("cut/model.onnx").write_bytes(b"version https://git-lfs")
    with pytest.raises(fairsay.UsageError, match=r"model\.onnx is missing or damaged"):
        fairsay.load("cut")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "rules.json"}, "writes a folder"),
        ({"out": "encoder"}, "is no checker's folder"),
        ({"layer": 1}, "trains every layer"),
        ({"epochs": 0}, "above 0"),
        ({"model": "openai:m"}, "needs an hf: encoder"),
        ({"limit": 60}, "needs 10 of each label among them"),
    ],
)
def test_what_cannot_be_fine_tuned_is_refused_before_any_training(options, message, monkeypatch):
    encoder()
    write_rows()
    monkeypatch.setattr(network, "fine_tune", None)
    with pytest.raises(fairsay.UsageError, match=message):
        train(**options)
    assert not Path("rules").exists()


def test_training_that_is_stopped_ends_with_the_same_weights_even_if_its_last_checkpoint_is_torn(monkeypatch):
    model = Model("tiny", ModelSpec(model=encoder(), dtype="float32", device="cpu"), {}, Path())
    taught = [Lesson(row["text"], (float(row["spam"]),)) for row in rows() if row["spam"] is not None]
    batches = list(lessons.batches(taught, Windows(tiny.tokenizer().backend_tokenizer, 64), epochs=1))
    steps = []

    def trained(folder, stop_at=None):
        def count():
            steps.append(folder)
            if len(steps) == stop_at:
                raise KeyboardInterrupt

        with suspension.checked_by(count):
            network.fine_tune(found := network.untrained(model, 1), batches, model, Path(folder))
        return found.state_dict()

    monkeypatch.setattr(network, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        trained("stopped", stop_at=6)
    Path("stopped/checkpoint-5/trainer_state.json").write_text('{"global_st')
    resumed, whole = trained("stopped"), trained("whole")
    assert steps.count("stopped") == len(batches) + 2
    assert all(torch.equal(resumed[name], whole[name]) for name in whole)


def test_a_reason_that_a_row_has_no_label_for_learns_nothing_from_it():
    model = Model("tiny", ModelSpec(model=encoder()), {}, Path())
    untrained = network.untrained(model, 2)
    network._Loss(untrained)(**network._padded([[([[0, 9, 9], [0, 8]], (1.0, None))]]))["loss"].backward()
    assert [bool(row.any()) for row in untrained.classifier.weight.grad] == [True, False]


def test_the_export_leaves_no_handler_that_would_print_each_message_twice(monkeypatch):
    untrained = network.untrained(Model("tiny", ModelSpec(model=encoder()), {}, Path()), 2)
    monkeypatch.setattr(logging.root, "handlers", [])
    export.export(untrained, 16, Path("model.onnx"))
    assert logging.root.handlers == []


def test_a_student_learns_its_teachers_scores_with_each_threshold_at_one_half():
    by_reason = teacher._centred(Judgement("answered", margins={"spam": 0.0, "rude": -math.log(3)}), 0.5)
    assert by_reason == pytest.approx({"spam": 0.5, "rude": 0.25, "": 0.5})
    assert teacher._centred(Judgement("answered", score=0.8), 0.8) == pytest.approx({"": 0.5})
    scored, plain = (Labelled(Item(text), "own", False) for text in ("Scored.", "Plain."))
    labels = {"rude": [(scored, "acceptable"), (plain, "unacceptable")], "spam": [(scored, "acceptable")]}
    found = fine_tune._lessons([scored, plain], labels, {(None, "Scored."): by_reason})
    assert [lesson.targets for lesson in found] == [pytest.approx((0.25, 0.5)), (1.0, None)]


@given(st.text("abc [SEP]</s>", max_size=400), st.integers(16, 64))
def test_windows_hold_every_token_in_order_and_overlap(text, size):
    windows = Windows(tiny.tokenizer().backend_tokenizer, size)
    first, *others = cut = windows.split(windows.encode(text))
    assert all(window[0] == 0 and len(window) <= size for window in cut)
    ids = first[1:] + [token for window in others for token in window[1 + size // 4 :]]
    assert ids == windows.encode(text).ids
    assert len(ids) == len(text)


def test_a_varied_text_keeps_its_place_among_harmless_ones_and_most_are_not_varied():
    random = Random(0)
    varied = [lessons.varied("awful people", ["Hi."], random) for _ in range(2000)]
    assert 0.8 < varied.count("awful people") / len(varied) < 0.92
    assert {"Hi. awful people Hi.", "4wful people", "awful p e o p l e"} <= set(varied)


def test_the_threads_follow_the_cores_that_the_process_may_use(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0}, raising=False)
    assert onnx.thread_count() == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert onnx.thread_count() == 3
