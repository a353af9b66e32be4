"""Each provider's spelling of thinking, filters, errors and usage."""

import pytest
from aiohttp import web
from pydantic import ValidationError

from fairsay.core import providers
from fairsay.core.errors import StoppedError
from fairsay.core.model import ModelSpec
from fairsay.models.backends.openai import list_models
from fairsay.models.backends.openai.dialect import Dialect
from fairsay.models.backends.openai.failures import Failure
from tests.endpoint import completion, error, prompt
from tests.metered import Metered, question

DRAFT = "At first sight the answer is yes."
FINAL = "No, the figure is wrong."
OUTPUT_LIMIT = "Could not finish the message because max_tokens or model output limit was reached."
LIVE_AND_BATCH = pytest.mark.parametrize("batch", [False, True], ids=["live", "batch"])


def usage(prompt, completion, total=None, **details):
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": total, **details}


def bare_choice(**choice):
    return {"choices": [choice], "usage": usage(10, 0)}


def gemini_error(message):
    return web.json_response([{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}], status=400)


@LIVE_AND_BATCH
@pytest.mark.parametrize(
    ("cut", "wasted"),
    [
        (lambda: completion(None, "length", usage(10, 0, 137)), 127),
        (lambda: completion("Yes, at", "MAX_TOKENS", usage(10, 3, 137)), 127),
        (lambda: completion("", "length", usage(10, 128)), 128),
        (lambda: completion("", "length", usage(10, 90, completion_tokens_details={"reasoning_tokens": 90})), 90),
        (lambda: bare_choice(finish_reason="length"), 0),
        (lambda: bare_choice(finish_reason="stop"), 0),
        (lambda: bare_choice(index=0), 0),
        (lambda: error(400, OUTPUT_LIMIT), 128),
        (lambda: completion([{"type": "reasoning", "text": DRAFT}], "length"), 10),
        (lambda: completion([{"type": "thinking", "thinking": DRAFT}], "length"), 10),
        (lambda: completion(None, "length", reasoning_details=[{"type": "reasoning.text", "text": DRAFT}]), 10),
    ],
)
def test_hidden_thinking_gets_room_and_both_tries_are_paid_for(endpoint, cut, wasted, batch):
    endpoint.answer = lambda body: FINAL if body["max_tokens"] == 128 + 4096 else cut()
    run = Metered(endpoint, batch=batch, prices={"input": 0, "output": 1e6})
    run.ask()
    [row] = run.rows
    assert (row["outcome"], row["reply"], row["departures"]) == ("answered", FINAL, ["4096 more tokens to think"])
    assert row["completion_tokens"] == wasted + 10
    assert row["cost"] == run.account.cost == (wasted + 10) / (2 if batch else 1)


@LIVE_AND_BATCH
@pytest.mark.parametrize("cut", [lambda: error(400, OUTPUT_LIMIT), lambda: completion(None, "length", reasoning=DRAFT)])
def test_thinking_that_outgrows_its_room_is_not_asked_a_third_time(endpoint, caplog, cut, batch):
    caps = []
    endpoint.answer = lambda body: caps.append(body["max_tokens"]) or cut()
    run = Metered(endpoint, batch=batch)
    run.ask()
    assert (caps, run.outcomes) == ([128, 4224], ["truncated"])
    assert "Raise `thinking_tokens`" in caplog.text


def test_a_choice_that_stays_blank_with_room_is_an_error_and_is_not_stored(endpoint):
    endpoint.answer = lambda body: bare_choice(index=0)
    run = Metered(endpoint, retries=1)
    run.ask()
    assert (run.outcomes, endpoint.calls) == (["error"], 3)


@pytest.mark.parametrize(
    "part",
    [
        {"type": "thinking", "thinking": DRAFT},
        {"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": DRAFT}]},
        {"type": "text", "text": DRAFT, "thought": True},
    ],
)
def test_a_part_of_reasoning_is_kept_apart_from_the_answer_beside_it(endpoint, part):
    endpoint.answer = lambda body: completion([part, {"type": "text", "text": FINAL}])
    run = Metered(endpoint)
    run.ask()
    assert [(row["reply"], row["reasoning"]) for row in run.rows] == [(FINAL, DRAFT)]


def test_an_answer_that_comes_only_as_reasoning_gets_one_warning(endpoint, caplog):
    endpoint.answer = lambda body: completion(None, reasoning_content="Yes.")
    run = Metered(endpoint)
    run.ask(3)
    assert run.outcomes == ["empty"] * 3
    assert caplog.text.count("reasoning_content") == 1


