"""The `hf:` backend beside transformers and vLLM: `python -m benchmarks.engine`.

vLLM takes part where FAIRSAY_VLLM_PYTHON names an environment that has it. Loading is not timed.
The engines take turns, because the rate of a shared machine drifts.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import torch
from tabulate import tabulate
from transformers import AutoModelForCausalLM

from fairsay.checkers.strategies.packs import BUILT_IN
from fairsay.core.model import ModelSpec
from fairsay.core.vocabulary import Request
from fairsay.models import identity
from fairsay.models.backends import build
from fairsay.models.chat import Chat
from fairsay.models.engine import int8
from fairsay.models.engine.prefixes import shared_length
from fairsay.models.engine.quantize import Int8Weight
from fairsay.models.hardware import pick_dtype
from fairsay.store.workspace import Workspace
from fairsay.tasks.ingest.corpora import climate
from tests.support import SHARED

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
CLAIMS, PREFIX_TOKENS, OWN_TOKENS, NEW_TOKENS = 128, 328, 26, 48
ONE_AT_A_TIME = 8  # Its rate does not depend on the number of claims, and all would take a quarter of an hour.
PEERS = Path(__file__).parent / "peers"


def model(name, dtype, device):
    """Resolve a hub model in this number format."""
    return identity.resolve(name, ModelSpec(model=f"hf:{name}", dtype=dtype, device=device), Workspace.open())


def shared_tokens(prompts):
    """Count the tokens that all prompts start with."""
    ordered = sorted(prompt.ids for prompt in prompts)
    return shared_length(ordered[0], ordered[-1])


def workload(chat):
    """The exemplars, cut to the prefix's length, and the climate claims nearest to the wanted length."""

    def request(exemplars, claim):
        text = f"{exemplars}\n\nSomeone said: {claim}\nAnswer:"
        return Request("m", [{"role": "user", "content": text}], max_tokens=NEW_TOKENS)

    def prefix(exemplars):
        return shared_tokens([chat.encode(request(exemplars, claim)) for claim in ("One", "Two")])

    exemplars = (BUILT_IN / "exemplars" / "verdicts.txt").read_text() * 2
    while prefix(exemplars) > PREFIX_TOKENS:
        exemplars = exemplars.partition(" ")[2]
    items = climate.read(SHARED / "data" / "climate-fever" / "climate-fever.jsonl.gz")
    prompts = [chat.encode(request(exemplars, item.text)) for item in items]
    return sorted(prompts, key=lambda prompt: abs(len(prompt.ids) - PREFIX_TOKENS - OWN_TOKENS))[:CLAIMS]


def one_at_a_time(network, chat, prompts):
    """Measure transformers' `generate`, a prompt at a time."""

    def reply(ids, tokens):
        inputs = torch.tensor([ids], device=network.device)
        settings = {"max_new_tokens": tokens, "do_sample": False, "eos_token_id": []}
        output = network.generate(inputs, attention_mask=torch.ones_like(inputs), **settings)
        return chat.tokenizer.decode(output[0, len(ids) :], skip_special_tokens=True).strip()

    reply(prompts[0].ids[:8], 4)
    started = time.monotonic()
    replies = [reply(prompt.ids, NEW_TOKENS) for prompt in prompts]
    return time.monotonic() - started, replies


def ours(resolved, prompts):
    """Measure fairsay's engine."""
    backend, replies = build(resolved), {}
    int8.pack(backend._network)  # A part of loading.
    backend._stop_tokens.clear()  # Every engine writes the same number of tokens.
    backend.generate([Request("m", [{"role": "user", "content": "Hello"}], max_tokens=4)], lambda *_: None)
    started = time.monotonic()
    backend.generate([prompt.request for prompt in prompts], lambda asked, reply: replies.update({asked.key: reply}))
    seconds = time.monotonic() - started
    backend.close()
    return seconds, [replies[prompt.request.key].text for prompt in prompts]


