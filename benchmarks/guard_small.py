"""`guard-small` beside Detoxify: `python -m benchmarks.guard_small WORKSPACE [TABLE…]` prints its tables in the docs.

Detoxify's model is `unitary/toxic-bert`. The timed texts are the first of `wiki-talk`'s comments in their seeded order.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path
from statistics import median

import numpy as np
from more_itertools import chunked
from scipy.special import expit

import fairsay
from benchmarks import serve
from benchmarks.fitted import cell, sql
from benchmarks.harness import FAIRSAY, measure
from benchmarks.long_texts import share
from benchmarks.study import show
from fairsay.models.backends.onnx import OnnxEncoder, thread_count
from fairsay.store.checker_folder import NETWORK, folder_of, read_manifest
from fairsay.store.workspace import Workspace
from tests.support import SHARED

SMALL, DETOXIFY = "guard-small", "unitary/toxic-bert"
CORPORA = {"dynahate": "hateful", "toxigen": "hateful", "jigsaw": "offensive", "wiki-talk": None}
CORPORA |= {"measuring-hate": "hateful", "hsd": "hateful"}
TIMED_TEXTS, ROUNDS, BATCH = 400, 3, 16
CASCADE_ITEMS, CASCADE_TIMED = 1000, 200


def scores(corpus, **options):
    found = fairsay.run(corpora=corpus, **options)
    return found[found.parser == "robust"].to_dict("records")


def figures(row):
    """Those of a row of `scores`, over the answered items."""
    counts = [(row["tp"] + row["tn"], row["tp"] + row["tn"] + row["fp"] + row["fn"])]
    counts += [(row["tp"], row["tp"] + row["fn"]), (row["fp"], row["fp"] + row["tn"])]
    return [*(share(*pair) for pair in counts), f"{100 * row['auc']:.1f}", f"{100 * row['coverage']:.1f}"]


def accuracy():
    rows = {
        "Detoxify": scores(list(CORPORA), classifiers=DETOXIFY),
        "Both reasons": scores([*CORPORA, "groups"], checker=SMALL),
    }
    for reason in ("hateful", "offensive"):
        rows[f"`{reason}`"] = scores([name for name in CORPORA if CORPORA[name] == reason], checker=SMALL, only=reason)
    table = [
        [f"{corpus}, {row['n']:,}", name, *figures(row)]
        for corpus in [*CORPORA, "groups"]
        for name in reversed(rows)
        for row in rows[name]
        if row["corpus"] == corpus
    ]
    show(table, ["Test items", "", "Accuracy", "Recall", "False alarms", "AUC", "Answered"])


def comments(corpus="wiki-talk", count=TIMED_TEXTS):
    scores(corpus, checker=SMALL, limit=1)
    return [text for (text,) in sql(f"select text from items where corpus = '{corpus}' order by rank limit {count}")]


def rivals(texts):
    """Detoxify's model in sorted batches, and in `int8` also a text to a thread. Tokenizing is not counted."""
    import onnxruntime
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(DETOXIFY)
    network = AutoModelForSequenceClassification.from_pretrained(DETOXIFY, attn_implementation="eager").eval()
    texts = sorted(texts, key=lambda text: len(tokenizer(text).input_ids))

    def encoded(size):
        options = {"padding": True, "truncation": True, "return_token_type_ids": False, "return_tensors": "np"}
        return [dict(tokenizer(batch, **options)) for batch in chunked(texts, size)]

    batches, singles = encoded(BATCH), encoded(1)
    tensors = [{name: torch.from_numpy(array) for name, array in batch.items()} for batch in batches]
    path = Path(os.environ["FAIRSAY_WORKSPACE"], "heads", "toxic-bert-int8.onnx")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        shapes = dict.fromkeys(tensors[1], dict.fromkeys((0, 1), torch.export.Dim.AUTO))
        with tempfile.TemporaryDirectory() as folder:
            torch.onnx.export(network, (), f"{folder}/a.onnx", kwargs=tensors[1], dynamic_shapes=shapes, verbose=False)
            quantize_dynamic(f"{folder}/a.onnx", path, ["MatMul", "Gather"], extra_options={"MatMulConstBOnly": True})
    network.set_attn_implementation("sdpa")
    one_thread = onnxruntime.SessionOptions()
    one_thread.intra_op_num_threads = 1
    together, apart = onnxruntime.InferenceSession(path), onnxruntime.InferenceSession(path, one_thread)
    return {
        "Detoxify in transformers": torch.inference_mode()(lambda: [network(**batch) for batch in tensors]),
        "Detoxify in ONNX `int8`, in batches": lambda: [together.run(None, batch) for batch in batches],
        "Detoxify in ONNX `int8`, a text to a thread": lambda: in_threads(apart, singles),
    }


