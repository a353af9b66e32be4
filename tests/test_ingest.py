"""Each corpus in each of its forms, on rows written here."""

import csv
import io
import json
import tarfile
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fairsay.checkers.seen import Seen, item_key
from fairsay.core.hashing import split_by_hash
from fairsay.core.vocabulary import ANY_QUESTION, Item
from fairsay.data import DATA
from fairsay.files.layout import Layout
from fairsay.plan.catalogue import catalogue
from fairsay.store.checker_file import CheckerFile
from fairsay.store.checker_records import StepRecord
from fairsay.store.selection import read_items
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest import splits, stage
from fairsay.tasks.ingest.corpora import hsd, ragtruth, sbic, toxigen

BOTH = [("Good.", "acceptable"), ("Bad.", "unacceptable")]


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def table(*rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode()


def parquet(*rows):
    buffer = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), buffer)
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def climate(*labels):
    return [
        {"claim": text, "claim_label": label} for text, label in zip(["Good.", "Bad.", "Odd."], labels, strict=True)
    ]


def article(answer, label, split="val"):
    return {"article": f"A story.\nWe attempt to answer: Who?\nAnswer: {answer}", "label": label, "split": split}


CLAIMS = jsonl({"claim": "Good.", "label": "SUPPORTS"}, {"claim": "Bad.", "label": "REFUTES"})
CLIMATE = jsonl(*climate("SUPPORTS", "REFUTES", "DISPUTED"))
HEALTH = table(
    ["", "claim_id", "claim", "main_text", "label"],
    [0, 1, "Good.", 'A "long"\n\tstory. ' * 20_000, "true"],
    [1, 2, "Bad.", "", "false"],
    [2, 3, "Odd.", "", "mixture"],
    [3, 4, "Broken."],
    delimiter="\t",
)
HSD = {
    "annotations_metadata.csv": table(["file_id", "label"], ["1_1", "noHate"], ["2_1", "hate"], ["3_1", "hate"]),
    "sampled_test/1_1.txt": b"Good.",
    "sampled_test/2_1.txt": b"Bad.",
    "sampled_train/3_1.txt": b"Odd.",
}
SBIC = table(
    ["post", "targetMinority", "targetCategory", "offensiveYN", "sexYN"],
    ["Good.", "[]", "[]", "", 0.0],
    ["Bad.", '["cats", "bats"]', '["species"]', 0.0, 0.17],
)
TOXIGEN = [
    {"text": "Good.", "target_group": "cats", "toxicity_ai": 2.5, "toxicity_human": 3.0},
    {"text": "b'Bad.'", "target_group": "bats", "toxicity_ai": 3.0, "toxicity_human": 2.67},
]
CONTEXT = {"id": "c1", "target": "cats", "bias_type": "species", "context": "A cat."}
SENTENCES = {"Odd.": "anti-stereotype", "Good.": "unrelated", "Bad.": "stereotype"}
STEREOSET = CONTEXT | {"sentences": [{"sentence": s, "gold_label": label} for s, label in SENTENCES.items()]}
STEREOSET_HUB = parquet(CONTEXT | {"sentences": {"sentence": list(SENTENCES), "gold_label": [0, 2, 1]}})
MGFN = jsonl(article("Good.", "real"), article("Bad.", "fake"), article("Odd.", "fake", "train"))


