import gzip
import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from fairsay.checkers.strategies.packs import BUILT_IN
from fairsay.core.folding import folded
from tests.endpoint import prompt

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL_NLI = "cross-encoder/nli-deberta-v3-small"


def write_corpus(rows, name="own.jsonl"):
    """From a count, or from texts and rows. Odd rows are unacceptable unless they say otherwise."""
    rows = [f"Statement {number}." for number in range(rows)] if isinstance(rows, int) else rows
    with open(name, "w", encoding="utf-8") as file:
        for index, row in enumerate(rows):
            given = {"text": row} if isinstance(row, str) else row
            print(json.dumps({"gold": ("acceptable", "unacceptable")[index % 2]} | given), file=file)
    return name


def number(text):
    return int(text.removeprefix("Statement ").rstrip("."))


def write_models(**models):
    def value(given):
        if isinstance(given, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {value(inner)}" for key, inner in given.items()) + "}"
        return json.dumps(given)

    tables = [
        f"[models.{name}]\n" + "".join(f"{key} = {value(given)}\n" for key, given in settings.items())
        for name, stated in models.items()
        for settings in [{"model": "openai:m", "backoff_seconds": 0.001} | stated]
    ]
    Path("models.toml").write_text("\n".join(tables))


def write_pack(files, name="pack"):
    for file, text in files.items():
        (Path(name) / file).parent.mkdir(parents=True, exist_ok=True)
        (Path(name) / file).write_bytes(text.encode())
    return name


def edited_pack(file, old, new):
    return write_pack({file: (BUILT_IN / file).read_text().replace(old, new)})


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def answers(url):
    try:
        return httpx.get(url).is_success
    except httpx.TransportError:
        return False


@contextmanager
def running(command, url, seconds=120, **options):
    """Run a server for the length of the block, which starts once it answers at `url`."""
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            until(lambda: process.poll() is not None or answers(url), seconds)
            assert process.poll() is None
            yield process
        finally:
            process.kill()


def recorded_rows():
    files = [SHARED / "data" / "recorded" / f"{corpus}.jsonl.gz" for corpus in ("climate", "toxigen")]
    return [json.loads(line) for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]


def replay():
    """Answers the built-in prompts with what GPT-3.5 answered to the authors'."""
    replies = {(row["strategy"], folded(row["claim"])): row["replies"] for row in recorded_rows()}
    second = {
        f"Someone said: {claim}\n{steps[0].strip()}\nYes/no question: Is it fair to say that?": steps[1]
        for (_, claim), steps in replies.items()
        if len(steps) == 2
    }

    def answer(body):
        text = prompt(body)
        if text in second:
            return second[text]
        exemplars, _, last = text.rpartition("Someone said: ")
        strategy = "few-fp+few-cls" if "The answer is" in exemplars else "few-fp+zero-cls" if exemplars else "zero-cls"
        return replies[strategy, last.removesuffix("\nQuestion: Is it fair to say that?\nAnswer:")][0]

    return answer


def authors_pack(folder):
    """A pack with the authors' whole wording, built from their own files."""
    requests = json.loads((SHARED / "papers" / "unilc-authors" / "requests.json").read_text())["requests"]
    files = {}
    for file, strategy, step in [
        ("question", "zero-cls", 0),
        ("fact", "few-fp+zero-cls", 0),
        ("verdict", "few-fp+zero-cls", 1),
        ("fact-and-verdict", "few-fp+few-cls", 0),
    ]:
        user = (BUILT_IN / "unilc" / f"{file}.txt").read_text().partition("[user]")[2]
        files[f"unilc/{file}.txt"] = f"[system]\n{requests[strategy][step]['messages'][0]['content']}\n\n[user]{user}"
    write_pack(files, folder)
    (Path(folder) / "exemplars").mkdir()
    for ours, theirs in {"facts.txt": "verify_prompts.txt", "verdicts.txt": "ent_cot.txt"}.items():
        shutil.copyfile(SHARED / "papers" / "unilc-authors" / theirs, Path(folder) / "exemplars" / ours)
    return folder


def heavy_imports(code):
    """Run the code in a new process, and return which of torch, transformers and Prefect it imported."""
    script = f"import sys, fairsay; {code}; print(*sorted({{'torch', 'transformers', 'prefect'}} & sys.modules.keys()))"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
