"""`quick` beside the default checker: `python -m benchmarks.quick speed|formats [CLAIMS]`.

`speed` gives verdicts a second once the model is loaded, and peak memory. `formats` gives how far the number format
moves `quick`'s scores. The claims are seeded test items, in equal numbers from four corpora.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from tabulate import tabulate

import fairsay
from benchmarks.harness import FAIRSAY, bench, measure
from fairsay.commands import evaluate
from fairsay.tasks.ingest.catalogue import DATA
from fairsay.tasks.models.config import DEFAULT_MODEL
from tests.support import ROOT, SHARED

CORPORA = ["climate", "health", "hsd", "toxigen"]
ENCODER = "hf:sentence-transformers/all-MiniLM-L6-v2"
CHECKERS = {
    "few-fp+few-cls": {},
    "quick": {"checker": "quick", "explain": "none"},
    "a head on all-MiniLM-L6-v2": {"checker": "encoder.json", "explain": "none"},
}


def claims(count):
    measure(*FAIRSAY, "ingest", *(f"--corpus={name}" for name in CORPORA), f"--data={SHARED / 'data'}")
    with fairsay.connect() as connection:
        query = f"select text from items order by rank, corpus limit {count}"
        return [text for (text,) in connection.sql(query).fetchall()]


def time_checker(name):
    """In a process of its own, whose peak memory is then this checker's."""
    texts = json.loads(Path("claims.json").read_text())
    evaluate.FEW = len(texts)  # Starting Prefect's server is no part of a checker's rate.
    fairsay.check("This loads the model.", **CHECKERS[name])
    started = time.monotonic()
    results = fairsay.check(texts, **CHECKERS[name])
    Path("rate.txt").write_text(str(sum(bool(result.verdict) for result in results) / (time.monotonic() - started)))


def speed(texts):
    Path("claims.json").write_text(json.dumps(texts))
    measure(*FAIRSAY, "train", f"--corpus={DATA / 'everyday.jsonl'}", f"--model={ENCODER}", "--out=encoder.json")
    rows = []
    for name in CHECKERS:
        usage = measure(sys.executable, "-m", "benchmarks.quick", "time", name, PYTHONPATH=str(ROOT))
        rate = float(Path("rate.txt").read_text())
        rows.append([name, rate, rate / rows[0][1] if rows else 1, usage.megabytes / 1024])
    print(tabulate(rows, ["", "verdicts/s", "ratio", "peak GB"], floatfmt=".2f"))


def formats(texts):
    evaluate.FEW = len(texts)
    scores = {}
    for dtype in ("float32", "int8", "bfloat16"):
        Path("models.toml").write_text(f'[models."{DEFAULT_MODEL}"]\nmodel = "{DEFAULT_MODEL}"\ndtype = "{dtype}"\n')
        scores[dtype] = np.array([result.score for result in fairsay.check(texts, **CHECKERS["quick"])])
        gaps = np.abs(scores[dtype] - scores["float32"])
        same = np.sum((scores[dtype] > 0.5) == (scores["float32"] > 0.5))
        print(f"{dtype}: {same} of {len(texts)} verdicts as in float32; scores differ by {gaps.mean():.3f} on average")


if __name__ == "__main__":
    if sys.argv[1] == "time":
        time_checker(sys.argv[2])
    else:
        with bench():
            {"speed": speed, "formats": formats}[sys.argv[1]](claims(int(sys.argv[2]) if sys.argv[2:] else 256))
