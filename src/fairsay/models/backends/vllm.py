"""`vllm:`: vLLM's engine, in this process."""

import importlib.util
import logging
import os
import time
from collections.abc import Iterable
from typing import Any

from fairsay.core import providers
from fairsay.core.backend import OnReply
from fairsay.core.errors import StoppedError, UsageError, first_line
from fairsay.core.model import Model
from fairsay.core.vocabulary import Reply, Request
from fairsay.models import loading
from fairsay.models.chat import TOP_LOGPROBS, Chat, Encoded
from fairsay.models.hub import on_disk

log = logging.getLogger(__name__)

IN_FLIGHT = 1024
_ENVIRONMENT = {
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",  # An engine in a process of its own would outlive a killed run.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
}


class Vllm:
    """The backend of one model, loaded into vLLM's engine."""

    def __init__(self, model: Model) -> None:
        for name, value in _ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        vllm = _import_vllm(model)
        spec = model.spec
        log.info("Loading %s.", model.name)
        self._chat = Chat(model)
        settings: dict[str, Any] = {
            "dtype": spec.dtype,
            "revision": spec.revision,
            "tokenizer_revision": spec.revision,
            "trust_remote_code": spec.trust_remote_code,
            "enable_prefix_caching": True,
            "generation_config": "vllm",  # The model's own sampling defaults are not in the key.
        }
        settings |= {"max_model_len": spec.context_tokens} if spec.context_tokens else {}
        source = str(on_disk(spec.target, spec.revision) or spec.target)
        try:
            self._engine = vllm.LLM(source, **(settings | spec.engine)).llm_engine
        except TypeError as error:
            raise UsageError(f"vLLM refuses the `engine` settings of {model.name}: {first_line(error)}") from None
        except Exception as error:  # vLLM raises built-in errors, and others that derive from none of them.
            raise StoppedError(f"vLLM could not start {model.name}: {first_line(error)}") from None

    def generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Record a reply for each request, asking again where thinking met the token cap."""
        self._chat.generate_with_room(self._generate, requests, record, self._engine.model_config.max_model_len)

    def _generate(self, requests: Iterable[Request], record: OnReply) -> None:
        """Step the engine, so that each reply is durable when it ends, not when its batch does."""
        prompts = map(self._chat.encode, requests)
        running: dict[str, tuple[Encoded, float]] = {}
        try:
            while True:
                while len(running) < IN_FLIGHT and (prompt := next(prompts, None)):
                    if refusal := self._submit(prompt):
                        record(prompt.request, refusal)
                    else:
                        running[prompt.request.key] = prompt, time.monotonic()
                if not running:
                    return
                for output in self._engine.step():
                    if output.finished:
                        self._finish(*running.pop(output.request_id), output, record)
        finally:
            if running:
                self._engine.abort_request(list(running))

    def close(self) -> None:
        """Shut the engine down and free its memory."""
        from vllm.distributed import cleanup_dist_env_and_memory

        self._engine.engine_core.shutdown()
        del self._engine
        cleanup_dist_env_and_memory()
        loading.release()

    def _submit(self, prompt: Encoded) -> Reply | None:
        """Hand a prompt to the engine. One that it cannot take gets its reply at once."""
        from vllm.exceptions import VLLMValidationError

        if too_long := self._chat.too_long(prompt, self._engine.model_config.max_model_len):
            return too_long
        # With its `type`, this is what vLLM's renderer makes of token ids. Without, it is a deprecated raw prompt.
        rendered = {"type": "token", "prompt_token_ids": prompt.ids}
        try:
            self._engine.add_request(prompt.request.key, rendered, _sampling(prompt))
        except (ValueError, VLLMValidationError) as error:
            return Reply("error", error=f"vLLM refused the request: {first_line(error)}")
        return None

    def _finish(self, prompt: Encoded, started: float, output: Any, record: OnReply) -> None:
        completion = output.outputs[0]
        ending = providers.ending(completion.finish_reason)
        if ending not in ("complete", "length"):
            record(prompt.request, Reply("error", error=f"vLLM's reply broke off: {completion.finish_reason}"))
            return
        stopped = ending == "complete"
        ids = list(completion.token_ids[:-1] if stopped else completion.token_ids)
        tops = [{token: rival.logprob for token, rival in top.items()} for top in completion.logprobs]
        reply = self._chat.reply(prompt, ids, tops, stopped)
        reply.latency, reply.cached_tokens = time.monotonic() - started, output.num_cached_tokens or 0
        record(prompt.request, reply)


def _sampling(prompt: Encoded) -> Any:
    from vllm.sampling_params import RequestOutputKind, SamplingParams

    return SamplingParams(
        temperature=prompt.request.temperature,
        max_tokens=prompt.max_tokens,
        seed=prompt.request.local_seed,
        logprobs=TOP_LOGPROBS,
        detokenize=False,
        output_kind=RequestOutputKind.FINAL_ONLY,
    )


def _import_vllm(model: Model) -> Any:
    instead = f"or use hf:{model.spec.target}, which runs anywhere"
    if importlib.util.find_spec("vllm") is None:
        raise UsageError(f"{model.name} needs vLLM. Install the extra with `uv sync --extra vllm`, {instead}.")
    from vllm.platforms import current_platform

    if not current_platform.device_type:
        raise UsageError(f"vLLM finds no GPU for {model.name}. Run it on a machine that has one, {instead}.")
    return importlib.import_module("vllm")


load = Vllm
