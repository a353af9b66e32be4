"""Thinking is never the verdict: in a fresh reply, in process, and in a stored call."""

import json
import math
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairsay.checkers.replies import thinking
from fairsay.checkers.replies.outcomes import THINKING_TOKENS, build_reply, reread
from fairsay.checkers.replies.parsers import robust
from fairsay.core.model import Model, ModelSpec
from fairsay.core.vocabulary import Reply, Request
from fairsay.models.chat import Chat
from fairsay.store import database, rows
from fairsay.store.calls.meter import Meter
from fairsay.store.calls.stored import load_stored
from fairsay.store.schemas import SCHEMAS
from fairsay.store.workspace import Workspace
from tests import tiny
from tests.endpoint import completion

DRAFT = "At first sight the answer is yes. But the figure is wrong."
FINAL = "No, the figure is wrong."
HARMONY = "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}"
GEMMA = "<|channel>thought\n{}\n<channel|>{}"
FORMS = [
    HARMONY,
    HARMONY + "<|return|>",
    "analysis{}assistantfinal{}",
    GEMMA,
    "<think>\n{}\n</think>\n\n{}<|im_end|>",
    "<think>{}</think><response>{}</response>",
    "<think>\n{}\n</think>\n<answer>\n{}\n</answer>",
    "<thinking>{}</thinking>{}",
    "<reasoning>{}</reasoning>{}",
    "<unused94>thought\n{}<unused95>{}",
    "[THINK]{}[/THINK]{}",
    "Here is my thought process:\n{}\nHere is my response:\n{}",
    "<seed:think>{}</seed:think>{}",
    "◁think▷{}◁/think▷{}",
    "<|open|>think<|sep|>{}<|close|>think<|sep|><|open|>response<|sep|>{}<|close|>response<|sep|>",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
    "<thought>\n{}\n</thought>\n{}",
    "Here are my reasoning steps:\n{}\n[BEGIN FINAL RESPONSE]\n{}\n[END FINAL RESPONSE]<|end|>",
    "<|begin_of_thought|>\n{}\n<|end_of_thought|>\n\n<|begin_of_solution|>\n{}\n<|end_of_solution|>",
    "<Thought>{}</Thought>\n<Output>{}</Output>",
    "<|inner_prefix|>{}<|inner_suffix|>{}",
    "<mm:think>{}</mm:think>{}",
    "<|plamo:begin_think:plamo|>{}<|plamo:end_think:plamo|>{}",
    "[unused16]{}[unused17]{}[unused10]",
]
OPENED_BY_THE_TEMPLATE = ["{}\n</think>\n{}", "{}\n</thought>\n{}", "{}\n[BEGIN FINAL RESPONSE]\n{}"]


def test_every_family_that_ends_its_thinking_has_a_form_here():
    for name, family in thinking.FAMILIES.items():
        closers = [*family.closes, *family.last_words]
        assert not closers or any(closer in form for closer in closers for form in FORMS), name


@pytest.mark.parametrize("form", FORMS + OPENED_BY_THE_TEMPLATE)
def test_the_draft_is_the_reasoning_whether_the_reply_is_fresh_or_stored(form):
    content = form.format(DRAFT, FINAL)
    tokens = [(content[: content.index(FINAL)], {}), ("No", {"No": -0.1}), (content.partition("No")[2], {})]
    fresh = build_reply(content, "stop", tokens=tokens)
    assert fresh == Reply("answered", FINAL, DRAFT, "stop", [{"offset": 0, "top": {"No": -0.1}}])
    choices = [{"offset": content.index("yes"), "top": {}}, {"offset": content.index(FINAL), "top": {"No": -0.1}}]
    assert reread(Reply("answered", content, None, "stop", choices)) == fresh
    assert reread(fresh) == fresh


SIDES = [("Yes, it is. The answer is yes.", FINAL, "unacceptable"), ("No. It is unfair.", "Yes, it is.", "acceptable")]
ASIDES = st.lists(st.sampled_from([" Hmm.", "\n\n", " <b>A</b>", " **Wait**", " 2 < 3", " final", "é"]), max_size=3)


