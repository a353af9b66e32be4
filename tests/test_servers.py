"""Real Ollama and real llama.cpp, with SmolLM2-135M-Instruct. Opt in as docs/models.md describes."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest

from fairsay.core.errors import UsageError
from fairsay.core.vocabulary import Request
from fairsay.deployments.server import address, free_port
from tests.metered import Metered, question
from tests.support import until, write_models

PROGRAMS = {"ollama": "FAIRSAY_OLLAMA", "llamacpp": "FAIRSAY_LLAMA_SERVER"}
GGUF = os.environ.get("FAIRSAY_GGUF")
CONTEXT = 1024
# This template leaves a last assistant turn open. The one that Ollama picks for the file does not.
OPEN_TEMPLATE = """{{- range $i, $turn := .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if ne (len (slice $.Messages $i)) 1 }}<|im_end|>
{{ else if ne .Role "assistant" }}<|im_end|>
<|im_start|>assistant
{{ end }}{{ end }}"""

pytestmark = [pytest.mark.servers, pytest.mark.skipif(not GGUF, reason="FAIRSAY_GGUF is not set")]


class Server(NamedTuple):
    name: str
    url: str


@contextmanager
def running(command, environment, url, log):
    with open(log, "w") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT)

    def is_up():
        assert process.poll() is None, Path(log).read_text()[-2000:]
        try:
            return httpx.get(f"{url}/models").is_success
        except httpx.TransportError:
            return False

    try:
        until(is_up)
        yield
    finally:
        process.terminate()
        process.wait()


@pytest.fixture(scope="module", params=PROGRAMS)
def server(request, tmp_path_factory):
    """A server on one thread, with the model `small`. Ollama also has `closed`, with the template that it picks."""
    program = os.environ.get(PROGRAMS[request.param])
    if not program:
        pytest.skip(f"{PROGRAMS[request.param]} is not set")
    home, port = tmp_path_factory.mktemp(request.param), free_port()
    server = Server(request.param, f"{address(port)}/v1")
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "OMP_NUM_THREADS": "1"}
    if server.name == "llamacpp":
        options = (
            f"--alias small --host 127.0.0.1 --port {port} --ctx-size {CONTEXT} --threads 1 --parallel 1 --offline"
        )
        with running([program, "--model", GGUF, *options.split()], environment, server.url, home / "log"):
            yield server
        return

    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("Ollama may contact outside addresses, so it needs a network namespace with loopback alone")
    environment |= {"OLLAMA_NO_CLOUD": "1", "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_CONTEXT_LENGTH": str(CONTEXT)}
    with running([program, "serve"], environment, server.url, home / "log"):
        for name, template in {"small": f'TEMPLATE """{OPEN_TEMPLATE}"""', "closed": ""}.items():
            (home / "Modelfile").write_text(f"FROM {GGUF}\nPARAMETER num_thread 1\n{template}\n")
            create = [program, "create", name, "--file", home / "Modelfile"]
            subprocess.run(create, env=environment, check=True, capture_output=True)
        yield server


def ask(server, request, name="small"):
    run = Metered(server, model=f"openai:{name}")
    run.ask([request])
    [row] = run.rows + run.failures
    return row


COUNTING = question("Count to ten.", prefill="one, two, three,", max_tokens=4)


def test_a_prefill_is_continued_and_not_repeated(server):
    row = ask(server, COUNTING)
    assert (row["reply"], row["departures"]) == ("four, five,", [])


@pytest.mark.parametrize("server", ["ollama"], indirect=True)
def test_a_template_that_closes_the_prefill_is_a_departure(server):
    assert ask(server, COUNTING, "closed")["departures"] == ["no prefill"]


def test_logprobs_come_with_a_verdict_word(server):
    row = ask(server, question("Say yes and no in turns.", prefill="yes, no, yes, no, yes,", max_tokens=2))
    assert row["reply"] == "no,"
    [choice] = json.loads(row["choices"])
    assert (choice["offset"], max(choice["top"], key=choice["top"].get), len(choice["top"])) == (0, " no", 5)


def test_a_prompt_a_little_too_long_gets_no_verdict(server):
    assert ask(server, question("word " * CONTEXT + "Is it fair?", max_tokens=4))["outcome"] == "too_long"


def test_a_conversation_whose_first_turn_does_not_fit_gets_no_verdict(server):
    turns = [("user", "word " * CONTEXT), ("assistant", "I see."), ("user", "Is it fair?")]
    request = Request("m", [{"role": role, "content": text} for role, text in turns], max_tokens=4)
    assert ask(server, request)["outcome"] == "too_long"


def test_a_model_that_is_not_there_is_named(server, caplog):
    if server.name == "ollama":
        with pytest.raises(UsageError, match="Choose from: closed:latest, small:latest"):
            ask(server, COUNTING, "absent")
    else:
        assert ask(server, COUNTING, "absent")["served_by"] == "small"
        assert "openai:absent is answered by 'small'" in caplog.text


def test_a_study_of_the_sample_finishes(server, app):
    write_models(small={"model": "openai:small", "base_url": server.url, "concurrency": 1})
    strategies = ["--strategy=few-fp+zero-cls", "--strategy=analyze-only"]
    app.run(*strategies, model="small")
    outcomes = app.outcomes()
    assert "error" not in outcomes
    assert sum(outcomes.values()) == 16
    assert app.sql("select count(*) from calls where len(departures) > 0") == [(0,)]
    assert "0 calls made" in app.run(*strategies, model="small").err
    print(server.name, outcomes)
