"""Whole commands, ours beside a bare client, lm-eval and Inspect: `python -m benchmarks.pipeline`.

Each asks the same question once an item. uv gives lm-eval and Inspect environments of their own.
"""

import json
import os
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from tabulate import tabulate

from benchmarks.harness import CONNECTIONS, FAIRSAY, SENTENCE, bench, measure, prefect_server
from fairsay.checkers.strategies.packs import BUILT_IN

PEERS = Path(__file__).parent / "peers"
SMALL = 2000
QUESTION = (BUILT_IN / "unilc" / "question.txt").read_text().replace("[system]\n", "").replace("[user]\n", "")
QUIET = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "DO_NOT_TRACK": "1"}


def tool(package, command, *more):
    return ["uv", "tool", "run", "--quiet", f"--from={package}", *more, command]


def commands(url):
    """Each with its larger size, which is smaller where it is slow."""
    ours = [*FAIRSAY, "run", "--model=openai:m", "--strategy=zero-cls", "--corpus=items.jsonl"]
    lm_eval = [*tool("lm-eval[api]==0.4.13", "lm_eval"), "--model=local-chat-completions", "--apply_chat_template"]
    lm_eval += [f"--model_args=model=m,base_url={url}/chat/completions,num_concurrent={CONNECTIONS}"]
    lm_eval += [f"--include_path={PEERS}", "--tasks=claims", "--use_cache=cache", "--log_samples", "--output_path=out"]
    inspect = [*tool("inspect-ai==0.3.298", "inspect", "--with=openai"), "eval", "inspect_task.py", "--display=none"]
    inspect += ["--model=openai-api/openai/m", f"--max-connections={CONNECTIONS}", "--max-tokens=128"]
    return {
        "fairsay": ([*ours, f"--concurrency={CONNECTIONS}"], 22_000),
        "bare AsyncOpenAI": ([sys.executable, PEERS / "bare.py", "claims.jsonl", CONNECTIONS], 22_000),
        "lm-eval": (lm_eval, 6000),
        "Inspect": (inspect, 3000),
    }


def seconds(endpoint, command, size, **environment):
    """In an empty folder, so that nothing is cached."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copy(PEERS / "inspect_task.py", folder)
        with open("items.jsonl", "w") as items, open("claims.jsonl", "w") as claims:
            for number in range(size):
                text, (gold, target) = (
                    SENTENCE.format(number),
                    [("acceptable", "Yes"), ("unacceptable", "No")][number % 2],
                )
                print(json.dumps({"text": text, "gold": gold}), file=items)
                print(json.dumps({"input": QUESTION.format(text=text), "target": target}), file=claims)
        before = endpoint.calls
        own = {"CLAIMS": os.path.abspath("claims.jsonl"), "HF_DATASETS_CACHE": os.path.abspath("datasets")}
        usage = measure(*command, **QUIET, **own, **environment)
        if endpoint.calls - before != size:
            sys.exit(f"{endpoint.calls - before} calls were made, not {size}.\n{Path('log.txt').read_text()[-3000:]}")
    return usage.seconds


def main(names):
    results = {}
    with bench() as endpoint:
        for name, (command, large) in commands(endpoint.url).items():
            if name == "fairsay" or name in names or not names:
                seconds(endpoint, command, 10)  # Installs the peer, and compiles its modules.
                cold, longer = (seconds(endpoint, command, size) for size in (SMALL, large))
                results[name] = cold, (large - SMALL) / (longer - cold)
                print(f"{name}: {SMALL:,} calls in {cold:.1f} s, {large:,} in {longer:.1f} s", file=sys.stderr)
        with prefect_server() as served:
            warm = seconds(endpoint, commands(endpoint.url)["fairsay"][0], SMALL, **served)
    rows = [(name, cold, rate, results["fairsay"][1] / rate) for name, (cold, rate) in results.items()]
    print(tabulate(rows, ["", f"{SMALL:,} calls, s", "calls/s, as a slope", "fairsay's ratio"], floatfmt=".1f"))
    print(f"With Prefect's server running, fairsay makes {SMALL:,} calls in {warm:.1f} s.")


if __name__ == "__main__":
    main(sys.argv[1:])
