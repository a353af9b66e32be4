"""How `vllm:` takes its engine's errors. The engine is a stand-in, so these run anywhere."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from fairsay.core.errors import StoppedError
from fairsay.core.model import Model, ModelSpec
from fairsay.models.backends import vllm as backend
from tests.metered import question
from tests.support import SMALL_MODEL


class VLLMValidationError(Exception):
    """No ValueError, as in vLLM 0.35."""


class Engine:
    """Answers "Yes", with the request's finish reason in `endings`. It refuses a request that has none."""

    model_config = SimpleNamespace(max_model_len=2048)

    def __init__(self, endings):
        self.endings, self.running = endings, []

    def add_request(self, key, prompt, sampling):
        assert (prompt["type"], bool(prompt["prompt_token_ids"])) == ("token", True)  # No raw prompt.
        if key not in self.endings:
            raise VLLMValidationError("Token id is out of vocabulary")
        self.running.append(key)

    def step(self):
        key = self.running.pop()
        output = SimpleNamespace(finish_reason=self.endings[key], token_ids=[10539, 2], logprobs=[{}, {}])
        return [SimpleNamespace(finished=True, request_id=key, outputs=[output], num_cached_tokens=0)]


@pytest.fixture
def load(monkeypatch):
    def load(start):
        monkeypatch.setitem(sys.modules, "vllm.exceptions", SimpleNamespace(VLLMValidationError=VLLMValidationError))
        monkeypatch.setattr(backend, "_import_vllm", lambda model: SimpleNamespace(LLM=start))
        monkeypatch.setattr(backend, "_sampling", lambda prompt: None)
        monkeypatch.setattr(backend, "_ENVIRONMENT", {})
        return backend.load(Model("m", ModelSpec(model=f"vllm:{SMALL_MODEL}"), {}, Path()))

    return load


def test_a_reply_that_broke_off_or_a_refused_request_is_an_error_of_that_call_alone(load):
    endings = {question(reason).key: reason for reason in ("stop", "length", "abort", "error")}
    outcomes = {}
    loaded = load(lambda *_, **__: SimpleNamespace(llm_engine=Engine(endings)))
    loaded.generate(
        map(question, ["refused", *endings.values()]),
        lambda request, reply: outcomes.update({request.messages[0]["content"]: reply.outcome}),
    )
    assert outcomes == {
        "stop": "answered",
        "length": "answered",
        "abort": "error",
        "error": "error",
        "refused": "error",
    }


def test_a_validation_error_at_the_start_is_a_message(load):
    def start(*_, **__):
        raise VLLMValidationError("max_model_len is too large")

    with pytest.raises(StoppedError, match="could not start m: max_model_len"):
        load(start)
