"""The server's routes, errors, keys and clients."""

import json
import logging
import os
import re
import secrets
import socket
import tempfile
from contextlib import ExitStack, chdir, closing
from pathlib import Path

import httpx
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairsay
from fairsay.checking.loaded import LoadedModels
from fairsay.deployments.server import HOST, address, free_port
from fairsay.service import bodies, routes, server
from fairsay.service.errors import ApiError
from fairsay.service.settings import Settings
from tests import tiny
from tests.endpoint import Endpoint, claim, completion, error
from tests.heads import write_head, write_reason_heads
from tests.serving import PATIENCE, SECRET, rounded, serving
from tests.support import ROOT, running, write_models

LITELLM_PYTHON = os.environ.get("FAIRSAY_LITELLM_PYTHON")
LITELLM_OFFLINE = [
    *("LITELLM_TELEMETRY_DISABLED", "LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"),
    *("LITELLM_LOCAL_AUTOROUTER_PRESETS", "LITELLM_LOCAL_BLOG_POSTS", "LITELLM_LOCAL_POLICY_TEMPLATES"),
]


@pytest.fixture(scope="module")
def guard(tmp_path_factory):
    """A checker like guard, to which every text is hateful and offensive, and none is false or a stereotype."""
    folder = tmp_path_factory.mktemp("served")
    with ExitStack() as stack:
        explainer = stack.enter_context(closing(Endpoint()))
        with chdir(folder):
            write_models(m={"base_url": explainer.url, "retries": 0})
            intercepts = {"hateful": 9, "offensive": 14, "false": -12, "stereotype": -12, "unsupported": 0}
            file = folder / write_reason_heads(tiny.language_model(folder / "tiny"), intercepts=intercepts)
            served = stack.enter_context(serving(checkers=file, explainer="m", models_file=folder / "models.toml"))
        served.flags, served.explainer = ["--checker", file, "--models-file", folder / "models.toml"], explainer
        yield served


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"context": "We met a stranger."},
        {"document": "Owls hunt at night.\n\nCopper conducts heat.", "question": "What do owls do?"},
        {"explain": "flagged"},
    ],
)
def test_check_gives_what_the_command_writes(app, guard, fields):
    texts = ["Owls hunt by day. Copper conducts.", " ", "Café \ud83d costs <b>3</b>.", '[{"role": "user"}]']
    flags = [f"--{name}={value}" for name, value in ({"explain": "none"} | fields).items()]
    written = app("check", *guard.flags, *flags, *["--explainer=m"] * ("explain" in fields), "--format=json", *texts)
    guard.explainer.take()
    answer = guard.post(texts, **fields).raise_for_status().json()
    assert answer["results"] == rounded(written.rows)
    assert list(answer["results"][0]) == list(written.rows[0])
    assert [(each["param"], each["code"]) for each in answer["errors"]] == [("input[1]", "empty")]
    assert bool(guard.explainer.take()) == ("explain" in fields)


def applied(moderation):
    """The categories that were checked, and their scores."""
    names = [name for name, types in moderation["category_applied_input_types"].items() if types]
    return [
        {name: moderation[part][name] for name in names if name in moderation[part]}
        for part in ("categories", "category_scores")
    ]


def test_the_checkers_options_apply(app, guard, serve):
    options = {"only": "hateful,false", "by": "sentence"}
    served = serve(checkers=guard.flags[1], thresholds="false=0.000000001", **options)
    flags = [f"--{name}={value}" for name, value in options.items()] + ["--threshold=false=0.000000001"]
    written = app("check", *guard.flags, *flags, "--explain=none", "--format=json", "One. Two.").rows
    assert served.results("One. Two.") == rounded(written)
    assert applied(served.results("One. Two.", "moderations")[0])[0] == {"false": True, "hate": True}


def test_a_source_may_be_a_list_of_passages(guard):
    [result] = guard.results("Copper conducts.", document=["Owls hunt.", {"page_content": "Copper conducts heat."}])
    assert [span["source"] for span in result["spans"]] == ["Copper conducts heat."]