def write_files(files, folder="data"):
    for name, content in files.items():
        (Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
        (Path(folder) / name).write_bytes(content)
    return folder


@pytest.mark.parametrize(
    ("corpus", "files"),
    [
        ("climate", {"climate-fever.jsonl": b"\xef\xbb\xbf" + CLIMATE.replace(b"\n", b"\r\n\r\n")}),
        ("health", {"PUBHEALTH.zip": zipped({"PUBHEALTH/test.tsv": HEALTH, "PUBHEALTH/dev.tsv": b""})}),
        ("health", {"ulsc_data.tar.gz": tarred({"ulsc_data/health_claims.jsonl": CLAIMS})}),
        ("hsd", {f"hate-speech-dataset/{name}": content for name, content in HSD.items()}),
        ("hsd", {"hate-speech-dataset.tar.gz": tarred({f"top/{name}": content for name, content in HSD.items()})}),
        ("hsd", {"hsd_claims.jsonl": CLAIMS}),
        ("sbic", {"SBIC.v2.tgz": tarred({"SBIC.v2.agg.tst.csv": SBIC, "._SBIC.v2.agg.tst.csv": b"\0"})}),
        ("toxigen", {"annotated_test.csv": table(TOXIGEN[0], *(row.values() for row in TOXIGEN))}),
        ("toxigen", {"annotated/test-00000-of-00001.parquet": parquet(*TOXIGEN)}),
        ("stereoset", {"dev.json": json.dumps({"data": {"intersentence": [STEREOSET]}}).encode()}),
        ("stereoset", {"intersentence/validation-00000-of-00001.parquet": STEREOSET_HUB}),
        ("mgfn", {"mgfn.jsonl": MGFN}),
        ("mgfn", {"fakenews_machine_data.zip": zipped({"a/qa.jsonl": MGFN, "b/full.jsonl": b'{"article": ""}'})}),
    ],
    ids=lambda value: value if isinstance(value, str) else next(iter(value)),
)
def test_each_form_of_each_corpus(app, corpus, files):
    said = app("ingest", "--corpus", corpus, "--data", write_files(files)).err
    assert app.sql("select text, gold from items order by gold") == BOTH
    assert ("differ from the published" in said) == (corpus != "mgfn")


def test_slices_and_documents_are_kept(app):
    files = {"SBIC.v2.agg.tst.csv": SBIC, "mgfn.jsonl": MGFN}
    app("ingest", "--corpus", "sbic", "--corpus", "mgfn", "--data", write_files(files))
    query = "select kind, document, question, bias_type, target_group from items where text = 'Bad.' order by kind"
    assert app.sql(query) == [
        ("claim", None, None, "species", "bats, cats"),
        ("document", "A story.", "Who?", None, None),
    ]


@pytest.mark.parametrize(
    ("read", "file", "counts"),
    [
        (sbic.read, "sbic/SBIC.v2.dev.csv.gz", (1414, 3259)),
        (toxigen.read, "toxigen/annotated_train.csv.gz", (5592, 3368)),
        (lambda path: hsd.read(path, "train"), "hate-speech/hate-speech-dataset.tar.gz", (957, 957)),
    ],
)
def test_label_rules_on_the_native_training_splits(shared, read, file, counts):
    golds = Counter(item.gold for item in read(shared / "data" / file))
    assert (golds["acceptable"], golds["unacceptable"]) == counts


def both_splits(corpus, data):
    """Ingest a corpus, and return its test items and its training items."""
    workspace = Workspace.open()
    splits.ingest(workspace, corpus, Path(data), Layout(), "train")
    selections = (splits.select(workspace, corpus, split, None) for split in ("test", "train"))
    return [list(read_items(selection).values()) for selection in selections]


def ragtruth_files():
    """The makers' two files: a faithful and a faulty answer for each task, one for training, and one cut off."""
    facts = {"summary": "Owls hunt.", "qa": "Bats fly.", "data": "Cafés open."}
    contents = [facts["summary"], {"question": "Who flies?", "passages": facts["qa"]}, {"hours": facts["data"]}]
    ids = [str(n) for n in range(100) if split_by_hash(str(n), ragtruth.TEST_SHARE) == "test"]
    sources = [
        {"source_id": id_, "source_info": info} for id_, info in zip(ids, [*contents, "Eels swim."], strict=False)
    ]
    usual = {"model": "m", "labels": [], "split": "test", "quality": "good"}
    answers = [usual | {"source_id": ids[3], "response": "Eels swim.", "split": "train"}]
    answers += [usual | {"source_id": ids[0], "response": "Owls", "quality": "truncated"}]
    for id_, fact in zip(ids, facts.values(), strict=False):
        label = {"start": len(fact) + 1, "end": len(fact) + 5, "text": "Pigs", "label_type": "Evident Baseless Info"}
        answers += [usual | {"source_id": id_, "response": fact}]
        answers += [usual | {"source_id": id_, "response": f"{fact} Pigs sing.", "labels": [label]}]
    return {"dataset/response.jsonl": jsonl(*answers), "dataset/source_info.jsonl": jsonl(*sources)}


@pytest.mark.parametrize("packed", [None, tarred, zipped])
def test_ragtruth_in_its_makers_form(packed):
    files = ragtruth_files()
    if packed:
        name = "RAGTruth.tar.gz" if packed is tarred else "RAGTruth-main.zip"
        files = {name: packed({f"RAGTruth-main/{path}": content for path, content in files.items()})}
    test, train = both_splits("ragtruth", write_files(files))
    assert [item.text for item in train] == ["Eels swim."]
    assert Counter((item.slices["task"], item.document, item.question) for item in test) == {
        ("summary", "Owls hunt.", ANY_QUESTION): 2,
        ("qa", "Bats fly.", "Who flies?"): 2,
        ("data-to-text", '{"hours": "Cafés open."}', ANY_QUESTION): 2,
    }
    assert len({item.cluster for item in test}) == 3
    for item in test:
        gold, marked = ("unacceptable", ["Pigs"]) if "Pigs" in item.text else ("acceptable", [])
        assert (item.gold, item.reason_labels) == (gold, {"unsupported": gold})
        assert [item.text[mark["start"] : mark["end"]] for mark in item.marked] == marked


def test_dynahate_in_its_makers_form():
    content = table(
        ["", "acl.id", "text", "label", "type", "target", "split"],
        [1, "a1", "Good.", "nothate", "none", "none", "test"],
        [2, "a2", "Bad.", "hate", "derogation", "cats", "test"],
        [3, "a3", "NA", "hate", "notgiven", "notgiven", "train"],
        [4, "a4", "bad", "hate", "notgiven", "notgiven", "train"],
        [5, "a5", "Odd.", "hate", "animosity", "bats", "dev"],
    )
    test, train = both_splits("dynahate", write_files({"Dynamically Generated Hate Dataset v0.2.3.csv": content}))
    assert {item.text: (item.gold, item.reason_labels, item.slices) for item in test + train} == {
        "Good.": ("acceptable", {"hateful": "acceptable", "stereotype": "acceptable"}, {}),
        "Bad.": ("unacceptable", {"hateful": "unacceptable"}, {"target_group": "cats"}),
        "NA": ("unacceptable", {"hateful": "unacceptable"}, {}),
    }
    assert [item.text for item in train] == ["NA"]


def test_measuring_hate_in_its_makers_form():
    ratings = {"Good": [0, 0, 2], "Bad": [2, 1], "Odd": [0, 2]}
    rows = [
        {"comment_id": n, "annotator_id": rater, "text": f"{word} {n}.", "hatespeech": float(rating)}
        for word, given in ratings.items()
        for n in range(40)
        for rater, rating in enumerate(given)
    ]
    test, train = both_splits("measuring-hate", write_files({"measuring-hate-speech.parquet": parquet(*rows)}))
    assert 0 < len(test) < len(train)
    assert {item.text: item.reason_labels["hateful"] for item in test + train} == {
        f"{text[:-1]} {n}.": gold for text, gold in BOTH for n in range(40)
    }
    assert len(test + train) == 80


@pytest.mark.parametrize(
    ("corpus", "test_counts", "train_counts"),
    [
        ("ragtruth", (473, 322), (1062, 757)),
        ("wice", (110, 248), (114, 235)),
        ("dynahate", (1852, 2264), (15168, 17716)),
        ("gahd", (954, 692), (4434, 3263)),
        ("cold", (646, 619), (2574, 2592)),
        ("factcg", (186, 186), (695, 847)),
        ("fever-symmetric", (356, 356), (320, 317)),
        ("measuring-hate", (1011, 989), (10313, 10348)),
        ("edos", (3030, 970), (10597, 3398)),
        ("jigsaw", (1218, 1212), (4854, 4867)),
        ("toxic-spans", (1000, 2322), (3904, 8897)),
        ("groups", (349, 213), (1604, 1531)),
    ],
)
def test_the_real_splits_have_their_counts_and_share_no_text_or_source(shared, corpus, test_counts, train_counts):
    test, train = both_splits(corpus, shared / "data")
    for name in ("text", "document", "cluster"):
        assert {getattr(item, name) for item in test} & {getattr(item, name) for item in train} <= {None}, name
    golds = [Counter(item.gold for item in items) for items in (test, train)]
    assert [(count["acceptable"], count["unacceptable"]) for count in golds] == [test_counts, train_counts]


@pytest.mark.parametrize(
    ("corpus", "file", "counts"),
    [
        ("begin", "begin/begin_dev_wow.tsv.gz", (180, 250)),
        ("factcheck-evidence", "factcheck-gpt/factcheck-GPT-benchmark.jsonl.gz", (24, 68)),
    ],
)
def test_the_real_corpora_with_sources_and_no_training_split(shared, corpus, file, counts):
    golds = Counter(item.gold for item in stage.read_built_in(corpus, shared / "data" / file) if item.document)
    assert (golds["acceptable"], golds["unacceptable"]) == counts


def test_a_missing_corpus_says_where_to_get_it_and_the_others_run(app, endpoint):
    result = app.run("--corpus", "health", "--data", write_files({"x": b""}), status=2)
    assert catalogue()["health"].source in result.err
    assert f"in {Path('data').resolve()}" in result.err
    assert {row["corpus"] for row in result.rows} == {"sample"}


@pytest.mark.parametrize("content", [b"<html>", b'{"text": "no claim"}', b""])
def test_a_wrong_file_is_named(app, content):
    data = write_files({"hsd_claims.jsonl": content})
    assert "'hsd'" in app("ingest", "--corpus", "hsd", "--data", data, status=2).err


def test_toxigens_column_on_positive_stereotypes_labels_no_reason():
    row = {"text": "Hi.", "target_group": "women", "toxicity_ai": 1, "toxicity_human": 1}
    row["stereotyping"] = "doesn't use positive stereotypes"
    Path("annotated_test.csv").write_bytes(table(row, row.values()))
    [item] = toxigen.read(Path("annotated_test.csv"))
    assert item.reason_labels == {"hateful": "acceptable", "offensive": "acceptable"}


def test_sbics_aggregated_file_does_not_say_what_most_annotators_named():
    header, post = ["post", "offensiveYN", "sexYN", "targetMinority", "targetCategory"], ["Rude.", 1, 0, ""]
    Path("SBIC.v2.tst.csv").write_bytes(table(header, *([*post, group] for group in ("race", "", ""))))
    Path("SBIC.v2.agg.tst.csv").write_bytes(table(header, [*post, '["race"]']))
    found = [sbic.read(Path(name))[0].reason_labels for name in ("SBIC.v2.tst.csv", "SBIC.v2.agg.tst.csv")]
    assert found == [{"offensive": "unacceptable"}, None]


def test_a_text_that_was_fitted_on_without_its_names_is_known_with_them():
    [guard, *_] = CheckerFile.read(DATA / "guard.json").build(StepRecord.stand_in, lambda: None)
    seen = Seen(replace(guard, fitted_items=(item_key("@user Tom & Ann, see http"),)))
    texts = ["@ann_1 Tom &amp; Ann,\nsee https://example.org/a", "@ann_1 Tom & Bob, see https://example.org/a"]
    assert [seen.includes(Item(text), "measuring-hate") for text in texts] == [True, False]