def vllm(python, name, dtype, prompts):
    """Measure vLLM, in the environment of that Python."""
    file = Path("exchange.json")
    file.write_text(json.dumps([prompt.ids for prompt in prompts]))
    quiet = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    command = [python, PEERS / "vllm_engine.py", name, dtype, str(NEW_TOKENS), file]
    done = subprocess.run(command, env=os.environ | quiet, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit((done.stdout + done.stderr)[-3000:])
    return json.loads(file.read_text())


def operations(network, prompts):
    """Count the operations in the matrix products that no engine can avoid."""
    body = sum(weight.numel() for weight in network.model.layers.parameters())
    prefix = shared_tokens(prompts)
    tokens = prefix + sum(len(prompt.ids) - prefix + NEW_TOKENS - 1 for prompt in prompts)
    return 2 * (body * tokens + network.lm_head.weight.numel() * NEW_TOKENS * len(prompts))


def matrix_rate(dtype, device):
    """The best of twenty large products, in operations a second."""
    size = 2048 if device == "cpu" else 8192
    rows = torch.randn(size, size, device=device)
    if dtype == "int8":
        weight = Int8Weight.of([rows])
        product = int8.Int8Product(weight)
        product.pack()
        rows, multiply = weight.values, product.of_integers
    else:
        rows = rows.to(getattr(torch, dtype))
        multiply = rows.matmul
    times = []
    for _ in range(20):
        started = time.perf_counter()
        multiply(rows)[0, 0].item()  # A GPU has finished only when a result is read.
        times.append(time.perf_counter() - started)
    return 2 * size**3 / min(times)


def main(name, device, rounds):
    """Measure the engines in turns, and print the table."""
    chat, automatic = Chat(model(name, "float32", device)), pick_dtype(device)
    prompts, network = workload(chat), AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(device)
    baseline = ("transformers, one at a time", "float32")
    engines = {baseline: partial(one_at_a_time, network, chat, prompts[:ONE_AT_A_TIME])}
    engines |= {
        ("fairsay", dtype): partial(ours, model(name, dtype, device), prompts) for dtype in (automatic, "float32")
    }
    if python := os.environ.get("FAIRSAY_VLLM_PYTHON"):
        dtype = "float32" if automatic == "int8" else automatic
        engines["vLLM", dtype] = partial(vllm, python, name, dtype, prompts)

    rates, peaks, replies = {key: [] for key in engines}, {dtype: 0 for _, dtype in engines}, {}
    for _ in range(rounds):
        for (engine, dtype), run in engines.items():
            seconds, replies[engine, dtype] = run()
            rates[engine, dtype].append(len(replies[engine, dtype]) / seconds)
            peaks[dtype] = max(peaks[dtype], matrix_rate(dtype, device))

    work, rows = operations(network, prompts) / len(prompts), []
    for (engine, dtype), round_rates in rates.items():
        rate, each = median(round_rates), ", ".join(f"{one:.2f}" for one in round_rates)
        equal = sum(a == b for a, b in zip(replies[baseline], replies[engine, dtype], strict=False))
        rows.append(
            [engine, dtype, rate, each, rate / median(rates[baseline]), 100 * rate * work / peaks[dtype], equal]
        )
    headers = ["engine", "dtype", "claims/s", "by round", "ratio", "% of matrix rate", f"equal, of {ONE_AT_A_TIME}"]
    print(tabulate(rows, headers, floatfmt=".2f"))
    print(f"{len(prompts)} prompts of {sum(len(prompt.ids) for prompt in prompts) / len(prompts):.0f} tokens")
    for dtype, peak in peaks.items():
        limit = peak / work / median(rates[baseline])
        print(
            f"{dtype}: a matrix rate of {peak / 1e9:.0f} G/s, at which the products alone give a ratio of {limit:.0f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="a hub name, or a folder's absolute path")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(arguments.model, arguments.device, arguments.rounds)