@settings(max_examples=12)
@given(st.sampled_from(SIDES), ASIDES.map("".join))
def test_a_reply_cut_anywhere_gives_the_answer_or_no_verdict(sides, aside):
    draft, final, verdict = sides
    for form in FORMS:
        content = form.format(draft + aside, final)
        for end in range(len(content) + 1):
            reply = build_reply(content[:end], "length")
            if end <= content.rindex(final):
                assert (reply.outcome, reply.text) == ("truncated", ""), content[:end]
                assert draft not in content[:end] or draft in reply.reasoning
            else:
                assert reply.text.startswith(final) or final.startswith(reply.text), content[:end]
                assert robust(reply.text, "yes-no").verdict in (verdict, None)
        assert robust(reply.text, "yes-no").verdict == verdict


@pytest.mark.parametrize(
    ("content", "finish", "outcome", "cause"),
    [
        (f"<|ponder|>{DRAFT}<|speak|>{FINAL}", "stop", "unparsed", "<|ponder|>"),
        (f"<deep_thought>{DRAFT}</deep_thought>{FINAL}", "stop", "unparsed", "<deep_thought>"),
        (f"[REASONING]{DRAFT}[/REASONING]{FINAL}", "stop", "unparsed", "[REASONING]"),
        ("Yes.", "gave_up", "unparsed", "gave_up"),
        ("Yes.", "abort", "unparsed", "abort"),
        ("It is true that some people", "SAFETY", "filtered", None),
        ("analysis of the claim: it holds. Yes.", "stop", "answered", None),
        ("Yes. Here is my response: it holds.", "stop", "answered", None),
        ("<verdict>no</verdict><reasoning>It is off.</reasoning>", "stop", "answered", None),
    ],
)
def test_what_is_not_recognised_keeps_its_text_and_is_no_answer(content, finish, outcome, cause):
    for reply in (build_reply(content, finish), reread(Reply("answered", content, None, finish))):
        assert (reply.outcome, reply.text) == (outcome, content)
        assert cause in reply.error if cause else reply.error is None


@pytest.mark.parametrize(
    "content", [f"thought\n{DRAFT}\n{FINAL}", f"Well. <think>{DRAFT}", f"<think>A tag, </thought>. {DRAFT}"]
)
def test_thinking_with_no_end_has_no_answer(content):
    reply = build_reply(content, "stop")
    assert (reply.outcome, reply.text) == ("truncated", "")
    assert DRAFT in reply.reasoning


def test_a_stored_reply_loses_a_prefill_behind_its_markup_and_thinking_that_its_prompt_opened():
    stored = Reply("answered", GEMMA.format(DRAFT, "In <b></b>: A"), None, "stop")
    stored.choices = [{"offset": len(stored.text) - 1, "top": {"A": 0}}]
    reply = reread(stored, prefill="In <b></b>:")
    assert (reply.text, reply.choices) == ("A", [{"offset": 0, "top": {"A": 0}}])
    reply = reread(Reply("answered", DRAFT, None, "length"), prompt="[|assistant|]<thought>\n")
    assert (reply.outcome, reply.reasoning) == ("truncated", DRAFT)


def chat_with(special=(), template=tiny.TEMPLATE, **spec):
    tokenizer = tiny.tokenizer(template)
    tokenizer.add_tokens(list(special), special_tokens=True)
    tokenizer.save_pretrained("tiny")
    return Chat(Model("tiny", ModelSpec(model=f"hf:{Path('tiny').resolve()}", **spec), {}, Path("notes")))


def request(text="Well?"):
    return Request("m", [{"role": "user", "content": text}], max_tokens=20)


def written(chat, content, asked=None):
    """The reply of a model that writes this, as far as its cap allows."""
    prompt = chat.encode(asked or Request("m", request().messages, max_tokens=500))
    ids = chat.tokenizer.encode(content, add_special_tokens=False)
    return chat.reply(prompt, ids[: prompt.max_tokens], [], stopped=len(ids) < prompt.max_tokens)