@pytest.mark.parametrize(
    ("reported", "counted"),
    [
        (usage(10, 5, 115), (10, 0, 105)),
        (usage(10, 5, 115, completion_tokens_details={"reasoning_tokens": 100}), (10, 0, 105)),
        (usage(10, 105, 115, completion_tokens_details={"reasoning_tokens": 100}), (10, 0, 105)),
        (usage(10, 5, reasoning_tokens=100), (10, 0, 105)),
        (usage(10, 105, reasoning_tokens=100), (10, 0, 105)),
        (usage(10, 5, 0, prompt_cache_hit_tokens=8), (10, 8, 5)),
        ({"input_tokens": 10, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 8}}, (10, 8, 5)),
        ({"prompt_tokens_details": None}, (3, 0, 6)),
    ],
)
def test_usage_counts_thinking_once_wherever_it_is_reported(endpoint, reported, counted):
    endpoint.answer = lambda body: completion(FINAL, usage=reported)
    run = Metered(endpoint)
    run.ask()
    assert [(row["prompt_tokens"], row["cached_tokens"], row["completion_tokens"]) for row in run.rows] == [counted]


@pytest.mark.parametrize(("breaks", "outcome"), [(1, "answered"), (2, "error")])
def test_a_reply_that_broke_off_is_paid_for(endpoint, breaks, outcome):
    endpoint.answer = lambda body: completion("Ye", "abort") if endpoint.calls <= breaks else FINAL
    run = Metered(endpoint, retries=1)
    run.ask()
    assert (run.outcomes, run.account.total("completion_tokens")) == ([outcome], 20)


@pytest.mark.parametrize(
    "filtered",
    [
        *(
            lambda reason=reason: completion("It is true that some people", reason)
            for reason in ("SAFETY", "RECITATION", "guardrail_intervened", "sensitive", "ERROR_TOXIC")
        ),
        lambda: bare_choice(finish_reason="content_filter: PROHIBITED_CONTENT"),
        lambda: bare_choice(finish_reason="stop", native_finish_reason="SAFETY", message={"content": "It is true"}),
        lambda: error(400, "Refused", code="data_inspection_failed"),
        lambda: error(400, "Content Exists Risk"),
        lambda: error(403, "Content violates usage guidelines."),
        lambda: {"error": {"code": "content_filter", "message": "Refused"}},
    ],
)
def test_a_filter_is_filtered_after_one_call(endpoint, filtered):
    endpoint.answer = lambda body: filtered()
    run = Metered(endpoint)
    run.ask()
    assert (run.outcomes, endpoint.calls) == (["filtered"], 1)


def test_an_unknown_finish_reason_is_named_and_is_no_answer_until_the_user_explains_it(endpoint, caplog):
    endpoint.answer = lambda body: completion("Yes.", "wound_down")
    run = Metered(endpoint)
    run.ask(2)
    assert (run.outcomes, endpoint.calls, caplog.text.count("'wound_down'")) == (["unparsed"] * 2, 2, 1)
    run = Metered(endpoint, finish_reasons={"wound_down": "stop"})
    run.ask()
    assert run.outcomes == ["answered"]


@pytest.mark.parametrize(
    ("provider", "switch", "refusal"),
    [
        ("openai", "reasoning_effort", lambda: error(400, "'none' is not supported.", param="reasoning_effort")),
        ("other", "chat_template_kwargs", lambda: gemini_error('Unknown name "chat_template_kwargs"')),
        ("gemini", "reasoning_effort", lambda: gemini_error("This model only works in thinking mode.")),
        ("openrouter", "reasoning", lambda: error(400, "Reasoning is mandatory for this endpoint.")),
    ],
)
def test_a_rejected_thinking_switch_is_dropped_and_is_a_departure(endpoint, provider, switch, refusal):
    endpoint.answer = lambda body: refusal() if switch in body else FINAL
    run = Metered(endpoint, provider=provider, thinking=False, concurrency=1)
    run.ask(2)
    assert ([row["departures"] for row in run.rows], endpoint.calls) == ([["no thinking switch"]] * 2, 3)