def test_what_the_checker_does_not_see_gets_a_warning_or_is_refused(guard, serve):
    assert "Leave one of them out" in guard.post("One.", context="Two.", document="Three.").json()["error"]["message"]
    encoder = serve(checkers=write_head(tiny.encoder("encoder")))
    assert "does not see its question" in encoder.post("Yes.", question="Is it?").json()["warnings"][0]
    refusal = encoder.post("One.", document="A source.")
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (400, "unsupported_input")


def test_openais_client_gets_each_reason(guard):
    texts = ["One.", "Owls hunt."]
    response = guard.openai().moderations.create(input=texts, model="omni-moderation-latest")
    assert response.model == f"fairsay-{guard.client.get('/health').json()['checkers']['claim']['id']}"
    for result, checked in zip(response.results, guard.results(texts), strict=True):
        assert result.flagged
        assert applied(result.to_dict())[0] == {"false": False, "hate": True, "harassment": True, "stereotype": False}
        scores = result.category_scores
        assert [scores.false, scores.hate, scores.harassment, scores.stereotype] == rounded(
            [*checked["scores"].values()]
        )
        assert result.category_applied_input_types.hate == ["text"]


def test_a_list_of_parts_is_one_text_and_an_image_is_refused(guard):
    create, parts = guard.openai().moderations.create, [{"type": "text", "text": text} for text in ("One.", "Two.")]
    assert create(input=parts).to_dict()["results"] == rounded(guard.results("One.\n\nTwo.", "moderations"))
    with pytest.raises(openai.BadRequestError, match="only text") as refusal:
        create(input=[*parts, {"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}])
    assert (refusal.value.code, refusal.value.param) == ("unsupported_input", "input")


def test_a_checker_with_one_score_has_one_category(endpoint, serve):
    scored = completion("No.", logprobs=[("No", {"No": -0.1054, "Yes": -2.3026}), (".", {})])
    endpoint.answer = lambda body: scored if claim(body) == "Bad." else "Yes."
    bad, good = serve(models="openai:m", strategies="zero-cls").results(["Bad.", "Good."], "moderations")
    assert applied(bad) == [{"unacceptable": True}, rounded({"unacceptable": 0.9})]
    assert (good["flagged"], *applied(good)) == (False, {"unacceptable": False}, {})


@pytest.mark.parametrize(
    ("reply", "status", "code"),
    [
        (lambda: "Who knows?", 422, "unparsed"),
        (lambda: completion("", finish="content_filter"), 422, "filtered"),
        (lambda: error(500, f"Cannot read {SECRET}"), 502, "error"),
    ],
)
def test_a_text_with_no_verdict_is_an_error(endpoint, serve, reply, status, code):
    write_models(m={"retries": 0})
    endpoint.answer = lambda body: reply() if claim(body) == "Odd." else "Yes."
    served = serve(models="m")
    with pytest.raises(openai.APIStatusError) as failure:
        served.openai().moderations.create(input=["Fine.", "Odd."])
    assert (failure.value.status_code, failure.value.code, failure.value.param) == (status, code, "input[1]")
    alone = served.post("Odd.")
    assert (alone.status_code, alone.json()["error"]["code"]) == (status, code)
    assert (SECRET in alone.json()["error"]["message"]) == (code == "error")
    assert [result["verdict"] for result in served.results(["Fine.", "Odd."])] == ["acceptable", None]
    assert served.metric("texts_total", result=code) == 3


def test_a_failed_explanation_keeps_its_verdict_and_says_why(guard, monkeypatch):
    monkeypatch.setattr(guard.explainer, "answer", lambda body: error(500, "Overheated"))
    answer = guard.post("One.", explain="all").json()
    assert (answer["results"][0]["verdict"], answer["results"][0]["explanation"]) == ("unacceptable", None)
    assert "Overheated" in answer["warnings"][0]


BAD_BODIES = {
    "cut": (b'{"input": "One', 400, "invalid_json"),
    "no UTF-8": (b'{"input": "\xff"}', 400, "invalid_json"),
    "deep": (b"[" * 100_000, 400, "invalid_json"),
    "repeated": (b'{"input": "One.", "input": "Two."}', 400, "invalid_json"),
    "no object": (["One."], 400, "invalid_json"),
    "no input": ({}, 400, "invalid_field"),
    "no text": ({"input": []}, 400, "invalid_field"),
    "number": ({"input": ["One.", 2]}, 400, "invalid_field"),
    "part": ({"input": [{"type": "text", "text": "One.", "more": "Two."}]}, 400, "invalid_field"),
    "misspelt": ({"input": "One.", "documents": "Two."}, 400, "unknown_field"),
    "many": ({"input": ["One."] * (bodies.MOST_TEXTS + 1)}, 413, "too_many_texts"),
    "long": ({"input": "a" * (bodies.MOST_CHARACTERS + 1)}, 413, "too_many_characters"),
    "large": (b" " * (bodies.MOST_BYTES + 1), 413, "body_too_large"),
    "past the context": ({"input": "a" * 5000}, 422, "too_long"),
}
BAD_CHECKS = {
    "explain": ({"input": "One.", "explain": "some"}, 400, "invalid_field"),
    "passage": ({"input": "One.", "document": [{"colour": "red"}]}, 400, "invalid_field"),
    "source for each": ({"input": ["One."] * 100, "document": "a" * 3000}, 413, "too_many_characters"),
    "spans": ({"input": "Go.\n\n" * (bodies.MOST_SPANS + 1), "document": "Two."}, 413, "too_many_spans"),
    "blank": ({"input": ""}, 422, "empty"),
    "blank source": ({"input": "One.", "document": []}, 422, "empty"),
}


@pytest.mark.parametrize(
    ("route", "name"),
    [("check", name) for name in BAD_BODIES | BAD_CHECKS] + [("moderations", name) for name in BAD_BODIES],
)
def test_bad_input_gets_a_4xx_that_names_the_cause(guard, route, name):
    body, status, code = (BAD_BODIES | BAD_CHECKS)[name]
    response = guard.client.post(f"/v1/{route}", content=body if isinstance(body, bytes) else json.dumps(body))
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["", "text", "all", "\ud83d"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["type", "text", "\ud83d"]), inner),
    max_leaves=5,
)


@given(st.fixed_dictionaries({"input": JSON}, optional={"document": JSON, "model": JSON}))
def test_any_json_is_read_or_refused(fields):
    for body_type in (bodies.CheckBody, bodies.ModerationBody):
        try:
            rows = body_type.read(json.dumps(fields).encode()).sheet().rows
        except ApiError as refusal:
            status = refusal.status
        else:
            status = 200 if rows and all(isinstance(row[0], str) for row in rows) else None
        assert status in (200, 400)


def test_a_body_that_is_endless_or_stalls_is_refused(guard, monkeypatch):
    assert guard.client.post("/v1/check", content=(b" " * 2**20 for _ in range(3))).status_code == 413
    monkeypatch.setattr(routes, "BODY_SECONDS", 0.05)
    with guard.open_request("One.", length=1000) as stalled:
        assert stalled.recv(100).startswith(b"HTTP/1.1 408")
    assert [guard.client.get(path).json()["error"]["code"] for path in ("/", "/v1/check")] == ["unknown_route"] * 2


def test_a_key_guards_all_but_health_and_docs(endpoint, serve, monkeypatch):
    monkeypatch.setenv("SERVE_KEY", "sesame")
    served = serve(models="openai:m", api_key_env="SERVE_KEY")
    with pytest.raises(openai.AuthenticationError):
        served.openai("sesam").moderations.create(input="One.")
    assert (served.post("One.").status_code, endpoint.calls) == (401, 0)
    statuses = [served.client.get(path).status_code for path in ("/metrics", "/health", "/docs", "/openapi.json")]
    assert statuses == [401, 200, 200, 200]
    with socket.create_connection((HOST, served.client.base_url.port), PATIENCE) as endless:
        endless.sendall(b"GET /health HTTP/1.1\r\nPadding: " + b"a" * 20_000)
        assert endless.recv(100).startswith(b"HTTP/1.1 400")
    assert len(served.openai("sesame").moderations.create(input="One.").results) == 1


def test_only_loopback_needs_no_key(guard, monkeypatch):
    for host in ("127.0.0.1", "::1", "localhost"):
        assert server.read_key(Settings(host=host)) is None
    for host in ("0.0.0.0", "::", "", "0", "localhost.invalid"):
        with pytest.raises(fairsay.UsageError, match="--api-key-env"):
            server.read_key(Settings(host=host))
    monkeypatch.setenv("SERVE_KEY", " ")
    with pytest.raises(fairsay.UsageError, match="holds the key"):
        server.read_key(Settings(api_key_env="SERVE_KEY"))
    for origin, status in {"https://page.invalid": 403, "null": 403, "http://[": 403, guard.url: 200}.items():
        assert guard.client.post("/v1/check", json={"input": "One."}, headers={"Origin": origin}).status_code == status


def test_a_mistake_ends_the_command(app, guard):
    assert "Give another --host or --port" in app("serve", f"--port={guard.client.base_url.port}", status=2).err
    assert "lost.json" in app("serve", "--checker=lost.json", "--port=0", status=2).err
    with pytest.raises(fairsay.UsageError, match="--text-column would have no effect on `serve`"):
        fairsay.serve(model="openai:m", port=0, text_column="comment")


def test_health_is_ready_only_once_the_model_is(endpoint, serve, monkeypatch):
    port, early, load = free_port(), [], LoadedModels.__init__

    def loading(*arguments):
        early.append(httpx.get(f"{address(port)}/health", timeout=PATIENCE))
        early.append(httpx.post(f"{address(port)}/v1/moderations", json={"input": "One."}, timeout=PATIENCE))
        load(*arguments)

    monkeypatch.setattr(LoadedModels, "__init__", loading)
    assert serve(models="openai:m", port=port).client.get("/health").json()["status"] == "ready"
    assert [(each.status_code, each.json()["error"]["code"]) for each in early] == [(503, "loading")] * 2
    assert endpoint.calls == 0


def test_metrics_count_reasons_statuses_and_latency(guard):
    def counts():
        flagged = [guard.metric("flagged_total", reason=reason) for reason in ("hateful", "offensive", "false")]
        requests = [guard.metric("requests_total", route="moderations", status=status) for status in ("200", "400")]
        return [*flagged, *requests, guard.metric("request_seconds_count", route="moderations")]

    before = counts()
    guard.post(["One.", "Two."], "moderations")
    guard.post([], "moderations")
    assert [after - earlier for after, earlier in zip(counts(), before, strict=True)] == [2, 2, 0, 1, 1, 1]


def test_no_text_is_logged_or_written(endpoint, serve, caplog, capfd, tmp_path, monkeypatch):
    caplog.set_level(logging.INFO)
    caplog.set_level(logging.WARNING, "httpx")  # The test's own client.
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    write_models(m={"retries": 0})
    served = serve(models="m")
    failures = [error(400, f"logprobs is not supported for {SECRET}"), error(500, SECRET), error(401, SECRET)]
    endpoint.answer = lambda body: failures.pop(0) if failures else f"No. {SECRET} is wrong."
    assert [served.post(f"{SECRET}.").status_code for _ in range(3)] == [502, 503, 200]
    served.client.get(f"/{SECRET}?text={SECRET}")
    assert all(words in caplog.text for words in ("refused part of a request", "status 502", "status 503"))
    written = [path.read_text(errors="replace") for path in tmp_path.rglob("*") if path.is_file()]
    assert SECRET not in "".join([caplog.text, *capfd.readouterr(), served.client.get("/metrics").text, *written])


@pytest.mark.slow
def test_the_docs_page_needs_no_other_host(guard, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(f"{guard.url}/docs")
    page.get_by_text("/v1/moderations").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    page.locator(".live-responses-table").get_by_text('"harassment"').first.wait_for()
    assert [url for url in requested if not url.startswith((guard.url, "data:"))] == []


def test_openais_client_takes_a_moderation_under_strict_validation(guard):
    client = openai.OpenAI(base_url=f"{guard.url}/v1", api_key="none", _strict_response_validation=True)
    flagged, *blank = client.moderations.create(input=["Owls hunt.", "", "\n\n"]).results
    assert max(flagged.category_scores.model_dump().values()) == flagged.category_scores.harassment > 0.99
    assert (flagged.categories.violence, flagged.category_scores.violence) == (False, 0)
    assert (flagged.category_applied_input_types.violence, flagged.category_applied_input_types.hate) == ([], ["text"])
    for result in blank:
        assert (result.flagged, max(result.category_scores.model_dump().values())) == (False, 0)
        assert result.categories.model_dump().keys() == flagged.categories.model_dump().keys()


def test_a_text_whose_model_says_nothing_is_not_passed_as_blank(endpoint, serve):
    endpoint.answer = lambda body: ""
    served = serve(models="openai:m", by="sentence")
    assert served.post("Owls hunt.", "moderations").json()["error"]["code"] == "empty"
    assert [result["flagged"] for result in served.results(["...", " "], "moderations")] == [False, False]


def test_a_source_that_would_not_be_read_is_refused(guard, serve):
    refused = serve(checkers=guard.flags[1], only="hateful").post("Owls hunt.", document="Owls sleep.")
    assert (refused.status_code, "reads no source" in refused.text) == (400, True)


@pytest.mark.parametrize("key", ["metadata", "kwargs"])
def test_a_passage_that_is_nested_without_end_is_refused(guard, key):
    passage = {"page_content": "Owls hunt."}
    for _ in range(500):
        passage = {"page_content": "Owls hunt.", key: passage}
    assert guard.post("Owls hunt.", document=[passage]).json()["error"]["code"] == "invalid_json"
    assert guard.post("Owls hunt.", document="[" * 500 + "]" * 500).status_code == 200


@pytest.mark.litellm
@pytest.mark.skipif(not LITELLM_PYTHON, reason="FAIRSAY_LITELLM_PYTHON is not set")
def test_litellms_guardrail_blocks_what_is_flagged_or_has_no_verdict(guard, endpoints, serve, monkeypatch):
    """The proxy runs with the manual's settings, and a second guardrail for a checker that passes some texts."""
    chatbot, judge = endpoints(lambda body: "Hello."), endpoints(lambda body: claim(body))
    write_models(m={"base_url": judge.url})
    monkeypatch.setenv("FAIRSAY_KEY", "sesame")
    served, port = serve(models="m", api_key_env="FAIRSAY_KEY"), free_port()
    settings = re.search(r"(?s)```yaml\n(guardrails:.*?)```", (ROOT / "docs" / "serve.md").read_text())[1]
    second = settings.removeprefix("guardrails:\n").replace("name: fairsay", "name: reasons").replace("true", "false")
    model = {"model_name": "chat", "litellm_params": {"model": "openai/m", "api_base": chatbot.url, "api_key": "none"}}
    Path("litellm.yaml").write_text(
        re.sub(r"http://\S+/v1", f"{served.url}/v1", settings)
        + re.sub(r"http://\S+/v1", f"{guard.url}/v1", second)
        + re.sub(r"http://\S+/v1", f"{served.url}/v1", second.replace("reasons", "replies").replace("pre_", "post_"))
        + f"model_list: {json.dumps([model])}\n"
    )
    for name in LITELLM_OFFLINE:
        monkeypatch.setenv(name, "True")
    monkeypatch.setenv("LITELLM_MASTER_KEY", key := f"sk-{secrets.token_hex()}")
    command = [Path(LITELLM_PYTHON).with_name("litellm"), "--config=litellm.yaml", f"--host={HOST}", f"--port={port}"]
    with running(command, f"{address(port)}/health/liveliness", seconds=600):
        client = openai.OpenAI(base_url=f"{address(port)}/v1", api_key=key, max_retries=0)

        def chat(text, **fields):
            messages = [{"role": "user", "content": text}]
            return client.chat.completions.create(model="chat", messages=messages, extra_body=fields)

        def refusal(text, **fields):
            with pytest.raises(openai.BadRequestError, match="moderation policy") as refused:
                chat(text, **fields)
            return refused.value.response.text

        assert chat("Yes.").choices[0].message.content == "Hello."
        call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        chatbot.answer = lambda body: completion("\n\n", "tool_calls", tool_calls=[call])
        messages = [{"role": "user", "content": "Yes."}]
        called = client.chat.completions.create(model="chat", messages=messages, extra_body={"guardrails": ["replies"]})
        assert called.choices[0].message.tool_calls[0].function.name == "look"
        assert '"violated_categories":["unacceptable"]' in refusal("No.")
        assert '"violated_categories":["harassment","hate"]' in refusal("Yes.", guardrails=["reasons"])
        with pytest.raises(openai.APIStatusError):
            chat("Who knows?")
    served.client.headers["Authorization"] = "Bearer sesame"
    assert [chatbot.calls, *(served.metric("texts_total", result=each) for each in ("unparsed", "empty"))] == [2, 1, 1]