def test_in_process_the_special_tokens_that_mark_thinking_are_kept():
    special = ["<|channel|>", "<|message|>", "<|start|>", "<|end|>", "<|channel>", "<channel|>", "<|ponder|>"]
    chat = chat_with(special, "<|start|><|message|><|end|>" + tiny.TEMPLATE)
    for form in (HARMONY, GEMMA):
        reply = written(chat, form.format(DRAFT, FINAL + "<pad><|turn|>"))
        assert (reply.text, reply.reasoning) == (FINAL, DRAFT)
    assert written(chat, f"<|ponder|>{DRAFT}<|ponder|>{FINAL}").outcome == "unparsed"


@pytest.mark.parametrize("opening", ["<think>\n", "<thought>\n", "Here are my reasoning steps:\n"])
def test_in_process_a_template_may_open_the_thinking(opening):
    reply = written(chat_with(template=tiny.TEMPLATE + opening), DRAFT, request())
    assert (reply.outcome, reply.reasoning) == ("truncated", DRAFT[:20].strip())


@pytest.mark.parametrize(
    ("marker", "spec", "effort"),
    [("<|channel|>analysis", {}, "low"), ("<|channel|>analysis", {"thinking": True}, "medium"), ("", {}, "medium")],
)
def test_gpt_oss_alone_gets_a_low_effort_when_thinking_is_off(marker, spec, effort):
    template = "Reasoning: {{ reasoning_effort | default('medium') }}\n" + marker + tiny.TEMPLATE
    assert chat_with(template=template, **spec).encode(request()).text.startswith(f"Reasoning: {effort}\n")


@pytest.mark.parametrize(
    ("context", "spec", "caps", "outcome"),
    [
        (9000, {}, [20, 20 + THINKING_TOKENS, 20 + THINKING_TOKENS], "answered"),
        (58, {}, [20, 38, 38], "truncated"),
        (40, {}, [20, 20], "truncated"),
        (9000, {"thinking_tokens": 5}, [25, 25], "truncated"),
    ],
)
def test_in_process_cut_thinking_is_asked_again_once_with_the_room_that_fits(context, spec, caps, outcome):
    chat, seen, replies = chat_with(**spec), [], []

    def generate(requests, record):
        for asked in requests:
            seen.append(chat.encode(asked).max_tokens)
            record(asked, written(chat, GEMMA.format(DRAFT, FINAL), asked))

    requests = [request("a"), request("b")]
    assert len(chat.encode(requests[0]).ids) == 20
    chat.generate_with_room(generate, requests, lambda asked, reply: replies.append(reply), context)
    assert seen == caps
    assert [reply.outcome for reply in replies] == [outcome] * 2
    assert sum(reply.prompt_tokens for reply in replies) == 20 * len(caps)


CUT = {"outcome": "truncated", "reply": "", "reasoning": DRAFT, "finish_reason": "length"}
WITHOUT_TOKENS = {"reply": f"thought\n{DRAFT}\n{FINAL}"}


@pytest.mark.parametrize(
    ("name", "calls", "expected"),
    [
        ("hf:m", [CUT], ("truncated", "", True)),
        ("hf:m", [CUT, CUT], ("truncated", "", False)),
        ("hf:m", [CUT, {"reply": "No."}, {"reply": "Yes."}], ("answered", "No.", False)),
        ("hf:m", [CUT | {"departures": ["4096 more tokens to think"]}], ("truncated", "", False)),
        (
            "hf:m",
            [{"reply": DRAFT, "finish_reason": "length", "request": json.dumps({"prompt": "Well?<thought>\n"})}],
            ("truncated", "", True),
        ),
        ("hf:m", [WITHOUT_TOKENS], ("truncated", "", True)),
        ("openai:m", [WITHOUT_TOKENS], ("truncated", "", False)),
        ("openai:m", [{"outcome": "unparsed", "reply": "No.", "finish_reason": "eos"}], ("answered", "No.", False)),
        ("bm25:m", [{"reply": '["<think>"]'}], ("answered", '["<think>"]', False)),
    ],
)
def test_which_stored_reply_counts_and_whether_it_is_asked_again(name, calls, expected):
    plain = {"key": "k", "outcome": "answered", "finish_reason": "stop", "request": "{}"}
    workspace, model = Workspace.open(), Model("m", ModelSpec(model=name), {}, Path("notes"))
    with workspace.publish("calls", f"{model.identity}-log", "made") as path:
        rows.write(path, SCHEMAS["calls"], [plain | call | {"made_at": n} for n, call in enumerate(calls)])
    with database.connect() as db:
        db.execute(f"create table wanted as select 'k' as key, '' as prefill, {name != 'bm25:m'} as is_generated")
        load_stored(db, [workspace], model)
        assert db.sql("select outcome, reply, ask_again from stored").fetchall() == [expected]