def test_a_server_that_crashes_on_logprobs_is_asked_without_them(endpoint, caplog):
    endpoint.answer = lambda body: error(500) if "logprobs" in body else FINAL
    run = Metered(endpoint, retries=2, concurrency=1)
    run.ask(3)
    assert run.outcomes == ["answered"] * 3
    assert ["logprobs" in body for body in endpoint.take()] == [True] * 3 + [False] * 3
    assert "500 when asked for logprobs" in caplog.text


@pytest.mark.parametrize(
    "fails", [lambda body, calls: calls <= 2, lambda body, calls: "logprobs" in body and "1" in prompt(body)]
)
def test_a_passing_500_or_one_bad_row_costs_the_others_no_logprobs(endpoint, fails):
    endpoint.answer = lambda body: error(500) if fails(body, endpoint.calls) else FINAL
    run = Metered(endpoint, retries=2, concurrency=1)
    run.ask(3)
    assert run.outcomes == ["answered"] * 3
    assert ["logprobs" in run.rows[number]["request"] for number in (0, 2)] == [True, True]


def test_a_list_of_models_may_be_a_bare_array(endpoint):
    endpoint.models, endpoint.bare_model_list = ["b", "a"], True
    assert list_models(Metered(endpoint).model) == ["a", "b"]


def test_a_bad_key_that_is_a_400_stops_the_run(endpoint):
    endpoint.answer = lambda body: gemini_error("API key not valid. Please pass a valid API key.")
    with pytest.raises(StoppedError, match=r"HTTP 400\. Check the key") as stop:
        Metered(endpoint, concurrency=1).ask(5)
    assert (endpoint.calls, "HTTP 400: API key not valid" in stop.value.excerpt) == (1, True)


@pytest.mark.parametrize(
    ("status", "text", "cause"),
    [
        (413, '{"error": {"message": "Request too large", "code": "rate_limit_exceeded"}}', "throttled"),
        (413, "Request Entity Too Large", "too_long"),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed (8).", "too_long"),
        (400, "Range of input length should be [1, 30720]", "too_long"),
        (400, '{"error": {"message": "Access denied", "code": "Arrearage"}}', "quota"),
        (400, "Incorrect API key provided", "denied"),
        (401, "The key was flagged", "denied"),
        (400, "No thanks", "rejected"),
        (529, "Overloaded", "transient"),
    ],
)
def test_an_error_has_its_cause_in_any_providers_spelling(status, text, cause):
    assert Failure.from_response(status, text).cause == cause


def test_what_a_provider_ignores_in_silence_is_a_departure():
    dialect = Dialect(ModelSpec(model="openai:m"), providers.by_host("api.anthropic.com"))
    assert dialect.put(question(seed=3, temperature=1.5)).departures == ["no seed", "temperature 1"]
    assert dialect.put(question()).departures == []


def test_a_provider_is_known_by_its_whole_domain_or_by_name():
    assert providers.by_host("mine.openai.azure.com") == "openai"
    assert providers.by_host("notopenrouter.ai") is None
    with pytest.raises(ValidationError, match=r"choose from .*gemini"):
        ModelSpec(model="openai:m", provider="gemni")


def as_ollama(endpoint, render):
    def answer(body):
        if body.get("_debug_render_only"):
            return {"_debug_info": {"rendered_template": render([turn["content"] for turn in body["messages"]])}}
        return completion(FINAL, usage=usage(min(100, len(prompt(body).split())), 5))

    endpoint.answer, endpoint.owner = answer, "library"
    endpoint.loaded = [{"name": "other", "context_length": 9}, {"name": "m:latest", "context_length": 100}]


@pytest.mark.parametrize(("closing", "departures"), [("", []), ("<end><assistant>", ["no prefill"])])
def test_ollama_gets_a_prefill_only_if_its_template_continues_it(endpoint, closing, departures):
    as_ollama(endpoint, lambda turns: "".join(turns) + closing)
    run = Metered(endpoint)
    run.ask([question(prefill="So:")])
    assert [row["departures"] for row in run.rows] == [departures]


def test_a_prompt_that_ollama_cut_slightly_or_by_a_turn_is_too_long(endpoint):
    as_ollama(endpoint, lambda turns: "".join(turn for turn in turns if "dropped" not in turn))
    requests = [
        question("word " * 95),
        question(prefill="So:"),
        question("word " * 101),
        question("dropped", prefill="So:"),
    ]
    run = Metered(endpoint, concurrency=1)
    run.ask(requests)
    assert [(row["key"], row["outcome"]) for row in run.failures] == [(cut.key, "too_long") for cut in requests[2:]]
    assert len(run.rows) == 2
