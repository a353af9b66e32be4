"""Real vLLM, in an environment of its own. Opt in with FAIRSAY_VLLM_PYTHON, as docs/development.md describes."""

import os
import subprocess
from pathlib import Path

import httpx
import pytest

from fairsay.deployments import server
from tests.support import until, write_models

PYTHON = os.environ.get("FAIRSAY_VLLM_PYTHON")
MODEL = os.environ.get("FAIRSAY_VLLM_MODEL", "HuggingFaceTB/SmolLM2-360M-Instruct")
STRATEGIES = ["zero-cls", "few-fp+zero-cls", "few-fp+few-cls", "jump-to-conclusion", "analyze-only"]
STUDY = ["run", *(f"--strategy={name}" for name in STRATEGIES)]
ENGINE = {"block_size": 32, "enforce_eager": True}

pytestmark = [pytest.mark.vllm, pytest.mark.skipif(not PYTHON, reason="FAIRSAY_VLLM_PYTHON is not set")]


def serve(port):
    command = [Path(PYTHON).with_name("vllm"), "serve", MODEL, "--host=127.0.0.1", f"--port={port}", "--dtype=float32"]
    process = subprocess.Popen([*command, "--max-model-len=2048", "--block-size=32", "--enforce-eager"])

    def is_up():
        assert process.poll() is None
        try:
            return httpx.get(f"{server.address(port)}/health").is_success
        except httpx.TransportError:
            return False

    return process, is_up


def test_one_study_through_hf_vllm_and_vllm_serve(app):
    port, local = server.free_port(), {"dtype": "float32", "context_tokens": 2048}
    write_models(
        hf={"model": f"hf:{MODEL}"} | local,
        vllm={"model": f"vllm:{MODEL}", "engine": ENGINE} | local,
        served={"model": f"openai:{MODEL}", "base_url": f"{server.address(port)}/v1"},
    )
    app(*STUDY, "--model=hf")
    in_process = subprocess.run([PYTHON, "-m", "fairsay", *STUDY, "--model=vllm"], capture_output=True, text=True)
    assert (in_process.returncode, in_process.stderr.count("Loading vllm.")) == (0, 1), in_process.stderr[-3000:]
    process, is_up = serve(port)
    try:
        until(is_up, 400)
        app(*STUDY, "--model=served")
    finally:
        process.terminate()
        process.wait()

    # A second call's prompt holds the first reply, so it can be compared only where that reply is equal.
    calls = """
        select model, strategy, item_id, place, if(place = 1, '', reply_1) as earlier, prompt_tokens, verdict, score
        from (select *, unnest(call_keys) as key, generate_subscripts(call_keys, 1) as place from traces)
        join (select key, prompt_tokens from calls) using (key) where parser = 'robust'
    """
    for other in ("vllm", "served"):
        tokens = app.sql(f"""
            select place, bool_and(a.prompt_tokens = b.prompt_tokens), count(*)
            from ({calls}) as a join ({calls}) as b using (strategy, item_id, place, earlier)
            where a.model = 'hf' and b.model = '{other}' group by place order by place
        """)
        [(equal, total, scored)] = app.sql(f"""
            select countif(a.verdict is not distinct from b.verdict), count(*), count(b.score)
            from verdicts as a join verdicts as b using (strategy, item_id, parser)
            where a.model = 'hf' and b.model = '{other}' and parser = 'robust'
        """)
        print(f"hf and {other}: prompts {tokens}, {equal} of {total} verdicts equal")
        assert [row[:2] for row in tokens] == [(1, True), (2, True)]
        assert scored > 0
        assert equal / total > 0.7
    assert app.sql("select count(*) from calls where len(departures) > 0") == [(0,)]