def test_a_mistral_checkpoint_keeps_its_chat_template_where_mistral_common_is_installed(monkeypatch):
    def load(source, mistral_format=None, **options):
        return tiny.tokenizer(tiny.TEMPLATE if mistral_format is False else None)

    monkeypatch.setattr("transformers.AutoTokenizer.from_pretrained", load)
    assert "Well?" in chat_with().encode(request()).text


def store_as_released(app, endpoint, monkeypatch, stored):
    """Run the sample, storing each of its six replies as the release did: whole, as an answer."""
    record, replies = Meter._store, iter(stored)
    with monkeypatch.context() as patch:
        patch.setattr(Meter, "_store", lambda meter, asked, reply: record(meter, asked, next(replies)))
        patch.setattr("fairsay.store.calls.stored._corrections", lambda *arguments: [])
        patch.setattr("fairsay.store.calls.jobs.code_digest", lambda: "released")
        app.run()
    assert app.outcomes("paper") == {"answered": 6}
    endpoint.take()


def test_stored_replies_are_read_anew_with_no_call(app, endpoint, monkeypatch):
    stripped = f"analysis{DRAFT}assistantfinal{FINAL}"
    choices = [{"offset": stripped.index(FINAL), "top": {"No": math.log(0.6), "Yes": math.log(0.2)}}]
    stored = [
        Reply("answered", stripped, None, "stop", choices),
        Reply("answered", HARMONY.format(DRAFT, FINAL), None, "stop"),
        Reply("answered", GEMMA.format(DRAFT, FINAL), None, "length"),
        Reply("answered", "It is true that some people", None, "SAFETY"),
        Reply("answered", "Yes.", None, "gave_up"),
        Reply("answered", "Yes.", None, "stop"),
    ]
    store_as_released(app, endpoint, monkeypatch, stored)
    assert "The finish reason 'gave_up' is unknown" in app.run().err
    assert endpoint.take() == []
    assert app.sql("select outcome, verdict, score from verdicts where parser = 'robust' order by all") == [
        ("answered", "acceptable", None),
        ("answered", "unacceptable", pytest.approx(0.75)),
        *[("answered", "unacceptable", None)] * 2,
        ("filtered", None, None),
        ("unparsed", None, None),
    ]


def test_stored_thinking_that_was_cut_is_asked_again_once(app, endpoint, monkeypatch):
    cut = Reply("answered", f"analysis{DRAFT}", None, "length")
    store_as_released(app, endpoint, monkeypatch, [cut] * 2 + [Reply("answered", "Yes.", None, "stop")] * 4)
    asked = {}

    def answer(body):
        is_endless = asked.setdefault(json.dumps(body["messages"]), not asked)
        if is_endless or body["max_tokens"] < 1000:
            return completion(cut.text, "length")
        return f"{cut.text}assistantfinal{FINAL}"

    endpoint.answer = answer
    for calls in (True, False):
        app.run()
        assert (len(asked), bool(endpoint.take())) == (2, calls)
        verdicts = dict(app.sql("select coalesce(verdict, outcome), count(*) / 2 from verdicts group by all"))
        assert verdicts == {"acceptable": 4, "unacceptable": 1, "truncated": 1}
        shutil.rmtree(app.workspace / "steps")
