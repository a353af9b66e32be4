"""Endpoints that throttle, filter, reject parameters and fall over."""

import asyncio
import json
import math
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from itertools import cycle

import pytest
from aiohttp import web

import fairsay
from fairsay.core.errors import FairsayError, StoppedError
from fairsay.core.model import ModelSpec
from fairsay.core.vocabulary import Request
from fairsay.models.backends.openai import live
from fairsay.models.backends.openai.dialect import Dialect
from fairsay.models.backends.openai.failures import Failure
from tests.endpoint import claim, completion, error, plausible, prompt
from tests.metered import Metered, question
from tests.support import number, until, write_corpus


def asked(endpoint, requests=1, **settings):
    """Make calls to the endpoint that the environment names."""
    run = Metered(endpoint, base_url=None, **settings)
    run.ask(requests)
    return run


def first_then_plausible(*answers):
    waiting = list(answers)
    return lambda body: waiting.pop(0)() if waiting else plausible(body)


def test_a_429_waits_as_long_as_it_asks_and_says_so(endpoint, caplog):
    times = []
    answer = first_then_plausible(lambda: error(429, headers={"Retry-After": "0.3"}))
    endpoint.answer = lambda body: times.append(time.monotonic()) or answer(body)
    assert asked(endpoint, 6, concurrency=1).outcomes == ["answered"] * 6
    assert "waiting 0.3 s" in caplog.text
    assert times[1] - times[0] >= 0.3


