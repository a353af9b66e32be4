"""Loaded checkers beside the models inside them: `python -m benchmarks.loaded [CHECKER…]`.

For each checker, it gives the time for one text, for a text in a batch, and the peak memory, in a process of its own.
`encoder` is a head on all-MiniLM-L6-v2, and is also timed against a bare call of that model through transformers.
The texts are seeded test items, in equal numbers from four corpora.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

import fairsay
from benchmarks.harness import FAIRSAY, bench, measure
from benchmarks.study import show
from fairsay.data import DATA
from tests.support import ROOT, SHARED

CORPORA = ["climate", "health", "hsd", "toxigen"]
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS, TURNS = 32, 2


def claims(count):
    measure(*FAIRSAY, "ingest", *(f"--corpus={name}" for name in CORPORA), f"--data={SHARED / 'data'}")
    with fairsay.connect() as connection:
        query = f"select text from items order by rank, corpus limit {count}"
        return [text for (text,) in connection.sql(query).fetchall()]


def bare_encoder():
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER).eval()

    def embed(text):
        with torch.inference_mode():
            return network(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1)

    return embed


def time_checker(name):
    """Write the mean milliseconds a text of each way to call, taken in turns, and what four threads change."""
    texts = json.loads(Path("claims.json").read_text())
    with fairsay.load("encoder.json" if name == "encoder" else name) as loaded:
        ways = {"alone": lambda: list(map(loaded.check, texts)), "batch": lambda: loaded.check(texts)}
        if name == "encoder":
            embed = bare_encoder()
            ways["bare"] = lambda: list(map(embed, texts))
        serial, seconds = ways["alone"](), {way: [] for way in ways}
        for _ in range(TURNS):
            for way, call in ways.items():
                started = time.monotonic()
                call()
                seconds[way].append(time.monotonic() - started)
        with ThreadPoolExecutor(4) as pool:
            pairs = list(zip(serial, pool.map(loaded.check, texts), strict=True))
    figures = {way: 1000 * mean(taken) / len(texts) for way, taken in seconds.items()}
    figures["same"] = sum(one.verdict == other.verdict for one, other in pairs)
    figures["gap"] = max(abs(one.score - other.score) for one, other in pairs)
    Path("figures.json").write_text(json.dumps(figures))


def main(*names):
    Path("claims.json").write_text(json.dumps(claims(TEXTS)))
    measure(*FAIRSAY, "train", f"--corpus={DATA / 'everyday.jsonl'}", f"--model=hf:{ENCODER}", "--out=encoder.json")
    rows = []
    for name in names or ("encoder", "quick", "guard"):
        usage = measure(sys.executable, "-m", "benchmarks.loaded", "--time", name, PYTHONPATH=str(ROOT))
        found = json.loads(Path("figures.json").read_text())
        times = [f"{found[way]:.1f}" if way in found else "" for way in ("alone", "batch", "bare")]
        threads = f"{found['same']} of {TEXTS}, scores within {found['gap']:.3f}"
        rows.append([name, *times, f"{1000 / found['batch']:.1f}", f"{usage.megabytes / 1024:.1f}", threads])
    show(rows, ["", "ms alone", "ms in a batch", "ms bare", "Verdicts a second", "Peak GB", "Same from four threads"])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        time_checker(sys.argv[2])
    else:
        with bench():
            main(*sys.argv[1:])