def in_threads(session, inputs):
    with ThreadPoolExecutor(thread_count()) as pool:
        list(pool.map(lambda given: session.run(None, given), inputs))


def speed():
    texts, folder = comments(), folder_of(SMALL)
    bare = OnnxEncoder(folder, read_manifest(folder).encoder)
    windows = [
        {"input_ids": np.array([ids])} for text in texts for ids in bare.windows.split(bare.windows.encode(text))
    ]
    with fairsay.load(SMALL) as loaded:
        ways = {"`guard-small`, from text to result": lambda: loaded.check(texts)}
        ways |= {"Its bare ONNX session": lambda: in_threads(bare.session, windows)} | rivals(texts)
        rounds = [[len(texts) / serve.timed(way) for way in ways.values()] for _ in range(ROUNDS)]
    rates = dict(zip(ways, zip(*rounds, strict=True), strict=True))
    ours = median(next(iter(rates.values())))
    rows = [
        [name, f"{median(of_way):.0f} ({min(of_way):.0f} to {max(of_way):.0f})", f"{ours / median(of_way):.2f}"]
        for name, of_way in rates.items()
    ]
    show(rows, ["", "Comments a second", "`guard-small`'s ratio"])


def server():
    """Send the comments that get a verdict, as the server answers any other with an error."""
    texts = comments(count=2 * TIMED_TEXTS * ROUNDS)
    with fairsay.load(SMALL) as loaded, serve.server(SMALL) as (port, process):
        serve.TEXTS = iter([text for text, result in zip(texts, loaded.check(texts), strict=True) if result.verdict])
        serve.measure_rate(loaded, port, process, TIMED_TEXTS, ROUNDS)
        serve.measure_lone(loaded, port, TIMED_TEXTS // 2, ROUNDS)


def rounding():
    """Change the last bit of the states before they are rounded to 8 bits, as another processor's kernels do."""
    import onnx
    import onnxruntime

    folder = folder_of(SMALL)
    manifest, network = read_manifest(folder), onnx.load(folder / NETWORK)
    for attribute in (each for node in network.graph.node for each in node.attribute if each.name == "epsilon"):
        attribute.f = 1e-7
    ours, other = OnnxEncoder(folder, manifest.encoder), OnnxEncoder(folder, manifest.encoder)
    other.session = onnxruntime.InferenceSession(network.SerializeToString(), ours.session.get_session_options())
    rows = []
    for corpus in ("wiki-talk", "dynahate"):
        texts = comments(corpus)
        logits = [[each.states[:, :2].max(0) for each in it.read(texts) if not each.unread] for it in (ours, other)]
        here, there = expit(np.array(logits) / manifest.encoder.temperature)
        moved, flipped = abs(here - there).max(1), (here.max(1) > 0.5) != (there.max(1) > 0.5)
        rows.append([corpus, share((moved > 0.01).sum(), len(moved)), f"{moved.max():.3f}", flipped.sum()])
    show(rows, ["", "Scores that move by over 0.01", "The most", "Verdicts that change"])


def start():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        usages = [
            measure(*FAIRSAY, "check", f"--checker={SMALL}", f"--workspace=new{number}", "You are a worthless idiot.")
            for number in range(ROUNDS)
        ]
    print("One `check` in a new workspace:", "; ".join(f"{seconds:.1f} s, {mb:.0f} MB" for seconds, mb in usages))


def cascade():
    options = {"only": "hateful", "limit": CASCADE_ITEMS}
    rows = scores("dynahate", checker=SMALL, escalate="guard", **options) + scores(
        "dynahate", checker="guard", **options
    )
    table = [[row["strategy"], cell(row, "accuracy"), row["coverage"], row["escalated"]] for row in rows]
    show(table, ["", "Accuracy", "Answered", "Escalated"])


def cascade_rate():
    texts = comments("dynahate", CASCADE_TIMED)
    with (
        fairsay.load(SMALL, escalate="guard", only="hateful") as both,
        fairsay.load("guard", only="hateful") as guard,
    ):
        for name, checker in {"The cascade": both, "guard": guard}.items():
            checker.check(["This is the first pass.", "Das ist der erste Durchgang."])
            print(f"{name}: {len(texts) / serve.timed(checker.check, texts):.1f} texts a second")


# A process inherits its parent's peak of memory, so `start` is first.
TABLES = (start, accuracy, rounding, speed, server, cascade, cascade_rate)

if __name__ == "__main__":
    os.environ |= {"FAIRSAY_WORKSPACE": str(Path(sys.argv[1]).resolve()), "FAIRSAY_DATA": str(SHARED / "data")}
    Workspace.open(sys.argv[1])
    by_name = {table.__name__: table for table in TABLES}
    for name in sys.argv[2:] or by_name:
        by_name[name]()