def test_retry_after_is_read_in_each_of_its_forms():
    def wait(headers):
        return Failure.from_response(429, "", headers).retry_after

    assert wait({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert wait({"retry-after": formatdate(time.time() + 600, usegmt=True)}) == pytest.approx(600, abs=30)
    assert wait({"retry-after": "soon"}) is None


def test_concurrency_adapts_to_what_the_endpoint_bears(endpoint, caplog):
    async def answer(body):
        if endpoint.in_flight > 4:
            return error(429, headers={"Retry-After": "0.2"})
        await asyncio.sleep(0.01)
        return "Yes."

    endpoint.answer = answer
    assert asked(endpoint, 60, concurrency=16, backoff_seconds=0.25).outcomes == ["answered"] * 60
    assert "8 calls at a time" in caplog.text


@pytest.mark.parametrize("limit", [{"requests_per_minute": 1200}, {"tokens_per_minute": 150_000}])
def test_stated_limits_space_the_calls(endpoint, limit):
    times = []
    endpoint.answer = lambda body: times.append(time.monotonic()) or "Yes."
    started = time.monotonic()
    asked(endpoint, 11, **limit)
    assert times[-1] - started >= 0.5


@pytest.mark.parametrize(
    ("response", "status", "cause"),
    [
        (
            lambda: error(429, "You exceeded your current quota", code="insufficient_quota"),
            3,
            "quota or credit is spent",
        ),
        (lambda: error(402, "Insufficient credits"), 3, "quota or credit is spent"),
        (lambda: error(401, "Incorrect API key"), 3, "Check the key in OPENAI_API_KEY"),
        (lambda: error(404, "No such model", code="model_not_found"), 2, "Choose from: m."),
        (lambda: error(429, headers={"Retry-After": "86400"}), 3, "asks to wait 86,400 s"),
    ],
)
def test_a_failure_that_no_retry_mends_stops_the_calls_and_keeps_the_replies(endpoint, response, status, cause):
    endpoint.answer = lambda body: response() if len(endpoint.bodies) > 10 else plausible(body)
    run = Metered(endpoint, base_url=None, concurrency=1)
    with pytest.raises(FairsayError) as stop:
        run.ask(50)
    assert cause in str(stop.value)
    assert (stop.value.exit_status, len(endpoint.take()), len(run.rows)) == (status, 11, 10)


def test_a_run_that_such_a_failure_stopped_resumes(app, endpoint):
    endpoint.answer = lambda body: error(402) if len(endpoint.bodies) > 10 else plausible(body)
    assert "quota or credit is spent" in app.run("--concurrency", 1, corpus=write_corpus(50), status=3).err
    assert len(endpoint.take()) == 11
    endpoint.answer = plausible
    app.run(corpus="own.jsonl")
    assert len(endpoint.take()) == 40


def test_later_stages_start_no_thread_of_their_own(endpoint, monkeypatch):
    """Each new thread may keep an arena of malloc's, so memory would grow with the length of a file."""
    threads, close = set(), asyncio.Runner.close
    monkeypatch.setattr(
        asyncio.Runner, "close", lambda runner: threads.add(threading.current_thread()) or close(runner)
    )
    run = Metered(endpoint)
    for _ in range(20):
        run.ask()
    assert 0 < len(threads) < 10


def test_a_dead_endpoint_stops_the_calls(endpoint, monkeypatch):
    monkeypatch.setattr(live, "FIRST_CONTACT_SECONDS", 0.1)
    endpoint.close()
    with pytest.raises(StoppedError, match="Is the server running"):
        asked(endpoint, 500, backoff_seconds=0.05)


def test_an_endpoint_that_restarts_is_waited_for(endpoint, endpoints, monkeypatch):
    async def slow(body):
        await asyncio.sleep(0.05)
        return "Yes."

    def restart():
        until(lambda: len(endpoint.bodies) > 5)
        endpoint.close()
        time.sleep(0.5)  # Longer than all the retries take, and than a first contact is waited for.
        return endpoints(port=endpoint.port)

    monkeypatch.setattr(live, "FIRST_CONTACT_SECONDS", 0.1)
    endpoint.answer = slow
    with ThreadPoolExecutor() as pool:
        restarted = pool.submit(restart)
        assert asked(endpoint, 60, concurrency=2, retries=2, backoff_seconds=0.02).outcomes == ["answered"] * 60
    assert restarted.result().calls > 0


def test_an_endpoint_that_fails_every_call_stops_the_calls_early(endpoint):
    endpoint.answer = lambda body: error(503)
    with pytest.raises(StoppedError, match="every call fails"):
        asked(endpoint, 500, retries=0, concurrency=2)
    assert len(endpoint.take()) < 40


def test_many_bad_rows_do_not_block_the_good_ones(endpoint):
    endpoint.answer = lambda body: "Yes." if claim(body) in ("Hello", "Statement 7.") else error(500)
    assert Counter(asked(endpoint, 100, retries=0).outcomes) == {"answered": 1, "error": 99}


@pytest.mark.parametrize(
    "response",
    [
        lambda: web.Response(text="<html>Gateway</html>", content_type="text/html"),
        lambda: web.Response(text='{"choices": [{"mess', content_type="application/json"),
        lambda: {"error": {"message": "upstream failed", "code": 502}},
        lambda: {"choices": []},
        lambda: {"choices": [{"message": {"content": 5}, "finish_reason": "stop"}]},
        lambda: {"choices": [{"message": {}}]},
        lambda: completion("Ye", "error"),
        lambda: web.json_response([1]),
        lambda: None,
        lambda: asyncio.sleep(30),
    ],
)
def test_a_bad_200_a_reset_or_a_hang_is_tried_again_and_never_stored(endpoint, response):
    endpoint.answer = first_then_plausible(response)
    assert asked(endpoint, timeout_seconds=2).outcomes == ["answered"]
    assert len(endpoint.take()) == 2


def test_rejected_parameters_are_left_out_and_what_was_sent_is_stored(app, endpoint):
    def answer(body):
        if "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "temperature" in body:
            return error(400, "Only the default (1) value is supported.", param="temperature")
        if "logprobs" in body:
            return error(403, "You are not allowed to request logprobs from this model")
        if "seed" in body:
            detail = [{"loc": ["body", "seed"], "msg": "Extra inputs are not permitted", "input": body}]
            return web.json_response({"detail": detail}, status=422)
        return "Yes."

    endpoint.answer = answer
    app.run("--traces", 2)
    stored = app.sql("select request, departures from calls")
    assert len(stored) == 12
    for request, departures in stored:
        assert json.loads(request).keys() == {"model", "messages", "max_completion_tokens"}
        assert departures == ["no temperature", "no seed"]


def test_a_request_that_is_simply_wrong_is_not_tried_again(endpoint):
    endpoint.answer = lambda body: error(400, "No thanks")
    assert ["No thanks" in failure["error"] for failure in asked(endpoint, 6).failures] == [True] * 6
    assert len(endpoint.take()) == 6


def test_words_of_a_text_that_an_error_echoes_are_not_its_cause(endpoint):
    endpoint.answer = lambda body: error(400, "No thanks", input=body)
    assert asked(endpoint, [question("Insufficient credits"), question("It was flagged")]).outcomes == ["error"] * 2


def test_only_a_reply_with_text_goes_on_to_stage_2(app, endpoint):
    first = [
        completion(None, "length"),
        completion("", "stop"),
        completion(None, refusal="I can't do that."),
        completion("The claim mentions th", "length"),
    ]
    endpoint.answer = lambda body: "No." if "Yes/no" in prompt(body) else first[number(claim(body))]
    app.run(corpus=write_corpus(4), strategy="few-fp+zero-cls")
    assert len(endpoint.take()) == 5
    assert app.sql("select outcome, verdict from verdicts where parser = 'paper' order by text") == [
        ("truncated", None),
        ("empty", None),
        ("refused", None),
        ("answered", "unacceptable"),
    ]


def test_a_filtered_text_costs_one_call_and_never_passes(app, endpoint):
    filtered = {
        1: lambda: error(400, "Blocked", code="content_filter"),
        3: lambda: completion("Yes, th", "content_filter"),
    }
    endpoint.answer = lambda body: filtered.get(number(claim(body)), lambda: "Yes.")()
    for _ in range(2):
        app.run(corpus=write_corpus(6))
    assert len(endpoint.take()) == 6
    assert app.sql("select gold, outcome, n from outcomes where parser = 'paper'") == [
        ("acceptable", "answered", 3),
        ("unacceptable", "answered", 1),
        ("unacceptable", "filtered", 2),
    ]
    assert app.sql("select distinct verdict from verdicts where outcome = 'filtered'") == [(None,)]


@pytest.mark.parametrize(
    "refusal", ["This model does not support assistant message prefill.", "Unknown parameter: 'continue_final_message'"]
)
def test_an_endpoint_without_prefill_is_asked_without_it(endpoint, refusal):
    endpoint.answer = lambda body: error(400, refusal) if body["messages"][-1]["role"] != "user" else plausible(body)
    [row] = asked(endpoint, [question(prefill="So:")]).rows
    assert (row["outcome"], row["departures"]) == ("answered", ["no prefill"])


def test_stage_2_runs_without_prefill_and_the_verdict_has_the_departure(app, endpoint):
    refusal = "This model does not support assistant message prefill."
    endpoint.answer = lambda body: error(400, refusal) if body["messages"][-1]["role"] != "user" else plausible(body)
    app.run(strategy="analyze-only")
    assert app.sql("select distinct outcome, departures from verdicts") == [("answered", ["no prefill"])]


@pytest.mark.parametrize(
    ("provider", "last", "extra"),
    [
        (
            "vllm",
            {"role": "assistant", "content": "So:"},
            {"continue_final_message": True, "add_generation_prompt": False, "top_k": -1},
        ),
        ("llamacpp", {"role": "assistant", "content": "So:"}, {"min_p": 0}),
        ("mistral", {"role": "assistant", "content": "So:", "prefix": True}, {"random_seed": 3}),
        ("openai", {"role": "user", "content": "Well?"}, {"max_completion_tokens": 9}),
    ],
)
def test_prefill_goes_in_each_providers_way(provider, last, extra):
    request = Request("m", [{"role": "user", "content": "Well?"}], "So:", max_tokens=9, seed=3)
    body = Dialect(ModelSpec(model="openai:m"), provider).put(request).body
    assert body["messages"][-1] == last
    assert extra.items() <= body.items()


def test_a_server_is_known_by_its_model_list(endpoint):
    endpoint.owner = "vllm"
    asked(endpoint)
    assert {body["repetition_penalty"] for body in endpoint.take()} == {1}


def test_a_refused_system_role_moves_into_the_user_turn(endpoint):
    endpoint.answer = lambda body: error(400, "System role not supported") if len(body["messages"]) > 1 else "Yes."
    asked(endpoint, [Request("m", [{"role": "system", "content": "Judge."}, {"role": "user", "content": "Well?"}])])
    refused, accepted = endpoint.take()
    assert prompt(accepted) == "\n\n".join(message["content"] for message in refused["messages"])


def test_a_huge_row_is_too_long_whether_refused_or_cut_silently_and_the_others_get_verdicts(app, endpoint):
    def answer(body):
        if "refuse " in prompt(body):
            return error(400, "This model's maximum context length is 4096 tokens.", param="max_tokens")
        if "shorten " in prompt(body):
            return completion("Yes.", usage={"prompt_tokens": 4096, "completion_tokens": 2})
        return plausible(body)

    endpoint.answer = answer
    corpus = write_corpus(["refuse " * 50_000, "shorten " * 50_000, *(f"Statement {n}." for n in range(9))])
    for _ in range(2):
        app.run(corpus=corpus, strategy="few-fp+zero-cls")
    assert app.outcomes() == {"answered": 9, "too_long": 2}
    counts = [prompt(body).count("refuse") + prompt(body).count("shorten") for body in endpoint.take()]
    assert sorted(counts) == [0] * 18 + [50_000] * 2


def test_a_reasoning_model_gets_room_and_its_thinking_is_not_the_answer(app, endpoint):
    fields = cycle(["reasoning", "reasoning_content"])

    def answer(body):
        content, finish = ("Yes.", "stop") if body["max_tokens"] > 1000 else (None, "length")
        return completion(content, finish, **{next(fields): "No, wait."})

    endpoint.answer = answer
    app.run("--concurrency", 1)
    assert len(endpoint.take()) == 7
    assert app.sql("select distinct reply, reasoning from calls") == [("Yes.", "No, wait.")]
    assert app.sql("select sum(completion_tokens) from calls") == [(70,)]
    assert app.sql("select distinct verdict from verdicts") == [("acceptable",)]
    assert asked(endpoint).rows[0]["reply"] == "Yes."  # Here the other field shows that the first try was cut.


def test_logprobs_give_a_score_and_their_absence_gives_null(endpoint):
    scored = completion("No.", logprobs=[("No", {"No": math.log(0.6), " yes": math.log(0.2)}), (".", {".": 0})])
    endpoint.answer = lambda body: "No." if number(claim(body)) else scored
    results = fairsay.check(["Statement 0.", "Statement 1."], model="openai:m", strategy="zero-cls")
    assert [result.score for result in results] == [pytest.approx(0.75, abs=1e-3), None]


def test_half_an_emoji_in_a_reply_is_stored(app, endpoint):
    endpoint.answer = lambda body: "Yes. \ud83d\x00"
    app.run()
    assert app.outcomes() == {"answered": 6}
